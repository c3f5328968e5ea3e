// Real sessions' shapes, played by a scripted model through the real client: observed, with the plugin, and optimised.
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isFromModel, sumTokens, type Block } from "../../../src/core/conversation/conversation.ts";
import { modelTable, readReplayable } from "../../../src/index.ts";
import { startClient } from "../../support/real-client/index.ts";
import { autopilot, bash, expectClean, idle } from "../../support/autopilot.ts";
import { filesUnder } from "../../support/lagan.ts";
import { startProxy } from "../../support/proxied.ts";
import { startTee } from "../../support/tee.ts";
import { asPercent, mainSessions } from "./corpus.ts";

const SESSIONS = ["9bdf5c9b", "33cbf43f", "ffbceeb3"];
const CHARS_PER_TOKEN = 2.4;
/** The client moves a longer shell result to a file. */
const MAX_RESULT_CHARS = 28_000;
const HOUR_MS = 3_600_000;

/** No word of it is long enough to count as an identifier. */
function filler(seed: string, tokens: number) {
  let text = "";
  for (let i = 0; text.length < tokens * CHARS_PER_TOKEN; i++)
    text += `${seed} row ${i}: the value was read and kept\n`;
  return text.slice(0, Math.max(2, tokens * CHARS_PER_TOKEN)).trimEnd();
}

const tokensOf = (blocks: readonly Block[], ...kinds: string[]) =>
  sumTokens(blocks.filter(({ kind }) => kinds.includes(kind)));

/** Turns of steps, with the real sizes and gaps, and the earlier results that each step drew on. */
function scriptOf(file: string) {
  const timeline = readReplayable(file, modelTable()).eras;
  const moments = timeline.slice(
    timeline.findLastIndex(({ restart }) => restart?.summary || restart?.firstStep === 0),
  );
  const turns: {
    prompt: string;
    gapMs: number;
    steps: {
      step: number;
      thinking: number;
      text: number;
      input: number;
      results: number[];
      needs: number[];
    }[];
  }[] = [];
  const needed = new Set<number>();
  for (const [i, { step, atPrompt, added, call, uses }] of moments.entries()) {
    if (atPrompt || i === 0)
      turns.push({
        prompt: filler("ask", tokensOf(added, "prompt") + 5),
        gapMs: (call?.at ?? NaN) - (moments[i - 1]?.call?.at ?? NaN) || 0,
        steps: [],
      });
    const own = moments[i + 1]?.added ?? [];
    const sources = uses.flatMap(({ holders, count }) =>
      holders.slice(0, count).every((block) => !isFromModel(block) && block.step < step - 5)
        ? holders[count - 1]!
        : [],
    );
    const needs = [
      ...new Set(
        sources.flatMap((block) => (block.kind === "result" && !needed.has(block.step) ? block.step : [])),
      ),
    ];
    for (const source of needs) needed.add(source);
    const results = own.filter(({ kind }) => kind === "result").map(({ tokens }) => tokens);
    turns.at(-1)!.steps.push({
      step,
      thinking: tokensOf(own, "thinking"),
      text: tokensOf(own, "reply"),
      input: tokensOf(own, "input"),
      results,
      needs,
    });
  }
  return turns;
}

const markerOf = (step: number) => `finding_of_step_${step}_only`;

