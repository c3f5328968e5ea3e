// Decides which new edits a request gets: `--drop-tools`, `--filter`, the policy's cut, and a cache marker.
import { shortCount } from "../../base/figures.ts";
import { sumBy } from "../../base/lists.ts";
import { plural } from "../../base/text.ts";
import { CLIENTS } from "../../clients/registry.ts";
import { findSender } from "../../clients/sender.ts";
import { followsTtl } from "../../core/billing/cache.ts";
import { API_METER, type Meter } from "../../core/billing/meter.ts";
import { askedWindow } from "../../core/billing/models.ts";
import { windowTokens } from "../../core/billing/usage.ts";
import { canRecall } from "../../core/conversation/tools.ts";
import { planCut, type Cut } from "../../core/cut/cut.ts";
import { FILTER } from "../../core/cut/filter.ts";
import { decide, type Situation } from "../../core/cut/policy.ts";
import { inferSummariser, type Summariser } from "../../core/cut/summary.ts";
import { describeCutSize } from "../../plugin/cut-size.ts";
import { nameEra } from "../../recordings/conversation.ts";
import { isHeldOut } from "../../store/journals/holdout.ts";
import { isOnExtraUsage, meterInUse } from "../../store/journals/readings.ts";
import { countResponses, toolName } from "../../wire/request.ts";
import { droppableTools } from "../../wire/rewrite.ts";
import { readSessionFacts } from "../observe/recording.ts";
import { planAfresh } from "./afresh.ts";
import { readSituation, startsTurn, toolNames, type RequestJob } from "./job.ts";
import { deferCaching, findFrontier, frontierHolds, withFrontier } from "./markers.ts";

const METER_LASTS_MS = 600_000;
/** How much one step may add to the window, unless its client says otherwise, and at most as a share of the threshold. */
const NEXT_STEP_TOKENS = 20_000;
const STEPS_IN_THRESHOLD = 6;
/** No text has fewer. */
const LEAST_BYTES_PER_TOKEN = 2;

/** Only in a conversation's first request: later it would rewrite the whole prefix, and invalidate all thinking. */
function dropTools({ request, model, editing, tell }: RequestJob, drops: (name: string) => boolean): void {
  const tools = countResponses(request) > 0 || editing.entry ? [] : droppableTools(request, drops);
  if (tools.length === 0) return;
  const names = tools.map(toolName);
  const tokens = Math.round(sumBy(tools, ({ units }) => units) * model.tokenScale);
  editing.add({ reason: "tools", tools: names, tokensBefore: tokens, contentTokens: tokens });
  tell(`Left out ${plural(tools.length, "tool")}, about ${shortCount(tokens)} tokens: ${names.join(", ")}.`);
}

/** Plans pointers for the spent results of one step. Logs and guides are shown too, so that no guide is repeated. */
function planFilter({ conversation, advice }: Situation, wanted: number): Cut {
  const blocks = conversation.blocks.filter(
    ({ form, kind, step }) => form === "guide" || kind === "log" || (kind === "result" && step === wanted),
  );
  return planCut({ ...conversation, blocks }, FILTER, advice);
}

/** A spent result goes out in full once, after the last cache marker. The next request can then replace it for free. */
function filterResults(job: RequestJob): void {
  const { request, agent, model, editing, optimiser } = job;
  if (model.reasoning === "bound" || request.format === "responses")
    return optimiser.notices.warn(
      `--filter stays off for ${model.id}: its thinking can be bound to the results that it read, and replacing one would invalidate it.`,
    );
  const step = countResponses(request);
  if (agent.last?.deferred && agent.last.step === step && agent.last.era === nameEra(request)) {
    const situation = readSituation(job);
    const cut = planFilter(situation, step - 1);
    if (cut.replacements.length > 0) editing.addCut(cut, "filter", situation);
  }
  const first = planFilter(readSituation(job), step).replacements[0]?.block;
  const marking = first && deferCaching(request, first.source);
  if (!marking) return;
  editing.marking = marking;
  job.isDeferred = true;
}

/** What the policy counts costs in. Only Claude's subscriptions have readings, which are read again every few minutes. */
function chooseMeter({ request, model, at, optimiser }: RequestJob): Meter | undefined {
  const { home, meter } = optimiser;
  if (request.format !== "messages") return undefined;
  if (isOnExtraUsage(home, at, model.id)) return API_METER;
  if (meter && meter.value.name !== "api" && at - meter.at <= METER_LASTS_MS) return meter.value;
  optimiser.meter = { at, value: meterInUse(home, at) };
  return optimiser.meter.value;
}

