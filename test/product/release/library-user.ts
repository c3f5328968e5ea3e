// A program written against the release's library. It uses every export, and must keep compiling and
// printing the same. Never edit it to follow a change.
import * as lagan from "lagan-cli";
import type {
  Block,
  CacheState,
  Call,
  Content,
  ContextReport,
  Conversation,
  Cut,
  CutChoices,
  CutOptions,
  Decision,
  Fork,
  Level,
  Model,
  ModelOverride,
  Part,
  Policy,
  Prices,
  RecallAdvice,
  Replayable,
  ReplaySettings,
  Rewrite,
  RuleName,
  Session,
  Situation,
  StrategyName,
  Trimmed,
  TrimPlan,
  TrimTarget,
  Usage,
  Verdict,
} from "lagan-cli";

const [file, now] = [process.argv[2]!, Date.now()];
const prices: Prices = { input: 1, output: 5, write5m: 1.25, write1h: 2, read: 0.1 };
const override: ModelOverride = { prices, windowTokens: 100_000 };
const models = lagan.modelTable({ house: override });
const house: Model = models("house");

const session: Session = lagan.readSession(file, models);
const conversation: Conversation = session.conversation;
const block: Block = conversation.blocks.find(({ kind }) => kind === "result")!;
const call: Call = session.lastCall!;
const usage: Usage = call.passes[0]!;
const context: ContextReport = lagan.contextReport(session, now, 1);
const parts: readonly Part[] = context.parts;

const [level, rule]: [Level, RuleName] = ["standard", "duplicate"];
const choices: CutChoices = {
  level,
  keep: 2,
  minChars: 200,
  withRules: [],
  withoutRules: [rule],
  reach: "all",
};
const options: CutOptions = lagan.cutOptions(choices);
const byHand: CutOptions = { level: "safe", keep: 5, minChars: 120, rules: ["inspection"], reach: "plugin" };
const advice: RecallAdvice = (id) => `ask for ${id}`;
const cut: Cut = lagan.planCut(
  { blocks: conversation.blocks, calls: conversation.calls, model: house },
  byHand,
  advice,
);
const plan: TrimPlan = lagan.planTrim(session, options, advice);
const target: TrimTarget = { home: lagan.laganHome(), out: undefined, dryRun: false };
const trimmed: Trimmed = lagan.applyTrim(plan, target);
const fork: Fork = trimmed.fork!;
const content: Content = lagan.recall(target.home, trimmed.ids[0]!);

const cache: CacheState = lagan.cacheState(call.at, session.ttl, call.at + 1000);
const { tokensBefore, tokensAfter } = plan;
const rewrite: Rewrite = { tokensBefore, tokensAfter, cachedTokens: tokensBefore, survivingTokens: 1000 };
const verdict: Verdict = lagan.verdictOf(rewrite, house, cache);
const policy: Policy = { name: "auto", cut: options, midTurn: false, maxContext: undefined };
const situation: Situation = {
  conversation,
  atPrompt: true,
  tokens: tokensBefore,
  cache: lagan.cacheState(0, "5m", now),
  cachedTokens: 0,
  surviving: () => 0,
  requestsSinceCut: Infinity,
  advice,
};
const decision: Decision = lagan.decide(policy, situation);
const replayable: Replayable = lagan.readReplayable(file, models, () => true);
const settings: ReplaySettings = { choices, maxContext: 40_000, model: house, hitRate: 0.9 };
const accounts = lagan.replay(replayable.eras, settings);
const strategies: StrategyName[] = [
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

function faultOf(work: () => unknown): string | undefined {
  try {
    work();
  } catch (error) {
    if (error instanceof lagan.LaganError) return error.fault;
  }
  return undefined;
}

const { kind, form, label, hold, step, tokens, chars, outcome, toolUseId } = block;
console.log(
  JSON.stringify({
    pricesDate: typeof lagan.PRICES_DATE,
    session: {
      id: session.id,
      ttl: session.ttl,
      window: session.window,
      rows: session.branch.rows.length,
      file: session.transcript.file,
    },
    block: { kind, form, label, hold, step, tokens, chars, outcome, toolUseId, tool: block.call?.name },
    usage,
    parts,
    options,
    cut: {
      rules: cut.replacements.map((each) => each.rule),
      thinking: cut.droppedThinking.length,
      freedTokens: cut.freedTokens,
    },
    trim: { tokensBefore, tokensAfter, source: plan.session.id, ids: trimmed.ids, fork },
    recalled: content.bytes.toString().slice(0, 40),
    cache,
    verdict,
    decision: {
      reason: decision.reason,
      freedTokens: decision.cut?.freedTokens,
      explained: decision.explain() !== "",
    },
    replay: strategies.map((name) => {
      const { usd, requests, cuts, recalls } = accounts[name];
      return { name, usd, requests, cuts, recalls };
    }),
    faults: [
      faultOf(() => lagan.readSession("missing.jsonl")),
      faultOf(() => lagan.recall(target.home, "what")),
    ],
  }),
);