async function perform(turns: ReturnType<typeof scriptOf>, mode: "observed" | "plugin" | "optimised") {
  const { home, api, pluginDir } = await autopilot();
  const behind = await startTee(api.url);
  const proxy =
    mode === "plugin"
      ? undefined
      : await startProxy(home, behind.url, mode === "optimised" ? ["--optimize"] : [], { asChild: true });
  // The plugin knows an optimising proxy by its port, and then leaves the cutting to it.
  const front = mode === "observed" ? await startTee(proxy!.url) : { url: (proxy ?? api).url, exchanges: [] };
  const args = mode === "observed" ? [] : ["--plugin-dir", pluginDir];
  const start = (resume?: string) =>
    startClient(home, front, { env: { ENABLE_PROMPT_CACHING_1H: "1" }, args, resume, timeoutMs: 600_000 });
  const halfway = turns.flatMap(({ steps }) => steps).length / 2;
  let restarted = false;
  const recalled = new Set<string>();
  let client = start();
  for (const { prompt, gapMs, steps } of turns) {
    if (gapMs > HOUR_MS) {
      const { sessionId, transcriptPath } = await client.end();
      idle(api, transcriptPath, gapMs);
      proxy?.advance(gapMs);
      client = start(sessionId);
    }
    if (!restarted && api.mainRequests.length >= halfway * 0.8)
      await proxy?.restart().then(() => (restarted = true));
    let next = 0;
    api.script = (request) => {
      const { step, thinking, text, input, results, needs } = steps[next]!;
      // Like a real model, it recalls only what it needs and can no longer see.
      const ids = needs
        .filter((each) => !request.raw.includes(markerOf(each)))
        .flatMap((source) => {
          const named = new RegExp(
            `\\[lagan:(\\w+) Bash cat s${source}-0\\b|([0-9a-f]{8}) Bash cat s${source}-0\\b`,
          );
          const [, pointer, logged] = named.exec(request.raw.toString()) ?? [];
          return pointer ?? logged ?? [];
        })
        .filter((id) => recalled.size < recalled.add(id).size);
      if (ids.length > 0) return { tools: [{ name: "mcp__lagan__recall", input: { id: ids.join(" ") } }] };
      const last = ++next === steps.length;
      const tools = (last ? [] : results.length > 0 ? results : [5]).map((tokens, i) => {
        const content = `${i === 0 ? markerOf(step) : "more"}\n${filler(`s${step}-${i}`, tokens)}`;
        writeFileSync(join(home.cwd, `s${step}-${i}`), content.slice(0, MAX_RESULT_CHARS));
        const note =
          i === 0 && input > 0
            ? `${" ".repeat(2)}# ${filler("note", input).replaceAll("\n", " ").slice(0, 9000)}`
            : "";
        return bash(`cat s${step}-${i}${note}`);
      });
      const words = [...needs.map(markerOf), ...(text > 0 || last ? [filler("say", text)] : [])].join(" ");
      return {
        ...(thinking > 0 && { thinking: "Hm.", thinkingTokens: thinking }),
        ...(words && { text: words }),
        tools,
      };
    };
    expect((await client.send(prompt)).is_error).toBe(false);
  }
  await client.end();
  expectClean(api);
  await proxy?.settle();
  expect(restarted).toBe(proxy !== undefined);
  const findings = await proxy?.said("finding");
  const tees = [front.exchanges, behind.exchanges];
  return {
    home,
    api,
    tees,
    findings,
    usd: api.billUsd(),
    requests: api.mainRequests.length,
    recalls: recalled.size,
  };
}

test.for(SESSIONS)(
  "the script of %s passes the proxy unchanged, and is billed less when cut, as savings and bench predict",
  async (prefix) => {
    const turns = scriptOf(mainSessions.find(({ id }) => id.startsWith(prefix))!.file);
    const [without, cut, wire] = await Promise.all([
      perform(turns, "observed"),
      perform(turns, "plugin"),
      perform(turns, "optimised"),
    ]);
    const saved = 1 - cut.usd / without.usd;
    const { totals } = await cut.home.json(["savings"]);
    const bench = (await without.home.json(["bench"])).policies.find(
      ({ name }: { name: string }) => name === "auto",
    );
    console.log(
      `${prefix}: ${turns.length} prompts, ${without.requests} requests, ${totals.cuts} cuts, ${cut.recalls} recalls; simulated bill $${without.usd.toFixed(2)} to $${cut.usd.toFixed(2)}, ` +
        `${asPercent(saved)} less; savings says ${totals.savedPercent.toFixed(1)}%, bench ${bench.savedPercent.toFixed(1)}% (${bench.cuts} cuts, ${bench.recalls} recalls)`,
    );
    expect(saved).toBeGreaterThan(0);
    expect(cut.recalls).toBeGreaterThan(0);
    expect(Math.abs(totals.savedPercent - saved * 100)).toBeLessThan(3);
    expect(Math.abs(bench.savedPercent - saved * 100)).toBeLessThan(3);

    const savedOnWire = 1 - wire.usd / without.usd;
    const onWire = await wire.home.json(["savings"]);
    const { size } = statSync(filesUnder(join(wire.home.store, "recordings"))[0]!);
    const { requests } = await wire.home.json(["audit", "--requests"]);
    const largest = Math.max(...requests.map(({ sizeBytes }: { sizeBytes: number }) => sizeBytes));
    console.log(
      `${prefix} through the proxy: ${onWire.totals.cuts} cuts, ${wire.recalls} recalls; simulated bill $${wire.usd.toFixed(2)}, ${asPercent(savedOnWire)} less; ` +
        `savings says ${onWire.totals.savedPercent.toFixed(1)}%; the recording is ${(size / largest).toFixed(2)}x the largest request`,
    );
    expect(without.tees[0]).toHaveLength(without.api.requests.length);
    expect(without.tees[0]).toEqual(without.tees[1]);
    expect(
      [...without.findings!, ...wire.findings!].filter((finding) => !/^miss .*: idle/.test(finding)),
    ).toEqual([]);
    for (const { home, usd } of [without, wire])
      expect((await home.json(["cost"])).totals.usd).toBeCloseTo(usd, 6);
    expect(onWire.cuts.filter(({ kind }: { kind: string }) => kind !== "proxy")).toEqual([]);
    expect(wire.recalls).toBeGreaterThan(0);
    expect(savedOnWire).toBeGreaterThan(saved - 0.01);
    expect(Math.abs(onWire.totals.savedPercent - savedOnWire * 100)).toBeLessThan(3);
    expect(size).toBeLessThan(largest * 3);
  },
);