/** When the client summarises. Undefined for a client that lagan does not know. */
function findSummariser({ request, agent, sender, model, optimiser }: RequestJob): Summariser | undefined {
  const { claudeSettings, clientArgs: args } = optimiser;
  const client = findSender(CLIENTS, sender.client);
  if (!client) {
    const window = { windowTokens: askedWindow(model.id, agent.last?.wide === true) };
    return claudeSettings && request.format === "messages"
      ? inferSummariser(model, claudeSettings, window)
      : undefined;
  }
  // This reads files, so it is done once for each turn.
  if (!agent.summariser || startsTurn(request)) {
    const facts = { ...client.readFacts?.(agent.sessionId), args, version: sender.version };
    agent.summariser = client.summariser(model, { ...facts, project: readSessionFacts(request).project });
  }
  return agent.summariser;
}

/** The client decides on a summary by this request's bill and the next step's results, so the cut must come a step early. */
function lastChanceTokens({ sender }: RequestJob, thresholdTokens = Infinity): number | undefined {
  if (thresholdTokens === Infinity) return undefined;
  const stepTokens = findSender(CLIENTS, sender.client)?.largeStepTokens ?? NEXT_STEP_TOKENS;
  return thresholdTokens - Math.min(stepTokens, thresholdTokens / STEPS_IN_THRESHOLD);
}

/** Asks the policy, and makes the cut if one is due. Returns whether that leaves some of the cache to be read. */
function cutIfDue(job: RequestJob): "warm" | "cold" | undefined {
  const { request, agent, model, at, editing, optimiser } = job;
  const { policy, refusedMidTurn, holdout } = optimiser;
  const midTurn = (policy.midTurn || optimiser.probed.includes(model.id)) && !refusedMidTurn;
  const atPrompt = startsTurn(request);
  const summariser = findSummariser(job);
  const thresholdTokens =
    atPrompt || !refusedMidTurn ? lastChanceTokens(job, summariser?.thresholdTokens) : undefined;
  // Weighing a request takes time, and its size in bytes shows that most steps are far from the threshold.
  const { passes = [], sizeBytes = 0 } = agent.last ?? {};
  const mostTokens = windowTokens({ passes }) + (request.sizeBytes - sizeBytes) / LEAST_BYTES_PER_TOKEN;
  const mayBeDue = midTurn || atPrompt || mostTokens > (thresholdTokens ?? Infinity);
  if (countResponses(request) === 0 || !mayBeDue) return undefined;

  const situation = { ...readSituation(job), thresholdTokens, summaryStyle: summariser?.style };
  const { cut, reason, explain } = decide(
    { ...policy, midTurn, meter: policy.meter ?? chooseMeter(job) },
    situation,
  );
  if (!cut) return undefined;
  const session = { at: new Date(at).toISOString(), sessionId: agent.sessionId };
  agent.isHeldOut ??= holdout > 0 && isHeldOut(optimiser.home, session, holdout);
  if (agent.isHeldOut) return undefined;
  const afresh = planAfresh(job, situation);
  editing.addCut(afresh?.cut ?? cut, reason, situation, summariser, afresh);
  job.isCutMidTurn = !atPrompt;
  job.tell(`Cut ${describeCutSize(editing.entry!, agent.id, afresh !== undefined)}. ${explain()}`);
  return situation.cache.warm && !afresh ? "warm" : "cold";
}

/** Puts a spare cache marker at the frontier (markers.ts). `cut` is the cut that this request has had, if any. */
function markFrontier(job: RequestJob, cut: ReturnType<typeof cutIfDue>): void {
  const { request, agent, editing } = job;
  // A warm cut still needs the last request's marker, to read the cache up to there.
  const old = cut === "warm" ? agent.marked : undefined;
  if (cut || !agent.frontier) agent.frontier = findFrontier(job);
  const target = old ?? agent.frontier;
  const marking = target && withFrontier(request, editing.marking, target);
  if (marking) editing.marking = marking;
  agent.marked = marking && !old ? target : undefined;
}

export function addNewEdits(job: RequestJob): void {
  const { request, agent, model, optimiser } = job;
  const { dropsTool } = optimiser;
  if (agent.frontier && !frontierHolds(agent.frontier, request)) agent.frontier = agent.marked = undefined;
  if (request.messages.length === 0 || request.messages.at(-1)?.role === "assistant") return;
  if (dropsTool) {
    dropTools(job, dropsTool);
    const shells = toolNames(request).filter(canRecall);
    if (shells.length > 0 && shells.every(dropsTool))
      return optimiser.notices.warn("Nothing is cut: --drop-tools leaves the model no shell to recall with.");
  }
  if (optimiser.filter) filterResults(job);
  if (optimiser.policy.name === "off") return;
  const cut = cutIfDue(job);
  if (request.format === "messages" && followsTtl(model)) markFrontier(job, cut);
}
