// A long real session goes from Claude Code to each real client, and back.
import { copyFileSync, readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { clientAvailable, runClient } from "../../support/real-client/index.ts";
import { available, stage, type Name, type Provider } from "../../support/real-client/other-clients.ts";
import { startSimulatedApi } from "../../support/simulated-api/index.ts";
import { recordsIn } from "../../support/transcript.ts";
import { mainSessions } from "./corpus.ts";

/** 307 requests, with a summary among them. */
const long = mainSessions.find(({ id }) => id.startsWith("6c0a282a"))!;

/** Found with none of lagan's readers. */
const wordsIn = (file: string): string[] =>
  recordsIn(readFileSync(file, "utf8")).flatMap(({ type, message, isMeta, isCompactSummary }) => {
    if (type === "assistant") return message.content.flatMap(({ text }: { text?: string }) => text ?? []);
    const isTyped = type === "user" && !isMeta && !isCompactSummary && typeof message.content === "string";
    return isTyped && !message.content.startsWith("<") ? message.content : [];
  });

const asSent = (text: string) => JSON.stringify(text).slice(1, -1);
/** The command that the history itself gives, for another id. */
const recallIn = (sent: string, id: string) => /run `(lagan recall )\w{8}`/.exec(sent)![1] + id;

test.runIf(available && clientAvailable).for<[Name, Provider]>([
  ["codex", "openai"],
  ["pi", "anthropic"],
  ["opencode", "anthropic"],
  ["opencode2", "openai"],
])("to %s on %s, and back", async ([name, provider]) => {
  const on = await stage(name, provider);
  copyFileSync(long.file, on.home.transcriptPath(long.id));
  const words = wordsIn(long.file);
  const expectAllWords = (sent: string) =>
    expect(words.filter((text) => !sent.includes(asSent(text)))).toEqual([]);
  const before = (await on.json("cost")).totals;

  const there = await on.json("branch", long.id, "--to", on.client);
  const early = there.cuts.find(
    ({ what, tokens }: any) => what.startsWith("Read") && tokens > 500 && tokens < 2000,
  );
  const { text } = await on.json("recall", early.id);
  const line = asSent(
    text
      .split("\n")
      .toSorted((a: string, b: string) => b.length - a.length)[0]
      .trim(),
  );
  const steps = [
    (sent: string) => on.shell(recallIn(sent, early.id)),
    on.shell("exit 3"),
    { text: "I have it." },
  ];
  await on.turn("What did you read first?", steps, { resume: there.forkId });
  const seen = on.seen().filter(({ isTitle }) => !isTitle);
  expect(seen.map(({ error }) => error)).toEqual([undefined, undefined, undefined]);
  expectAllWords(seen[0]!.sent);
  expect(seen[0]!.sent).toContain(`[${there.historyId.slice(0, 6)} end]`);
  expect(seen[0]!.sent).not.toContain(line);
  expect(seen[1]!.sent).toContain(line);

  const back = await on.json("branch", there.forkId, "--to", "claude-code");
  const { prompts, replies, calls } = there.history;
  expect(back.history).toEqual({ prompts: prompts + 1, replies: replies + 1, calls: calls + 2 });
  const api = await startSimulatedApi({
    script: ({ body }) =>
      JSON.stringify(body.messages).includes('"tool_result"')
        ? { text: "So have I." }
        : {
            tools: [{ name: "Bash", input: { command: recallIn(JSON.stringify(body.messages), early.id) } }],
          },
  });
  onTestFinished(() => api.close());
  const { result } = await runClient(on.home, api, {
    resume: back.forkId,
    prompt: "And you?",
    env: { HTTPS_PROXY: undefined },
  });
  expect(result.result).toBe("So have I.");
  const [first, second] = api.mainRequests.map(({ body }) => JSON.stringify(body.messages));
  expectAllWords(first!);
  expect(first).toMatch(/What did you read first\?.*exit 3 => exit 3.*I have it\./);
  expect(first!.match(/\[lagan:\w+ moved history, marked/g)).toHaveLength(1);
  expect(first).not.toContain(line);
  expect(second).toContain(line);

  const again = await on.json("branch", back.forkId, "--to", on.client, "--dry-run");
  expect(again.history).toEqual({ prompts: prompts + 2, replies: replies + 2, calls: calls + 3 });

  const outputs = [
    ...seen.map(({ usage }) => usage!.output),
    ...api.requests.map(({ usage }) => usage!.output_tokens),
  ];
  expect((await on.json("cost")).totals).toMatchObject({
    requests: before.requests + outputs.length,
    outputTokens: outputs.reduce((sum, tokens) => sum + tokens, before.outputTokens),
  });
  for (const id of [there.forkId, back.forkId]) expect((await on.json("audit", id)).events).toEqual([]);
});
