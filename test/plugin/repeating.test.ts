// The helper's step for pi and opencode, on the histories that a real session takes too long to reach.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ledgerOf } from "../support/autopilot.ts";
import { entry, read, scratchHome, type Home } from "../support/lagan.ts";
import { bulk, png, pointerIds } from "../support/transcript.ts";

type Message = { info: object; parts: any[] };

const prompt = (text: string): Message => ({ info: { role: "user" }, parts: [{ type: "text", text }] });
const response = (...parts: object[]): Message => ({
  info: { role: "assistant", modelID: "claude-opus-5-6", time: { created: 1 } },
  parts,
});
const thinking = (n: number) => ({ type: "reasoning", text: "Hm.", metadata: { signature: `signed ${n}` } });

/** Rounds as opencode 1 shows them. The second has an image beside its text. */
const rounds = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, i) => {
    const n = from + i;
    const image = { type: "file", url: `data:image/png;base64,${png(8, 8).toString("base64")}` };
    const state = {
      status: "completed",
      input: { command: `./job ${n}` },
      output: bulk(`job${n}`, 300),
      ...(n === 1 && { attachments: [image] }),
    };
    const call = { type: "tool", callID: `call_${n}`, tool: "bash", state };
    return response(thinking(n), { type: "text", text: `Words ${n}.` }, call);
  });

const turn = (from: number, to: number) => [
  prompt(`Do ${from} to ${to}.`),
  ...rounds(from, to),
  response({ type: "text", text: `Done with ${to}.` }),
];

function step(home: Home, sessionId: string, messages: Message[], policy: object, standing?: object) {
  const setup = {
    version: 1,
    kind: "run",
    home: home.store,
    recallCommand: "lagan recall ID",
    options: policy,
  };
  const input = JSON.stringify({ setup, client: "opencode", version: "1", sessionId, messages, standing });
  const args = [join(dirname(entry), "plugin-helper.js"), "step", home.store];
  const answer = JSON.parse(execFileSync(process.execPath, args, { input, env: home.env }).toString());
  const lists = new Map<number, unknown>(answer.changes);
  const sent = messages.flatMap(({ parts }, i) => (lists.get(i) === null ? [] : [lists.get(i) ?? parts]));
  return { sent: JSON.stringify(sent), standing: answer.standing };
}

const CUT = { maxContext: 20_000 };
const REPEAT = { policy: "off" };
const wordsIn = (sent: string) => Array.from(sent.matchAll(/Words (\d+)\./g), ([, n]) => Number(n));
const upTo = (count: number) => Array.from({ length: count }, (_, i) => i);

test("a history that is rewound into a log has no word of what was undone", async () => {
  const home = await scratchHome();
  const { sent } = step(home, "s", [...turn(0, 16), prompt("Go on.")], CUT);
  expect(sent).toContain("said: Words 5.");

  const rewound = step(home, "s", [prompt("Do 0 to 16."), ...rounds(0, 5), prompt("No.")], REPEAT).sent;
  expect(wordsIn(rewound)).toEqual(upTo(5));
  expect(rewound).toContain("call_4");
});

test("a fork takes over the cuts from before it parted, and keeps them without its source", async () => {
  const home = await scratchHome();
  const first = [...turn(0, 16), ...turn(16, 32)];
  step(home, "source", first.slice(0, 19), CUT);
  const forked = [...first, prompt("Another way.")];
  const before = step(home, "source", forked, REPEAT).sent;
  const cutAgain = step(home, "source", [...first, prompt("Go on.")], CUT).sent;
  expect(cutAgain).toContain("said: Words 20.");

  expect(step(home, "fork", forked, REPEAT).sent).toBe(before);
  expect(step(home, "later fork", [...first, prompt("Go on.")], REPEAT).sent).toBe(cutAgain);
  await home.json(["delete", "--session", "source", "--yes"]);
  expect(step(home, "fork", forked, REPEAT).sent).toBe(before);
  expect(ledgerOf(home).map(({ reason }) => reason)).toEqual(["inherited", "inherited"]);
  const lineId = /\\n([0-9a-f]{8}) \S+ \.\/job 3\b/.exec(before)![1]!;
  expect((await home.run(["recall", lineId])).stdout).toContain("job3 line 300 ");
});

test("a running session reads only the ledger's new lines, until the ledger is rewritten", async () => {
  const home = await scratchHome();
  const messages = [...turn(0, 16), prompt("Go on.")];
  const cut = step(home, "s", messages, CUT);
  const { standing } = step(home, "s", messages, REPEAT, cut.standing);
  const files = ["ledger.jsonl", "ledger.copy.jsonl"].map((name) => join(home.store, name));
  const whole = read(files[0]!);
  for (const file of files) writeFileSync(file, whole.replace(/[^\n]/g, " "));
  expect(step(home, "s", messages, REPEAT, standing).sent).toBe(cut.sent);

  for (const file of files) writeFileSync(file, whole);
  await home.json(["delete", "--session", "s", "--yes"]);
  expect(step(home, "s", messages, REPEAT, standing).sent).not.toContain("[lagan:");
});

test("the pointers of the release before folding are sent as it sent them, and then folded", async () => {
  const home = await scratchHome();
  const fixture = (name: string) =>
    readFileSync(new URL(`../fixtures/live-pointers/${name}`, import.meta.url), "utf8");
  const messages = [...turn(0, 9), response(thinking(99)), prompt("Go on.")];
  // That release's helper wrote both files for these messages, with `keep` at 0.
  home.write(".lagan/ledger.jsonl", fixture("ledger.jsonl"));
  const { sent } = step(home, "s", messages, REPEAT);
  expect(sent).toBe(fixture("sent.json").trim());
  expect((await home.run(["recall", pointerIds(sent)[2]!])).stdout).toContain("job2 line 300 ");

  const longer = [...messages, ...rounds(9, 25), response({ type: "text", text: "Done." }), prompt("More.")];
  const folded = step(home, "s", longer, CUT).sent;
  expect(folded).toContain("said: Words 2.");
  expect(wordsIn(folded)).toEqual(upTo(25));
  expect(step(home, "s", longer, REPEAT).sent).toBe(folded);
});
