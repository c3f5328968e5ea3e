import { expect, test } from "vitest";
import { priceCut } from "../../../src/core/cut/cost.ts";
import { sumTokens } from "../../../src/core/conversation/conversation.ts";
import type { Reason, Policy, Situation } from "../../../src/core/cut/policy.ts";
import { makePolicy } from "../../../src/core/replay/strategies.ts";
import { decide, modelTable, readReplayable, readSession, replay } from "../../../src/index.ts";
import { scratchHome } from "../../support/lagan.ts";
import { paced, repeated, WORKDAY, type Turn } from "../../support/paced.ts";
import { Builder } from "../../support/transcript.ts";

const models = modelTable();
const WARM = { warm: true, ttl: "5m", remainingMs: 1000 } as const;
const COLD = { cache: { ...WARM, warm: false, remainingMs: 0 } };
const heavy: Turn = { results: repeated(6, 800) };
const idle = (turns: number, thinks = false): Turn[] => repeated(turns, { results: [], thinks });
const YOUNG = [heavy, ...idle(6)];
const OLD = [heavy, ...idle(80)];

async function situationAfter(turns: Turn[], model = "claude-opus-5-6"): Promise<Situation> {
  const { conversation } = readSession(
    (await scratchHome()).save(paced(turns, Object.assign(new Builder(), { model }))),
  );
  const tokens = 20_000 + sumTokens(conversation.blocks);
  const rest = { atPrompt: true, requestsSinceCut: Infinity, surviving: () => 20_000, advice: () => "ask" };
  return { conversation, tokens, cachedTokens: tokens, cache: WARM, ...rest };
}

interface Case {
  turns?: Turn[];
  model?: string;
  policy?: Partial<Policy>;
  now?: Partial<Situation>;
}

const midTurn = { policy: { midTurn: true }, now: { atPrompt: false } };

test.for<[string, Case, Reason]>([
  ["the policy is off", { policy: { name: "off" }, now: COLD }, "off"],
  ["a turn is under way", { now: { atPrompt: false } }, "mid-turn"],
  [
    "the last cut was 9 requests ago",
    { ...midTurn, now: { atPrompt: false, requestsSinceCut: 9 } },
    "mid-turn",
  ],
  [
    "the model would stop thinking for the rest of the turn",
    { ...midTurn, model: "claude-sonnet-4-5", turns: [...OLD, ...idle(1, true)] },
    "mid-turn",
  ],
  ["few tokens would go", { turns: [{ results: [200] }, ...idle(6)], now: COLD }, "too-little"],
  ["a small share would go", { now: { ...COLD, tokens: 900_000 } }, "too-little"],
  ["cold meets a warm cache", { policy: { name: "cold" } }, "warm"],
  ["carrying has cost less than cutting", { turns: [{ results: [800] }, ...idle(6)] }, "not-yet"],
  [
    "the session may end first",
    { turns: [{ results: [800, 800] }, ...idle(30)], now: { tokens: 64_000, cachedTokens: 64_000 } },
    "not-yet",
  ],
  ["the model has no price", { model: "home-made" }, "unpriced"],
])("no cut when %s", async ([, { turns = OLD, model, policy, now }, reason]) => {
  const decision = decide(
    { ...makePolicy({}, "auto"), ...policy },
    { ...(await situationAfter(turns, model)), ...now },
  );
  expect(decision).toMatchObject({ cut: undefined, reason });
  expect(decision.explain()).toMatchSnapshot();
});

test("a policy that went through JSON, where no limit becomes null, still has no limit", async () => {
  const policy = JSON.parse(JSON.stringify(makePolicy({ maxContext: Infinity }, "cold"))) as Policy;
  expect(decide(policy, await situationAfter(YOUNG))).toMatchObject({ cut: undefined, reason: "warm" });
});

