// Sets the sample up for a run: its repository, and a made-up session in which the model has read it all.
import { randomUUID } from "node:crypto";
import { readSession } from "../../clients/claude-code/transcript/session.ts";
import { applyTrim, planTrim } from "../../library.ts";
import { writeWhole } from "../../system/drafts.ts";
import { git } from "./checkout.ts";
import { SAMPLE_FILES } from "./sample-project.ts";
import { resuming, type RunStart, type Trimming } from "./subject.ts";
import path from "node:path";

/** Only for the estimate: the client's prompt and tools, and with the project read. */
const TOKENS = { cut: 16_000, whole: 22_000 };

export function laySampleOut(worktree: string): string {
  for (const [name, content] of Object.entries(SAMPLE_FILES)) writeWhole(path.join(worktree, name), content);
  const author = ["-c", "user.name=lagan", "-c", "user.email=lagan@localhost", "-c", "commit.gpgSign=false"];
  const complaint = "Cannot set the sample up";
  git(worktree, ["init", "--template="], complaint);
  git(worktree, ["add", "--force", "."], complaint);
  git(worktree, [...author, "commit", "-m", "Add the tariff"], complaint);
  return worktree;
}

/** A transcript of Claude Code's in which the model reads each file of the sample. */
function study(cwd: string, sessionId: string): string {
  const reply = (content: object): object => ({
    id: `msg_${randomUUID().replaceAll("-", "")}`,
    type: "message",
    role: "assistant",
    content: [content],
  });
  const reads = Object.entries(SAMPLE_FILES).flatMap(([name, text], i) => {
    const id = `toolu_sample${i}`;
    let number = 0;
    const content = text.replace(/^.*\n/gm, (line) => `${++number}\t${line}`);
    return [
      reply({ type: "tool_use", id, name: "Read", input: { file_path: path.join(cwd, name) } }),
      { role: "user", content: [{ type: "tool_result", tool_use_id: id, content }] },
    ];
  });
  const messages = [
    { role: "user", content: "Read this whole project. I will have a task for you afterwards." },
    ...reads,
    reply({ type: "text", text: "I have read the rules, the tariff and the four modules." }),
  ];
  const uuids = messages.map(() => randomUUID());
  return messages
    .map((message, i) => {
      const place = { uuid: uuids[i], parentUuid: uuids[i - 1] ?? null, isSidechain: false, sessionId, cwd };
      const type = "id" in message ? "assistant" : "user";
      return `${JSON.stringify({ ...place, type, message, timestamp: new Date().toISOString() })}\n`;
    })
    .join("");
}

export function fromSampleStudy(trimming: Trimming): RunStart {
  return {
    tokens: TOKENS,
    formerFolders: [],
    open: resuming(trimming, ({ options, advice, folder, project }) => {
      const id = randomUUID();
      const file = path.join(folder, `${id}.jsonl`);
      writeWhole(file, study(project, id));
      const plan = planTrim(readSession(file, trimming.models), options, advice);
      return applyTrim(plan, { home: trimming.source.home, out: folder }).fork!.path;
    }),
  };
}
