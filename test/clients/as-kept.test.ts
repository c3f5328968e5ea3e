// The sessions of Codex, pi and opencode as their users keep them: edited, renamed, moved and copied.
import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { read, scratchHome, type Home } from "../support/lagan.ts";
import { BILLED, linesOf, MADE_UP, PROMPT, row, said } from "../support/other-clients.ts";
import { bulk } from "../support/transcript.ts";

const START = Date.UTC(2026, 10, 20, 9);
const idOf = (n: number) => `019f000${n}-0000-7000-8000-000000000000`;
const THREAD = idOf(1);

interface Rollout {
  readonly id: string;
  /** Its size after each turn. */
  readonly ends: readonly number[];
}

/** Writes the `n`th rollout. Each prompt gets one command and one billed request. */
function rollout(
  home: Home,
  n: number,
  thread: string,
  prompts: string[],
  meta = {},
  folder = "sessions",
): Rollout {
  const id = idOf(n);
  const at = START + n * 600_000;
  let text = linesOf([row(at, "session_meta", { id: thread, cwd: home.cwd, source: "cli", ...meta })]);
  const ends = prompts.map((prompt, i) => {
    const call_id = `call_${n}_${i}`;
    const usage = { input_tokens: 9000 + 4000 * (n + i), output_tokens: 100 };
    const time = at + (i + 1) * 10_000;
    text += linesOf([
      row(time, "turn_context", { model: "gpt-5.5" }),
      row(time, "response_item", said("user", "input_text", prompt)),
      row(time, "response_item", {
        type: "function_call",
        name: "exec_command",
        arguments: '{"cmd":"./a"}',
        call_id,
      }),
      row(time + 1000, "token_usage_record", { response_id: `resp_${n}_${i}`, usage }),
      row(time + 2000, "response_item", { type: "function_call_output", call_id, output: bulk(call_id) }),
      row(time + 3000, "response_item", said("assistant", "output_text", "Done.")),
    ]);
    return Buffer.byteLength(text);
  });
  home.write(
    `.codex/${folder}/rollout-2026-11-20T09-00-00-${thread}${id === thread ? "" : `_${id}`}.jsonl`,
    text,
  );
  return { id, ends };
}

const after = ({ id, ends }: Rollout, turns: number) => ({
  history_base: { thread_id: id, end_byte_offset: ends[turns - 1] },
});

const promptsOf = async (home: Home, session: string): Promise<string[]> =>
  (await home.json(["context", session, "--prompts"])).prompts.map(({ text }: any) => text);
const titlesIn = async (home: Home): Promise<string[]> =>
  (await home.json(["sessions"])).sessions.map(({ title }: any) => title);

describe("a Codex thread that went back twice", () => {
  const KEPT = ["List the invoices.", "Archive the drafts.", "Send the rest."];
  async function reverted() {
    const home = await scratchHome();
    const first = rollout(home, 1, THREAD, [KEPT[0]!, "Delete the drafts."], {}, "archived_sessions");
    const second = rollout(home, 2, THREAD, [KEPT[1]!, "Shred the rest."], after(first, 1));
    const third = rollout(home, 3, THREAD, [KEPT[2]!], after(second, 1));
    return { home, third };
  }

  test("is one session with the newest history, and every file's bill", async () => {
    const { home } = await reverted();
    rollout(home, 4, idOf(4), ["Check it."], {
      source: { subagent: { thread_spawn: { parent_thread_id: THREAD } } },
    });
    expect((await home.json(["sessions"])).sessions).toMatchObject([{ id: THREAD, title: KEPT[0] }]);
    expect(await promptsOf(home, THREAD)).toEqual(KEPT);
    for (const args of [["cost"], ["cost", THREAD]]) expect((await home.json(args)).totals.requests).toBe(6);
    const { sessions } = await home.json(["bench", "--all"]);
    expect(sessions).toMatchObject([{ requests: 3 }]);
  });

  test("bills no prompt for the turns that it abandoned", async () => {
    const { home } = await reverted();
    const { prompts, abandoned } = await home.json(["context", THREAD, "--prompts"]);
    expect(prompts.map(({ requests }: any) => requests)).toEqual([1, 1, 1]);
    expect(abandoned.requests).toBe(2);
  });

  test("is forked and saved without what it abandoned", async () => {
    const { home, third } = await reverted();
    const { forkPath, forkId } = await home.json(["trim", THREAD, "--level", "max"]);
    expect(await promptsOf(home, forkId)).toEqual(KEPT);
    expect(read(forkPath)).not.toMatch(/Delete|Shred|history_base/);
    await home.json(["snapshot", "kept", THREAD]);
    expect(await promptsOf(home, (await home.json(["branch", "kept"])).forkId)).toEqual(KEPT);

    rollout(home, 5, idOf(5), ["Go on."], { ...after(third, 1), forked_from_id: THREAD });
    expect(await promptsOf(home, idOf(5))).toEqual([...KEPT, "Go on."]);
    expect((await home.json(["cost"])).totals.requests).toBe(6);
  });

  test("is searched once, and what it abandoned has no prompt to go back to", async () => {
    const { home } = await reverted();
    const hitsFor = async (word: string) => (await home.json(["search", word])).hits;
    expect(await hitsFor("archive")).toMatchObject([{ sessionId: THREAD, prompt: 2 }]);
    expect(await hitsFor("shred")).toMatchObject([{ sessionId: THREAD, prompt: null }]);
  });
});

