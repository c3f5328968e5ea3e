// A program written against the release's docs/library.md. It calls every function that the page shows, and prints
// only what the page promises. It must keep compiling and printing the same: never edit it to follow a change.
import * as lagan from "lagan-cli";

const file = process.argv[2]!;
const now = Date.now();
const prices = { input: 1, output: 5, write5m: 1.25, write1h: 2, read: 0.1 };
const models = lagan.modelTable({ house: { prices, windowTokens: 100_000 } });
const house = models("house");

const session = lagan.readSession(file, models);
const { conversation } = session;
const { parts } = lagan.contextReport(session, now, 1);

const choices: Parameters<typeof lagan.cutOptions>[0] = {
  level: "standard",
  fold: true,
  keep: 2,
  minChars: 200,
  withoutRules: ["duplicate"],
};
const options = lagan.cutOptions(choices);
const advice = (id: string) => `ask for ${id}`;
lagan.planCut(conversation, options, advice).replacements.filter(({ as }) => as === "folded");
const plan = lagan.planTrim(session, options, advice);
const home = lagan.laganHome();
const { fork, ids } = lagan.applyTrim(plan, { home, out: undefined, dryRun: false });

const { tokensBefore, tokensAfter } = plan;
const cache = lagan.cacheState(now - 1000, "5m", now);
lagan.verdictOf(
  { tokensBefore, tokensAfter, cachedTokens: tokensBefore, survivingTokens: 1000 },
  house,
  cache,
);
lagan.decide(
  { name: "auto", cut: options, midTurn: false, maxContext: undefined },
  {
    conversation,
    atPrompt: true,
    tokens: tokensBefore,
    cache,
    cachedTokens: 0,
    surviving: () => 0,
    requestsSinceCut: Infinity,
    advice,
  },
);
const accounts = lagan.replay(lagan.readReplayable(file, models).eras, { choices, model: house });
const strategies: (keyof typeof accounts)[] = [
  "billed",
  "cold",
  "auto",
  "auto-mid-turn",
  "auto-proxy",
  "hindsight",
  "other-lifetime",
  "cmv-trim",
  "prune-old",
  "send-once",
];

function findFault(work: () => unknown): string | undefined {
  try {
    work();
  } catch (error) {
    if (error instanceof lagan.LaganError) return error.fault;
  }
  return undefined;
}

console.log(
  JSON.stringify({
    pricesDate: typeof lagan.PRICES_DATE,
    parts,
    trim: { tokensBefore, tokensAfter, ids, fork: { path: fork?.path } },
    recalled: lagan.recall(home, ids[0]!).bytes.toString().slice(0, 40),
    replay: strategies.filter((name) => name in accounts).map((name) => ({ name })),
    faults: [
      findFault(() => lagan.readSession("missing.jsonl")),
      findFault(() => lagan.recall(home, "what")),
    ],
  }),
);
