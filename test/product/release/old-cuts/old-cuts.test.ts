// Sessions that a release cut go on as they are, and get today's shape at their next cut.
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { PackReader } from "../../../../src/store/content/packs.ts";
import { scriptedHost } from "../../../plugin/host/index.ts";
import { expectAppendOnly, expectClean, ledgerOf, said, sent } from "../../../support/autopilot.ts";
import { entry, read, scratchHome, type Home } from "../../../support/lagan.ts";
import { Agent, heavyTurn, last, plainMessages, startProxy } from "../../../support/proxied.ts";
import { bulk, pointerIds, recordsIn } from "../../../support/transcript.ts";
import { scratchApi } from "../../../support/wire.ts";
import { savedFork, withFixture } from "./fixtures.ts";
import { commandOf, expectMended, inputsIn, messagesIn, story, TYPED } from "./story.ts";

const messagesOf = (file: string) => messagesIn(recordsIn(read(file)));

/** A text, and all that can be recalled from it by following pointers. */
function reachableFrom(text: string, { store }: Home) {
  const packs = new PackReader(store);
  const ids = new Set(pointerIds(text));
  let all = text;
  for (const id of ids) {
    const piece = packs.recall(id).bytes.toString();
    all += JSON.stringify(piece);
    for (const inner of pointerIds(piece)) ids.add(inner);
  }
  return all;
}

function expectNothingLost(text: string, home: Home) {
  const all = reachableFrom(text, home);
  const blocks = messagesIn(story().records).flatMap(({ content }) => content as any[]);
  const wanted: string[] = blocks.flatMap((block) => block.input?.command ?? block.content ?? []);
  expect(wanted.filter((each) => !all.includes(JSON.stringify(each).slice(1, -1)))).toEqual([]);
  expect(text).toContain(TYPED);
}

describe("a trim of a release's fork", () => {
  test.each([
    ["fork-folded", "is there", true],
    ["fork-folded", "is gone", false],
    ["fork-pointers", "is gone", true],
  ])("mends %s when its source %s, and loses nothing", async (name, source, exact) => {
    const home = await scratchHome();
    const old = savedFork(home, name);
    if (source === "is there") home.save(story());
    const { forkPath, forkId, tokensBefore, rebuilt } = await home.json(["trim", old.id]);
    expectMended(messagesOf(forkPath), { exact });
    expect([tokensBefore, rebuilt]).toEqual([expect.closeTo(recordsIn(old.text).at(-1).tokens, -2), true]);
    expect((await home.json(["trim", old.id])).status).toBe("existed");
    expect((await home.json(["trim", forkId])).status).toBe("nothing-to-cut");

    await home.json(["delete", "--session", story().id, "--yes"]);
    await home.json(["gc"]);
    expectNothingLost(read(forkPath), home);
    const archive = join(home.home, "kept.lagan");
    await home.json(["snapshot", "kept", forkId]);
    await home.json(["export", "kept", "--out", archive]);
    const other = await scratchHome();
    await other.json(["import", archive]);
    expectNothingLost(read(forkPath), other);
  });

  test.each(["--no-fold", "--level safe", "--keep 999 --no-fold"])(
    "puts the inputs back with %s",
    async (flags) => {
      const home = await scratchHome();
      const old = savedFork(home, "fork-folded");
      expect(inputsIn(messagesIn(recordsIn(old.text)))).toContain("[lagan:");
      const { forkPath } = await home.json(["trim", old.id, ...flags.split(" ")]);
      expect(inputsIn(messagesOf(forkPath))).not.toContain("[lagan:");
      expectNothingLost(read(forkPath), home);
    },
  );

  test("keeps the index and the pointers when the store has lost what they stand for", async () => {
    const home = await scratchHome();
    const old = savedFork(home, "fork-folded");
    rmSync(join(home.store, "packs"), { recursive: true });
    const { forkPath } = await home.json(["trim", old.id, "--keep", "999", "--out", home.home]);
    expect(messagesOf(forkPath)).toEqual(messagesIn(recordsIn(old.text)));
  });
});

describe("the plugin", () => {
  test.each([
    ["plugin", true],
    ["fork-folded", false],
    ["fork-pointers", true],
  ])("leaves %s as it is until its next cut, and then mends it", async (name, exact) => {
    const host = await scriptedHost({ options: { policy: "off" } });
    const { api, home } = host;
    const client = host.start({ resume: host.adopt(withFixture(home, name)) });
    await client.send("Still there?");
    expect(inputsIn(last(api).body.messages)).toContain("[lagan:");
    await client.send("/lagan trim");
    await client.send("And now?");
    expect(said(client)).toEqual([expect.stringContaining("redoing the cuts of lagan 0.1")]);
    expectMended(last(api).body.messages, { exact });
    expect(sent(last(api)).split(TYPED)).toHaveLength(2);
    if (name !== "plugin") expectNothingLost(sent(last(api)), home);

    api.script = host.work(12);
    await client.send("More work.");
    await client.send("/lagan trim");
    await client.send("And now?");
    expect(said(client).at(-1)).toMatch(/^Cut about/);
    expectMended(last(api).body.messages, { exact });
    expectClean(api);
  });
});

