// Real sessions' shapes, played by a scripted model through the real client, with and without the plugin.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eras } from "../../src/claude-code/branch.ts";
import { conversationOn } from "../../src/claude-code/session.ts";
import { readTranscript } from "../../src/claude-code/transcript.ts";
import { isFromModel, sumTokens, type Block } from "../../src/core/conversation.ts";
import { asString, valueAt } from "../../src/core/json.ts";
import { shortenedText } from "../../src/core/pointer.ts";
import { marksOf } from "../../src/core/replay/needs.ts";
import { MIN_TIDY_TOKENS, tidied } from "../../src/core/tidy.ts";
import { measure } from "../../src/core/tokens.ts";
import { modelTable, readReplayable } from "../../src/index.ts";
import { carryingCosts } from "../../src/core/carrying.ts";
import { pricesFor, usdOf, writeUsd } from "../../src/core/pricing.ts";
import { promptTokens } from "../../src/core/usage.ts";
import { startClient } from "../client/index.ts";
import { autopilot, bash, expectClean, idle } from "../support/autopilot.ts";
import { sentOfType } from "../support/wire.ts";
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
  const { moments } = readReplayable(file, modelTable()).eras.at(-1)!;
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

async function perform(turns: ReturnType<typeof scriptOf>, withPlugin: boolean) {
  const pilot = await autopilot();
  const { home, api } = pilot;
  const options = { env: { ENABLE_PROMPT_CACHING_1H: "1" } };
  const start = (resume?: string) =>
    withPlugin ? pilot.start({ ...options, resume }) : startClient(home, api, { ...options, resume });
  const recalled = new Set<string>();
  let client = start();
  for (const { prompt, gapMs, steps } of turns) {
    if (gapMs > HOUR_MS) {
      const { sessionId, transcriptPath } = await client.end();
      idle(api, transcriptPath, gapMs);
      client = start(sessionId);
    }
    let next = 0;
    api.script = (request) => {
      const { step, thinking, text, input, results, needs } = steps[next]!;
      // Like a real model, it recalls only what it needs and can no longer see.
      for (const source of needs.filter((each) => !request.raw.includes(markerOf(each)))) {
        const id = new RegExp(`\\[lagan:(\\w+) Bash cat s${source}-0\\b`).exec(
          JSON.stringify(sentOfType(request, "tool_result")),
        )?.[1];
        if (id && recalled.size < recalled.add(id).size)
          return { tools: [{ name: "mcp__lagan__recall", input: { id } }] };
      }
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
  return { home, usd: api.billUsd(), requests: api.mainRequests.length, recalls: recalled.size };
}

test.for(SESSIONS)(
  "the script of %s is billed less with the plugin, as savings and bench predict",
  async (prefix) => {
    const turns = scriptOf(mainSessions.find(({ id }) => id.startsWith(prefix))!.file);
    const [without, cut] = await Promise.all([perform(turns, false), perform(turns, true)]);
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
  },
);

test("shortening results on arrival is a net gain", () => {
  const models = modelTable();
  const seen = new Set<string>();
  const sum = { billUsd: 0, savedUsd: 0, results: 0, needs: 0 };
  for (const { file } of mainSessions) {
    const texts = new Map<Block, string>();
    const transcript = readTranscript(file, ({ blocks }, record) =>
      blocks.forEach((block) => texts.set(block, asString(valueAt(record, block.path)) ?? "")),
    );
    for (const branch of eras(transcript)) {
      const { conversation } = conversationOn(branch, transcript, models);
      const bills = conversation.calls.flatMap((call, i) => {
        const usage = call && seen.size < seen.add(call.id).size && call.passes[0];
        const prices = usage && pricesFor(usage, models(call.model));
        if (!usage || !prices) return [];
        sum.billUsd += usdOf(usage, prices);
        const freshUsd = writeUsd(usage, prices) + (usage.input * prices.input) / 1e6;
        return {
          step: i + 1,
          readTokens: usage.read,
          readUsd: (usage.read * prices.read) / 1e6,
          freshTokens: promptTokens(usage) - usage.read,
          freshUsd,
        };
      });
      const costs = carryingCosts(conversation, 20_000, bills);
      const earlier = new Set<string>();
      for (const [i, block] of conversation.blocks.entries()) {
        const text = texts.get(block)!;
        if (block.kind !== "result" || block.call?.name !== "Bash" || costs.blocks[i]!.usd === 0) continue;
        const short =
          earlier.has(text) && block.outcome !== "error" && block.units >= MIN_TIDY_TOKENS * 2
            ? ""
            : tidied(text);
        earlier.add(text);
        if (short === undefined) continue;
        // Anything that was used later and that the short form lacks would have to be recalled, and then nothing is saved.
        const kept = new Set(marksOf(short).identifiers);
        const lost = new Set(short === "" ? [] : marksOf(text).identifiers.filter((mark) => !kept.has(mark)));
        const need = conversation.blocks
          .slice(i)
          .some(
            (later) =>
              isFromModel(later) && marksOf(texts.get(later)!).identifiers.some((mark) => lost.has(mark)),
          );
        sum.results++;
        sum.needs += Number(need);
        sum.savedUsd += need
          ? -(bills.at(-1)?.readUsd ?? 0)
          : costs.blocks[i]!.usd * (1 - measure(shortenedText(short, "0")).units / block.units);
      }
    }
  }
  console.log(
    `${sum.results} results shortened, ${sum.needs} needed again; $${sum.savedUsd.toFixed(2)} of $${sum.billUsd.toFixed(0)} saved`,
  );
  expect(sum.savedUsd).toBeGreaterThan(0);
});
