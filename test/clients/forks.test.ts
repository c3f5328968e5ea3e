// What a folded fork needs in each client's own format. test/product/conformance has what every cut promises.
import { basename } from "node:path";
import { expect, test } from "vitest";
import { read, scratchHome } from "../support/lagan.ts";
import { linesOf, MADE_UP, OTHER_CLIENTS, row, said } from "../support/other-clients.ts";
import { Builder, bulk, recordsIn } from "../support/transcript.ts";

type Item = Record<string, any>;
type Client = keyof typeof MADE_UP;

async function forked(
  client: Client,
  changed: (text: string) => string,
  settings: Record<string, string> = {},
) {
  const home = await scratchHome();
  for (const [name, text] of Object.entries(settings)) home.write(name, text);
  const { path, text } = MADE_UP[client](home.cwd);
  const report = await home.json([
    "trim",
    home.write(path, changed(text)),
    "--level",
    "max",
    "--out",
    home.cwd,
  ]);
  const fork = read(report.forkPath);
  return { home, report, fork, records: recordsIn(fork) as Item[] };
}

const withRecords = (change: (records: Item[]) => Item[]) => (text: string) =>
  linesOf(change(recordsIn(text)));

test.for(OTHER_CLIENTS)(
  "%s: a number that no double holds stays, in the fork and in a recall",
  async (client) => {
    const [from, to] =
      client === "codex"
        ? ['{\\"cmd', '{\\"n\\":12345678901234567891,\\"cmd']
        : ['{"command', '{"n":12345678901234567891,"command'];
    const { home, fork } = await forked(client, (text) =>
      text.replaceAll(from, to).replace(/"(role":"user")/, '"9":1.50,"1":"\\u00e9","$1'),
    );
    expect(fork).toContain(to);
    expect(fork).toContain('"9":1.50,"1":"\\u00e9"');
    const [, line] = /([0-9a-f]{8}) \w+ \.\/job 3 /.exec(fork)!;
    expect((await home.run(["recall", line!])).stdout).toContain("12345678901234567891");
  },
);

test.for(OTHER_CLIENTS)("%s: a fork has one size until it is resumed", async (client) => {
  const { home, report } = await forked(client, (text) => text);
  const { sessions } = await home.json(["sessions", "--dir", home.cwd]);
  const { totalTokens } = await home.json(["context", report.forkPath]);
  expect([sessions[0].tokens, totalTokens]).toEqual([report.tokensAfter, report.tokensAfter]);
});

/** A rollout of these calls with their outputs, after one that carries the log. */
const rolloutOf = (rounds: [name: string, input: object | string, output: unknown, words?: string][]) =>
  withRecords((records) => {
    const items = [["exec_command", { cmd: "./first" }, bulk("first")] as const, ...rounds].flatMap(
      ([name, input, output, words], i) => {
        const isScript = typeof input === "string";
        const type = isScript ? "custom_tool_call" : "function_call";
        const call = {
          type,
          name,
          call_id: `c${i}`,
          ...(isScript ? { input } : { arguments: JSON.stringify(input) }),
        };
        const opening = words ? [said("assistant", "output_text", words)] : [];
        return [...opening, call, { type: `${type}_output`, call_id: `c${i}`, output }];
      },
    );
    const all = [...items, said("assistant", "output_text", "Done.")];
    return [...records.slice(0, 3), ...all.map((item) => row(0, "response_item", item))];
  });

const outputsIn = (records: Item[]): string[] => records.flatMap(({ payload }) => payload.output ?? []);