test("the proxy repeats a release's edits byte for byte, and its next cut takes their place", async () => {
  const home = await scratchHome();
  const api = await scratchApi();
  const old = JSON.parse(withFixture(home, "proxy", "session.json"));
  const proxy = await startProxy(home, api.url, ["--optimize", "--policy", "cold"]);
  const agent = Object.assign(new Agent(proxy.url), { session: old.session, messages: old.messages });
  api.script = heavyTurn();
  await agent.say("More work.");
  expect(plainMessages(last(api)).slice(0, old.sent.length)).toEqual(old.sent);
  expect(old.sent.join()).toMatch(/tool calls were folded here.*end of index/);

  await proxy.settle();
  api.clock.advance(7_200_000);
  proxy.advance(7_200_000);
  await agent.say("And now?");
  expectMended(last(api).body.messages);
  expect(sent(last(api))).not.toContain("folded here");
  expect(ledgerOf(home).at(-1)).toMatchObject({ afresh: true });
  await proxy.restart();
  await agent.say("And after a restart?");
  expectAppendOnly(api.requests.slice(-2));
  expectClean(api);
});

describe("pi", () => {
  test("a trim of a release's fork puts the inputs back", async () => {
    const home = await scratchHome();
    const old = withFixture(home, "pi");
    expect(old).toContain('"command":"[lagan:');
    const file = home.write(`2026-11-20T09-00-00-000Z_${recordsIn(old)[0].id}.jsonl`, old);
    const trimmed = async (...flags: string[]) =>
      read((await home.json(["trim", file, "--out", home.cwd, ...flags])).forkPath);
    const whole = await trimmed("--no-fold");
    const folded = await trimmed();
    expect(whole + folded).not.toMatch(/"command":"\[lagan:|bash \[lagan:/);
    expect(whole).toContain(commandOf("job1", 60));
    const [, line] = /\\n([0-9a-f]{8}) bash [^\\]*job1\b/.exec(folded)!;
    expect((await home.run(["recall", line!])).stdout).toContain(commandOf("job1", 60));
  });

  test.each(["live.json", "session.jsonl"])(
    "the pointers in the inputs of %s last until the next cut",
    async (file) => {
      const home = await scratchHome();
      const text = withFixture(home, "pi", file);
      const messages =
        file === "live.json" ? JSON.parse(text) : recordsIn(text).flatMap(({ message }) => message ?? []);
      const setup = {
        version: 1,
        kind: "run",
        home: home.store,
        recallCommand: "lagan recall ID",
        options: {},
      };
      async function inputsSent() {
        const input = JSON.stringify({ setup, client: "pi", sessionId: "s", messages });
        const program = join(dirname(entry), "plugin-helper.js");
        const answer = JSON.parse((await home.run(["step", home.store], { program, stdin: input })).stdout);
        const changes = new Map(answer.changes);
        const lists = messages.map((message: any, i: number) =>
          changes.has(i) ? (changes.get(i) ?? []) : message.content,
        );
        return JSON.stringify(lists.flat().flatMap((part: any) => part.arguments ?? []));
      }
      expect(await inputsSent()).toContain("[lagan:");

      for (let i = 0; i < 12; i++) {
        const call = {
          type: "toolCall",
          id: `later_${i}`,
          name: "bash",
          arguments: { command: `./later ${i}` },
        };
        const content = [{ type: "text", text: bulk(`later ${i}`, 900) }];
        messages.push(
          { role: "assistant", model: "gpt-5.5", content: [call], timestamp: 1 },
          { role: "toolResult", toolCallId: call.id, toolName: "bash", content, timestamp: 1 },
        );
      }
      messages.push({ role: "user", content: "Go on.", timestamp: 1 });
      setup.options = { maxContext: 20_000 };
      const atCut = await inputsSent();
      expect(atCut).not.toContain("[lagan:");
      expect(atCut).toContain(commandOf("job0", 60));
      // The next round is folded, and is stored with its own command.
      const found = await home.run(["recall", "--session", "s", "--grep", "a remark on job1"]);
      expect(found.stdout).toContain("seq -f 'job1 row");
      expect(await inputsSent()).toBe(atCut);
    },
  );
});
