// Detects what the client or the provider has changed unannounced. A detector reports a condition when it begins, and
// not while it lasts: it compares with the request before, or gives the finding a key that is reported only once.
import { shortCount } from "../../base/figures.ts";
import { groupBy, sumBy } from "../../base/lists.ts";
import { headline, plural } from "../../base/text.ts";
import { isStep, type ProxyFinding } from "../../recordings/recorded-call.ts";
import { canonicalModelId } from "../../core/billing/model-ids.ts";
import { SMALL_WINDOW } from "../../core/billing/models.ts";
import { describeQuota, quotaWindows } from "../../core/billing/quota-sources.ts";
import { isCut, type Block } from "../../core/conversation/conversation.ts";
import { sharedMessages } from "../../wire/divergence.ts";
import { limitInRefusal } from "../../wire/reply.ts";
import { askedTtl, type WireRequest } from "../../wire/request.ts";
import type { FinishedRequest } from "./observed.ts";

export type Detector = (finished: FinishedRequest) => ProxyFinding[];

/** Clients trim white space and swap small notices. */
const MIN_LOST_CHARS = 64;
/** Below this share of a quota window, one burst would predict an exhaustion that rarely comes. */
const MIN_QUOTA_USED = 0.5;

/** The parts of each result, from one message on, by the result's response and call. */
function resultsFrom({ messages }: WireRequest, from: number): Map<string, Block[]> {
  const results = messages
    .slice(from)
    .flatMap(({ blocks }) => blocks.filter(({ kind }) => kind === "result"));
  return groupBy(results, ({ source, toolUseId }) => `${messages[source]!.response} ${toolUseId}`);
}

const changedResults: Detector = ({ request, agent, recorded, call, settings }) => {
  if (!request || !agent.request || !call || !isStep(recorded) || recorded.era !== agent.last?.era) return [];
  const from = sharedMessages(agent.request, request);
  const later = resultsFrom(request, from);
  return [...resultsFrom(agent.request, from)].flatMap(([id, old]): ProxyFinding | [] => {
    const now = later.get(id);
    // A pointer means that lagan's own plugin made the change.
    if (!now || now.some(isCut)) return [];
    const { form, call: tool, toolUseId } = old[0]!;
    const before = sumBy(old, ({ chars }) => chars);
    const after = sumBy(now, ({ chars }) => chars);
    const what = headline(`${tool?.name ?? "a result"} ${settings.bodies ? (tool?.subject ?? "") : ""}`, 60);
    const tokens = Math.max(0, sumBy(old, ({ units }) => units) - sumBy(now, ({ units }) => units));
    const isCleared = (now[0]!.form === "stub" && form !== "stub") || (after === 0 && before > 0);
    if (isCleared)
      return { kind: "result-cleared", detail: what, tokens, key: `result-cleared ${toolUseId}` };
    if (before - after < MIN_LOST_CHARS) return [];
    const detail = `${what}, from ${shortCount(before)} to ${shortCount(after)} characters`;
    return { kind: "result-shortened", detail, tokens, key: `result-shortened ${after} ${toolUseId}` };
  });
};

const removedByServer: Detector = ({ outcome: { reply }, agent, recorded }) => {
  if (!isStep(recorded)) return [];
  const [thinking, tokens] = recorded.serverRemoved ?? [0, 0];
  const [thinkingBefore, tokensBefore] = agent.last?.serverRemoved ?? [0, 0];
  const findings: ProxyFinding[] = [];
  const first = reply.droppedThinking[thinkingBefore];
  if (first) {
    const detail = `${plural(thinking - thinkingBefore, "block")} from ${first.path}: ${first.reason.replaceAll("_", " ")}`;
    findings.push({ kind: "server-dropped-thinking", detail: headline(detail, 120) });
  }
  if (tokens > tokensBefore) {
    const detail = headline(reply.serverEdits.map(({ type }) => type).join(", "), 80);
    findings.push({ kind: "server-cleared", detail, tokens: tokens - tokensBefore });
  }
  return findings;
};

const cacheTier: Detector = ({ recorded, agent, call, parsed }) => {
  const { ttl } = recorded;
  if (!call || !ttl || ttl === agent.last?.ttl || !isStep(recorded)) return [];
  const asked = parsed && askedTtl(parsed);
  if (ttl !== asked) return [{ kind: "cache-tier", detail: `asked for ${asked}, billed as ${ttl}` }];
  return agent.last?.ttl ? [{ kind: "cache-tier", detail: `${agent.last.ttl} to ${ttl}` }] : [];
};

const plainModelId = (id: string): string => canonicalModelId(id).replace(/-0$/, "");

const modelServed: Detector = ({ recorded: { model, served } }) => {
  if (!served || model === "") return [];
  const asked = plainModelId(model);
  const answered = plainModelId(served);
  // An inference profile's ARN names no model, and other providers answer an alias with its dated name.
  const isAlias = !answered.startsWith("claude-") && answered.replace(/-[\d-]{4,}$/, "") === asked;
  if (asked === answered || isAlias || asked.startsWith("arn:")) return [];
  return [
    {
      kind: "model-served",
      detail: `asked for ${asked}, got ${answered}`,
      key: `model ${asked} ${answered}`,
    },
  ];
};

const quota: Detector = ({ recorded: { quota: headers = {}, at } }) =>
  quotaWindows(headers, at)
    .filter(({ exhaustedAt, used }) => exhaustedAt !== null && (used >= MIN_QUOTA_USED || exhaustedAt <= at))
    .map((window) => ({
      kind: "quota",
      detail: describeQuota(window, at),
      key: `quota ${window.name} ${window.resetsAt} ${window.exhaustedAt! <= at ? "spent" : "low"}`,
    }));

const windowWithdrawn: Detector = ({ recorded, agent, outcome: { reply }, model }) => {
  const error = reply.error ?? "";
  const limit = limitInRefusal(error) ?? Infinity;
  const isWide = (model.windowTokens ?? 0) > SMALL_WINDOW || agent.last?.wide || recorded.wide;
  const continues = agent.last?.model === recorded.model && isStep(recorded) && recorded.step !== undefined;
  let detail;
  if (isWide && limit <= SMALL_WINDOW) detail = `refused above ${shortCount(limit)}`;
  else if (/\b(?:1M|long)[ -]context\b/i.test(error)) detail = "the API refused a long-context request";
  else if (continues && agent.last?.wide && !recorded.wide) detail = "the client stopped asking for it";
  return detail ? [{ kind: "window-withdrawn", detail, key: `window ${agent.sessionId} ${model.id}` }] : [];
};

export const DETECTORS: readonly Detector[] = [
  changedResults,
  removedByServer,
  cacheTier,
  modelServed,
  quota,
  windowWithdrawn,
];