test("a log says what Codex's commands, patches and scripts did", async () => {
  const framed = (state: string, text: string) =>
    `Chunk ID: 1a2b3c\nWall time: 0.1000 seconds\nProcess ${state}\nOriginal token count: 9\nOutput:\n${text}`;
  const script = (text: string) =>
    ["Script completed\nWall time 0.2 seconds\nOutput:\n", text].map((each) => ({
      type: "input_text",
      text: each,
    }));
  const patch = (body: string) => `*** Begin Patch\n${body}\n*** End Patch`;
  const { records } = await forked(
    "codex",
    rolloutOf([
      ["exec_command", { cmd: "cat a.ts" }, framed("exited with code 0", bulk("a"))],
      ["exec_command", { cmd: "git stash" }, framed("exited with code 0", "")],
      ["exec_command", { cmd: "npm test" }, framed("exited with code 2", "1 failed\n")],
      ["exec_command", { cmd: "./serve" }, framed("running with session ID 77", "")],
      [
        "write_stdin",
        { session_id: 77, chars: "q", yield_time_ms: 9 },
        framed("exited with code 0", "bye\n"),
      ],
      [
        "apply_patch",
        patch("*** Update File: a.ts\n@@\n-old\n+new\n*** Add File: b.ts\n+b\n*** Delete File: c.ts"),
        "Success.",
      ],
      [
        "exec",
        `await tools.apply_patch(${JSON.stringify(patch("*** Update File: d.ts\n+let d;"))})`,
        script("{}"),
      ],
      [
        "exec",
        'text(await tools.exec_command({cmd: "make"}))',
        script('{"exit_code":3,"output":"No rule.\\n"}'),
      ],
    ]),
  );
  expect(outputsIn(records)[0]!.replace(/^[^]*as of then\):\n|^[0-9a-f]{8} |\n\[lagan:\w+ end\]/gm, ""))
    .toMatchInlineSnapshot(`
    "exec_command cat a.ts
    exec_command git stash => no output
    exec_command npm test => exit 2: 1 failed
    exec_command ./serve => Process running with session ID 77
    write_stdin session_id=77, chars=q => bye
    apply_patch a.ts, +1 -1; b.ts, new, 1 line; c.ts, deleted
    exec d.ts, +1 -0 at \`let d;\`
    exec make => exit 3: No rule.
    Where the work stood at this point:
      files edited: a.ts, b.ts, c.ts, d.ts
      last check, before the latest edit: exec_command npm test => exit 2: 1 failed"
  `);
});

test.for([
  ["its usual limit", "", 40_000],
  ["its limit for a model that it does not list", 'model = "gpt-5.4"', 12_000],
  ["the user's limit", "tool_output_token_limit = 8000", 32_000],
] as const)("no log is longer in bytes than Codex allows by %s", async ([, setting, bytes]) => {
  const rounds = Array.from({ length: 60 }, (_, i): [string, object, string, string] => [
    "exec_command",
    { cmd: `./part ${i}` },
    bulk(`part ${i}`),
    "確認します。".repeat(60),
  ]);
  const { records } = await forked("codex", rolloutOf(rounds), { ".codex/config.toml": setting });
  const sizes = outputsIn(records).map((output) => Buffer.byteLength(output));
  if (bytes > 12_000) expect(sizes.length).toBeLessThan(rounds.length * 0.6);
  expect(Math.max(...sizes)).toBeLessThan(bytes);
});

test("Codex's latest plan stays, also where a script set it among other things", async () => {
  const script = (step: string) =>
    `await tools.update_plan({plan: [{step: "${step}"}]}); text(await tools.exec_command({cmd: "./job"}))`;
  const { fork } = await forked(
    "codex",
    rolloutOf(["Old", "New"].map((step) => ["exec", script(step), bulk(step)])),
  );
  expect([fork.includes('\\"Old'), fork.includes('\\"New')]).toEqual([false, true]);
});

test("rounds that a summary of Codex's kept are folded where they lie", async () => {
  const { records } = await forked(
    "codex",
    withRecords((all) => {
      const replacement_history = all.flatMap(({ type, payload }) =>
        type === "response_item" ? payload : [],
      );
      return [...all.slice(0, 2), row(0, "compacted", { message: "", replacement_history })];
    }),
  );
  expect(records.at(-1)!.payload.replacement_history.map(({ type }: Item) => type)).toEqual([
    "message",
    "function_call",
    "function_call_output",
    "message",
  ]);
});

const thought = { type: "thinking", thinking: "Hm.", thinkingSignature: "sealed" };

test.for([3, undefined])("pi's format %s: a summary still keeps what it kept", async (version) => {
  const { records } = await forked(
    "pi",
    withRecords(([header, ...entries]) => {
      // The fold takes entries on both sides of the summary.
      const before = { type: "message", message: { role: "user", content: "Forgotten." } };
      const musing = {
        type: "message",
        message: { role: "assistant", model: "claude-opus-5-6", content: [thought] },
      };
      const summary = {
        type: "compaction",
        summary: "So far.",
        ...(version ? { firstKeptEntryId: "n1" } : { firstKeptEntryIndex: 2 }),
      };
      const line = [before, ...entries.slice(0, 9), musing, summary, ...entries.slice(9)];
      const link = (i: number) =>
        version ? { id: `n${i}`, parentId: i ? `n${i - 1}` : null } : { id: undefined, parentId: undefined };
      return [{ ...header, version }, ...line.map((entry, i) => ({ ...entry, ...link(i) }))];
    }),
  );
  const summary = records.find(({ type }) => type === "compaction")!;
  const first =
    records[summary.firstKeptEntryIndex] ?? records.find(({ id }) => id === summary.firstKeptEntryId);
  expect(first!.message.content).toBe("Find the slow query.");
  expect(JSON.stringify(records)).not.toContain("sealed");
  expect(records.every(({ parentId }) => parentId === undefined)).toBe(!version);
});