test.for<[string, Case, Reason]>([
  ["the cache has expired", { turns: YOUNG, policy: { name: "cold" }, now: COLD }, "cold"],
  ["it has expired on an unpriced model", { model: "home-made", now: COLD }, "cold"],
  ["carrying has cost more than cutting", {}, "paid"],
  [
    "a turn is under way, if asked to",
    { ...midTurn, now: { atPrompt: false, requestsSinceCut: 10 } },
    "paid",
  ],
  ["the user's limit is passed", { turns: YOUNG, policy: { name: "cold", maxContext: 50_000 } }, "full"],
  [
    "the window is nearly full",
    { turns: YOUNG, model: "claude-opus-4-5", policy: { name: "cold" }, now: { tokens: 180_000 } },
    "full",
  ],
])("a cut when %s", async ([, { turns = OLD, model, policy, now }, reason]) => {
  const decision = decide(
    { ...makePolicy({}, "auto"), ...policy },
    { ...(await situationAfter(turns, model)), ...now },
  );
  const results = decision.cut?.replacements.filter(({ block }) => block.kind === "result");
  expect([decision.reason, results?.length]).toEqual([reason, 6]);
  expect(decision.explain()).toMatchSnapshot();
});

const replayed = async (turns: Turn[], terms = {}) =>
  replay(
    readReplayable((await scratchHome()).save(paced(turns, Object.assign(new Builder(), terms))), models)
      .eras,
  );

test.for(["claude-opus-5-6", "claude-opus-4-7"])("a short warm session on %s is never cut", async (model) => {
  const accounts = await replayed(repeated(4, { results: [400, 400, 400] }), { model });
  for (const name of ["cold", "auto", "auto-mid-turn"] as const)
    expect(accounts[name], name).toMatchObject({ cuts: 0, usd: accounts.billed.usd });
});

test("a need costs one more request, and carries the content again", async () => {
  const needed = (await replayed(WORKDAY)).cold;
  const spared = (await replayed(WORKDAY.map((turn) => ({ ...turn, mentions: undefined })))).cold;
  const tokens = needed.rules.get("old-result")!.neededTokens;
  expect([needed.recalls, spared.recalls]).toEqual([1, 0]);
  expect(tokens).toBeGreaterThan(5000);
  // Written once and read by the 56 requests after it, besides a request that reads over 60k.
  expect(needed.usd - spared.usd).toBeGreaterThan((tokens * (5 + 56 * 0.2) + 60_000 * 0.2) / 1e6);
});

test("an edit needs a cut file again, though it names no long identifier", async () => {
  const recallsAfter = async (old_string: string) => {
    const session = new Builder();
    session.user("Go.");
    session.tool(
      "Read",
      { file_path: "/made/up/a.ts" },
      `${"     1→// filler\n".repeat(40)}    41→  if (a < b) return a + b;`,
    );
    session.say("Read.");
    paced([heavy, ...idle(15), { pauseMinutes: 20, results: [] }], session).user("Mend it.");
    session.tool("Edit", { file_path: "/made/up/a.ts", old_string, new_string: "" }, "ok");
    return replay(readReplayable((await scratchHome()).save(session), models).eras).cold.recalls;
  };
  expect([
    await recallsAfter("if (a < b) return a + b;"),
    await recallsAfter("if (c < d) return c + d;"),
  ]).toEqual([1, 0]);
});

test.for([
  [1 / 2, 18],
  [1 / 10, 170],
])("cutting %d of what follows on a 1h cache takes winnow's %d turns", ([share, turns]) => {
  const rewrite = {
    tokensBefore: 120_000,
    tokensAfter: 120_000 - 100_000 * share!,
    cachedTokens: 120_000,
    survivingTokens: 20_000,
  };
  expect(priceCut(rewrite, models("claude-opus-4-7"), { ...WARM, ttl: "1h" })?.paybackRequests).toBe(turns);
});

test("a cut takes the place of a summary only if it frees half of what the summary would", async () => {
  const situation = await situationAfter(OLD);
  const { blocks } = situation.conversation;
  const resultTokens = sumTokens(blocks.filter(({ kind }) => kind === "result"));
  const reasonBeside = (wordTokens: number) => {
    const reply = blocks.find(({ kind }) => kind === "reply");
    const wordy = blocks.map((block) => (block === reply ? { ...block, tokens: wordTokens } : block));
    const tokens = 20_000 + sumTokens(wordy);
    const full = { ...situation, tokens, thresholdTokens: tokens - 1, atPrompt: false };
    return decide(makePolicy({}, "auto"), {
      ...full,
      conversation: { ...situation.conversation, blocks: wordy },
    }).reason;
  };
  expect(reasonBeside(resultTokens * 0.7)).toBe("full");
  expect(reasonBeside(resultTokens * 1.5)).toBe("mid-turn");
});