test("a Codex thread has its latest name, also when only the name has changed", async () => {
  const home = await scratchHome();
  rollout(home, 1, THREAD, ["Look at the totals."]);
  expect(await titlesIn(home)).toEqual(["Look at the totals."]);
  const lines = ["March totals", "Quarter clôture"].map((thread_name) =>
    JSON.stringify({ id: THREAD, thread_name }),
  );
  home.write(".codex/session_index.jsonl", `\uFEFF${lines[0]}\r\n`);
  expect(await titlesIn(home)).toEqual(["March totals"]);
  home.write(".codex/session_index.jsonl", `${lines.join("\n\n")}\n{"id":"torn`);
  expect(await titlesIn(home)).toEqual(["Quarter clôture"]);
  expect((await home.json(["cost", "--by", "session"])).rows).toMatchObject([{ title: "Quarter clôture" }]);
  expect((await home.json(["search", "quarter", "clôture"])).hits).toMatchObject([{ kind: "title" }]);
  await home.json(["trim", THREAD, "--level", "max"]);
  expect(await titlesIn(home)).toEqual(["Quarter clôture", "Quarter clôture"]);
});

test("a prompt from Codex's editor goes by what was typed, and is forked whole", async () => {
  const home = await scratchHome();
  const prompt =
    "# Files mentioned by the user:\n\n## cart.ts: src/cart.ts\n\n## My request for Codex:\nRound it.\n";
  rollout(home, 1, THREAD, [prompt]);
  expect(await titlesIn(home)).toEqual(["Round it."]);
  expect(await promptsOf(home, THREAD)).toEqual(["Round it."]);
  expect(read((await home.json(["trim", THREAD, "--level", "max"])).forkPath)).toContain(
    JSON.stringify(prompt),
  );
});

test("a change of Codex's effort is a known item", async () => {
  const home = await scratchHome();
  const { id, path, text } = MADE_UP.codex(home.cwd);
  const item = { type: "configuration_update", reasoning: { effort: "low" } };
  home.write(path, text + linesOf([row(START, "response_item", item)]));
  expect((await home.json(["context", id])).warnings).toEqual([]);
});

test("pi's subagents, and theirs, are billed to their session", async () => {
  const home = await scratchHome();
  const { id, path, text } = MADE_UP.pi(home.cwd);
  home.write(path, text);
  let parent = path;
  for (const n of [1, 2]) {
    parent = `${parent.replace(".jsonl", "")}/5c1d9e2${n}/run-0/session.jsonl`;
    home.write(parent, text.replace(id, idOf(n)).replaceAll('"output":50', `"output":5${n}`));
  }
  const repeated = text.replace(/.*\n/, "").replaceAll('"output":50', '"output":53');
  home.write(".pi/agent/sessions/--project--/subagent-artifacts/5c1d9e21_transcript.jsonl", repeated);
  expect((await home.json(["sessions"])).sessions).toMatchObject([{ id }]);
  for (const session of [[], [id]]) {
    const { rows, warnings } = await home.json(["cost", ...session, "--by", "agent"]);
    expect(rows).toMatchObject([
      { key: "subagent", requests: 2 * BILLED.requests },
      { key: "main", requests: BILLED.requests },
    ]);
    expect(warnings).toEqual([]);
  }
});

test.for([
  ["the user's", "~/history", "home", "history"],
  ["the user's", ".history", "cwd", ".history"],
  ["a project's", "notes/pi", "cwd", "notes/pi"],
  ["a project's", ".", "cwd", "."],
] as const)("pi's sessions are found by %s sessionDir %j", async ([whose, sessionDir, base, folder]) => {
  const home = await scratchHome();
  const { id, path, text } = MADE_UP.pi(home.cwd);
  const write = (to: string, name: string, content: string) => {
    fs.mkdirSync(to, { recursive: true });
    fs.writeFileSync(`${to}/${name}`, content);
  };
  write(
    whose === "the user's" ? `${home.home}/.pi/agent` : `${home.cwd}/.pi`,
    "settings.json",
    JSON.stringify({ sessionDir }),
  );
  write(`${home[base]}/${folder}`, path.split("/").at(-1)!, text);
  expect((await home.json(["cost"])).totals).toMatchObject(BILLED);
  await home.json(["snapshot", "kept", id]);
  const { forkPath } = await home.json(["branch", "kept"]);
  expect(fs.readdirSync(`${home[base]}/${folder}`)).toContain(forkPath.split("/").at(-1));
});

test.for(["codex", "pi"] as const)("%s: a shorter copy of a file is no second session", async (client) => {
  const home = await scratchHome();
  const { id, path, text } = MADE_UP[client](home.cwd);
  const file = home.write(path, text);
  home.write(path.replace(/[^/]*$/, "../backup/$&"), text.replace(/(?:.*\n){6}$/, ""));
  home.write(path.replace(/[^/]*$/, "../copy/$&"), text);
  const { sessions } = await home.json(["sessions"]);
  expect(sessions).toMatchObject([{ id, title: PROMPT }]);
  expect(read(sessions[0].path)).toBe(read(file));
  expect((await home.json(["cost"])).totals).toMatchObject(BILLED);
  expect((await home.json(["context", id])).session.path).toBe(sessions[0].path);
});