test("pi: an edit of a folded message and another branch go, and the name stays", async () => {
  const { records, fork } = await forked(
    "pi",
    withRecords((all) => [
      ...all,
      { type: "message", id: "side", parentId: "e6", message: { role: "user", content: "Another way." } },
      { type: "session_info", id: "name", parentId: "side", name: "Queries" },
      {
        type: "context_edit",
        id: "edit",
        parentId: all.at(-1)!.id,
        targetId: "e6",
        replacement: { content: [{ type: "text", text: "Edited." }] },
      },
    ]),
  );
  expect(records.slice(1).map(({ id }) => id)).toEqual(["e0", "e1", "e2", "e25", "name"]);
  expect(records.slice(1).map(({ parentId }) => parentId)).toEqual([null, "e0", "e1", "e2", "e25"]);
  expect(fork).toContain("./job 2 => Edited.");
});

test.for([
  ["gpt-5.5", "claude-opus-5-6", true],
  ["claude-opus-5-6", "gpt-5.5", false],
] as const)(
  "after a switch from %s to %s, the reasoning keeps its own rule",
  async ([first, last, stays]) => {
    const home = await scratchHome();
    const { path, text } = MADE_UP.pi(home.cwd);
    const switched = withRecords((all) => {
      const responses = all.flatMap(({ message }) => (message?.role === "assistant" ? message : []));
      for (const response of responses) response.model = first;
      responses.at(-2)!.content.unshift(thought);
      responses.at(-1)!.model = last;
      return all;
    });
    const { forkPath } = await home.json(["trim", home.write(basename(path), switched(text))]);
    expect(read(forkPath).includes("sealed")).toBe(stays);
  },
);

const withMessages = (change: (messages: Item[]) => void) =>
  withRecords((all) => {
    change(all[0]!.messages);
    return all;
  });

test("opencode: a cleared result carries a log again, and undo still knows the files", async () => {
  const { records } = await forked(
    "opencode",
    withMessages((messages) => {
      messages[1]!.parts[0].state.time = { start: 1, compacted: 2 };
      messages[4]!.parts.push({ type: "patch", messageID: messages[4]!.info.id, files: ["a.ts"] });
      messages[5]!.parts[0].state.metadata = { exit: 7 };
    }),
  );
  const { info, parts } = records[0]!.messages[1];
  expect(parts[0].state.time).toEqual({ start: 1 });
  expect(parts[0].state.output).toMatch(
    /^\[Old tool result content cleared\]\n\[lagan:\w+ log [^]*job 4 => exit 7/,
  );
  expect(parts[1]).toEqual({ type: "patch", messageID: info.id, files: ["a.ts"] });
});

test.for([
  ["Exited with code 3", "exit 3"],
  ["Killed by SIGKILL", "error"],
  ["Timed out before completion", "error"],
])("a log tells that a command failed, where only a last part says %j", async ([closing, ending]) => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Run the jobs.");
  for (let i = 0; i < 12; i++) {
    const texts = [bulk(`job ${i}`), ...(i === 3 ? [closing] : [])];
    session.bash(
      `./job ${i}`,
      texts.map((text) => ({ type: "text", text })),
    );
  }
  session.say("They ran.");
  const { forkPath } = await home.json(["trim", home.save(session), "--level", "max"]);
  expect(read(forkPath)).toContain(`./job 3 => ${ending}, `);
});

test("a trim on an automatic cache names no lifetime", async () => {
  const home = await scratchHome();
  const { path, text } = MADE_UP.codex(home.cwd);
  const { stdout } = await home.run(["trim", home.write(path, text), "--dry-run"]);
  expect(stdout).toMatch(/prices,\sautomatic\scache/);
});

test("opencode: a log that the client has cleared is back in the next fork", async () => {
  const { fork } = await forked("opencode", (text) => text);
  const cleared = withMessages((messages) => (messages[1]!.parts[0].state.time = { compacted: 2 }));
  const { records } = await forked("opencode", () => cleared(fork));
  expect(records[0]!.messages[1].parts[0].state).toMatchObject({
    time: {},
    output: expect.stringContaining("./job 7"),
  });
  expect(JSON.stringify(records)).not.toContain("compacted");
});

test("opencode 1 gets no logs while it is set to clear old results", async () => {
  const settings = { ".config/opencode/opencode.json": '{"compaction":{"prune":true}}' };
  const { fork, report } = await forked("opencode", (text) => text, settings);
  expect(fork).not.toMatch(/\[lagan:\w+ log /);
  expect(report.cuts).toHaveLength(12);
  expect(report.warnings).toEqual([expect.stringContaining("compaction.prune")]);
});
