// Holds the scripted host to the real client: one script must give both the same hook calls, requests and cuts.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { PluginOptions } from "../../src/clients/setup/plugin-setup.ts";
import { PackReader } from "../../src/store/content/packs.ts";
import { sha256Hex } from "../../src/system/content.ts";
import { clientAvailable, startClient, type LiveClient } from "../support/real-client/index.ts";
import {
  agent,
  autopilot,
  bash,
  changeSetup,
  effortOf,
  lastResult,
  ledgerOf,
  pointersIn,
  said,
  sent,
  think,
  until,
  type Pilot,
} from "../support/autopilot.ts";
import { bulk, png, pointerIds } from "../support/transcript.ts";
import { sentOfType } from "../support/wire.ts";
import { asProcess } from "./host/helper.ts";
import { bundle, LAGAN_HOOKS } from "./host/hooks.ts";
import { scriptedHost } from "./host/index.ts";

const SPY = new URL("host/spy.ts", import.meta.url);
const SMALL_WINDOW = { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" };

interface Options {
  resume?: string;
  env?: Record<string, string>;
}
type Client = Pick<LiveClient, "events"> & {
  send(text: string): Promise<{ result?: string }>;
  end(): Promise<unknown>;
};
type Either = Pilot<Client, Options>;

async function real(): Promise<Either> {
  const pilot = await autopilot();
  const { home, api, pluginDir } = pilot;
  home.write("spy/.claude-plugin/plugin.json", '{"name": "spy", "version": "1.0.0"}');
  home.write("spy/hooks/hooks.json", '{"modules": ["./spy.js"]}');
  home.write("spy/hooks/spy.js", bundle(SPY, "esm"));
  home.write(".claude/commands/ship.md", "Do the usual.");
  home.write(".claude/skills/tidy-up/SKILL.md", "---\nname: tidy-up\ndescription: Tidies\n---\nTidy up.");
  const args = ["--plugin-dir", join(home.home, "spy"), "--plugin-dir", pluginDir, "--effort", "high"];
  const allowedTools = ["Bash", "Read", "Write", "Agent", "Skill"];
  return {
    ...pilot,
    start(options) {
      const client = startClient(home, api, { ...options, args, allowedTools });
      const results = () => client.events.filter(({ type }) => type === "result").length;
      async function send(text: string) {
        const before = results();
        const result = await client.send(text);
        // The compaction that the command starts has a result of its own.
        if (text === "/lagan trim") await until(() => results() === before + 2);
        return result;
      }
      return { ...client, send };
    },
  };
}

async function scripted(): Promise<Either> {
  const host = await scriptedHost();
  const runProcess = asProcess(host.home.env);
  return {
    ...host,
    start: (options) => host.start({ ...options, effort: "high", plugins: [SPY, LAGAN_HOOKS], runProcess }),
  };
}

interface Story {
  options?: PluginOptions;
  /** Returns the clients that it started. */
  play(pilot: Either): Promise<Client[]>;
  /** The ledger's reasons and the number of summaries, so that a story cannot agree by doing nothing. */
  outcome: [string[], number];
}

const STORIES: Record<string, Story> = {
  "a cold resume, recall, a refused write, /lagan and /compact": {
    options: { fold: false },
    outcome: [["cold", "asked", "summary"], 1],
    async play(pilot) {
      const { home, api, large, small, work } = pilot;
      const shot = join(home.cwd, "shot.png");
      writeFileSync(shot, png(900, 900));
      api.script = [{ tools: [{ name: "Read", input: { file_path: shot } }] }, ...work(16)];
      const first = pilot.start();
      await first.send("Work.");
      const client = pilot.start({ resume: await pilot.leave(first) });
      await client.send("I am back.");
      // The first two commands run at once, and their results come in either order.
      const [image, ...texts] = pointerIds(sent(api.mainRequests.at(-1)));
      const [text] = texts.toSorted();
      const use = async (name: string, input: Record<string, unknown>) => {
        api.script = [{ tools: [{ name, input }] }];
        await client.send("Go on.");
        return lastResult(api)!;
      };
      expect((await use("mcp__lagan__recall", { id: text })).content).toMatch(/^big. line 1 [^]*line 600 /);
      expect((await use("mcp__lagan__recall", { id: image })).content).toContainEqual(
        expect.objectContaining({ type: "image" }),
      );
      expect((await use("mcp__lagan__recall", { id: "0123456789ab" })).is_error).toBe(true);
      const write = { file_path: join(home.cwd, "out"), content: `[lagan:${text} content, 600 lines]` };
      expect((await use("Write", write)).content).toContain("mcp__lagan__recall");
      const twice = { tools: [large()] };
      api.script = [twice, twice, ...small(5, {})];
      await client.send("More.");
      const { result: status } = await client.send("/lagan");
      for (const prompt of ["/lagan trim", "Go on."]) await client.send(prompt);
      expect(sent(api.mainRequests.at(-1))).not.toContain(status!.split("\n")[0]);
      for (const prompt of ["/compact", "Go on."]) await client.send(prompt);
      return [first, client];
    },
  },
  "mid-turn cuts of a subagent and of its parent": {
    // The real client frames a report in words of its own, so that result is left alone.
    options: { midTurn: true, maxContext: 25_000, minSize: 2000 },
    outcome: [["full", "full"], 0],
    async play({ api, large, small, start }) {
      const heavy = () => [
        { tools: [large()] },
        { tools: [large()] },
        { tools: [large()] },
        ...small(6, {}),
        { text: "Done." },
      ];
      api.script = [{ tools: [agent("Look around.")] }, ...heavy(), ...heavy()];
      const client = start();
      await client.send("Delegate.");
      return [client];
    },
  },
  "a cut in place of a summary, and then a summary": {
    outcome: [["compaction", "summary"], 1],
    async play({ api, large, small, start }) {
      const heavy = () => ({ ...think, tools: [large()] });
      api.script = [
        heavy(),
        heavy(),
        heavy(),
        heavy(),
        ...small(6),
        heavy(),
        heavy(),
        ...small(3),
        { text: bulk("talk", 4000) },
      ];
      const client = start({ env: SMALL_WINDOW });
      for (const prompt of ["Work.", "Go on."]) await client.send(prompt);
      return [client];
    },
  },
  "a helper that takes too long": {
    outcome: [[], 1],
    async play(pilot) {
      const { api, large, work } = pilot;
      changeSetup(pilot, {
        helper: pilot.home.write("slow.js", "setTimeout(() => {}, 60_000)"),
        timeoutMs: 200,
      });
      api.script = [
        ...work().slice(0, -1),
        { tools: [large()] },
        { tools: [large()] },
        { text: "Done." },
        ...work(),
      ];
      const first = pilot.start({ env: SMALL_WINDOW });
      for (const prompt of ["Work.", "More."]) await first.send(prompt);
      const client = pilot.start({ resume: await pilot.leave(first) });
      await client.send("I am back.");
      return [first, client];
    },
  },
  "effort by phase": {
    options: { phases: [{ commands: ["ship", "tidy-*"], effort: "low" }] },
    outcome: [[], 0],
    async play(pilot) {
      const { api, small } = pilot;
      const client = pilot.start();
      const turn = (prompt: string, script: typeof api.script) => (
        (api.script = script),
        client.send(prompt)
      );
      await turn("Work.", [{ tools: [{ name: "Skill", input: { skill: "tidy-up" } }] }]);
      await turn("/tidy-up", small(1));
      await turn("/ship", [{ tools: [agent("/ship")] }]);
      await turn("/ship now", (_, index) => {
        // It joins the running turn, and gets no result of its own.
        if (index === 0) client.send("And why does it deadlock?").catch(() => undefined);
        return [{ tools: [bash("sleep 0.5")] }, ...small(1)][index];
      });
      expect(
        api.requests
          .filter((request) => request.class !== "auxiliary")
          .map(effortOf)
          .join(" "),
      ).toBe("high high low low low high low low high high");
      return [client];
    },
  },
};

async function observe(pilot: Either, story: Story) {
  const { home, api } = pilot;
  changeSetup(pilot, { options: story.options ?? {} });
  const clients = await story.play(pilot);
  for (const client of clients) await client.end();
  const requests = api.requests.filter(
    (request) => request.endpoint === "messages" && request.class !== "auxiliary",
  );
  // A call's record names its file, which is in each run's own folder.
  const reader = new PackReader(home.store);
  const contentOf = (id: string) =>
    sha256Hex(Buffer.from(reader.recall(id).bytes.toString("latin1").replaceAll(home.cwd, ""), "latin1"));
  return {
    // lagan's own lines hold sizes and the client's error messages, so only their place counts.
    calls: clients.flatMap(said).map((line) => (line.startsWith("spy ") ? line : "lagan logs")),
    requests: requests.map((request, i) => ({
      kind: request.class,
      status: request.status,
      effort: effortOf(request),
      pointers: pointersIn(request),
      thinking: sentOfType(request, "thinking").length,
      readsAllBefore:
        request.class !== "compaction" &&
        request.usage?.cache_read_input_tokens === requests[i - 1]?.promptTokens,
    })),
    cuts: ledgerOf(home).map(({ kind, reason, agentId, ids }) => ({
      kind,
      reason,
      subagent: Boolean(agentId),
      // What a summary replaces includes the client's own notes.
      stored: reason === "summary" ? [] : ids.map(contentOf).toSorted(),
    })),
    savings: (await home.json(["savings"])).cuts.map(({ reason, requests }: any) => ({ reason, requests })),
  };
}

describe.skipIf(!clientAvailable)("the scripted host does as the real client does", () => {
  test.for(Object.entries(STORIES))("in %s", async ([, story]) => {
    const expected = await observe(await real(), story);
    expect(await observe(await scripted(), story)).toEqual(expected);
    const summaries = expected.requests.filter(({ kind }) => kind === "compaction").length;
    expect([expected.cuts.map(({ reason }) => reason), summaries]).toEqual(story.outcome);
    expect(expected.calls).toContain("spy session.start");
  });
});
