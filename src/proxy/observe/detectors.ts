// Detects what the client or the provider changed unannounced. Each detector reports a condition as it
// begins.
import { shortCount } from "../../base/figures.ts";
import { headline, plural } from "../../base/text.ts";
import { isStep, type Finding } from "../../recordings/recorded-call.ts";
import { canonicalModelId } from "../../core/billing/model-ids.ts";
import { SMALL_WINDOW } from "../../core/billing/models.ts";
import { describeQuota, quotaWindows } from "../../core/billing/quota-sources.ts";
import { isCut, type Block } from "../../core/conversation/conversation.ts";
import { sharedMessages } from "../../wire/divergence.ts";
import { limitInRefusal } from "../../wire/reply.ts";
import type { Request } from "../../wire/request.ts";
import type { Observed } from "./observed.ts";

type Detector = (observed: Observed) => Finding[];

/** Clients trim white space and swap small notices. */
const MIN_LOST_CHARS = 64;
/** Below this share of a quota window, one burst would predict an exhaustion that rarely comes. */
const MIN_QUOTA_USED = 0.5;

function resultsFrom({ messages }: Request, from: number): Map<string, Block[]> {
  const results = new Map<string, Block[]>();
  for (const { blocks, response } of messages.slice(from)) {
    for (const block of blocks) {
      const key = `${response} ${block.toolUseId}`;
      if (block.kind === "result" && !results.get(key)?.push(block)) results.set(key, [block]);
    }
  }
  return results;
}

const changedResults: Detector = ({ request, agent, recorded, call, quotes }) => {
  if (!request || !agent.request || !call || !isStep(recorded) || recorded.era !== agent.last?.era) return [];
  const from = sharedMessages(agent.request, request);
  const later = resultsFrom(request, from);
  const total = (blocks: readonly Block[], field: "chars" | "units"): number =>
    blocks.reduce((sum, block) => sum + block[field], 0);
  return [...resultsFrom(agent.request, from)].flatMap(([id, old]): Finding[] => {
    const now = later.get(id);
    // A pointer means that lagan's own plugin made the change.
    if (!now || now.some(isCut)) return [];
    const before = total(old, "chars");
    const after = total(now, "chars");
    const cleared = (now[0]!.form === "stub" && old[0]!.form !== "stub") || (after === 0 && before > 0);
    if (!cleared && before - after < MIN_LOST_CHARS) return [];
    const tool = old[0]!.call;
    const what = headline(`${tool?.name ?? "a result"} ${quotes ? (tool?.subject ?? "") : ""}`, 60);
    return [
      {
        kind: cleared ? "result-cleared" : "result-shortened",
        detail: cleared ? what : `${what}, from ${shortCount(before)} to ${shortCount(after)} characters`,
        tokens: Math.max(0, total(old, "units") - total(now, "units")),
        key: `${cleared ? "result-cleared" : `result-shortened ${after}`} ${old[0]!.toolUseId}`,
      },
    ];
  });
};

const removedByServer: Detector = ({ outcome: { reply }, agent, recorded }) => {
  if (!isStep(recorded)) return [];
  const [thinking, tokens] = recorded.serverRemoved ?? [0, 0];
  const [thinkingBefore, tokensBefore] = agent.last?.serverRemoved ?? [0, 0];
  const findings: Finding[] = [];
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

const cacheTier: Detector = ({ recorded, agent, call, askedTtl }) => {
  const { ttl } = recorded;
  const before = agent.last?.ttl ?? askedTtl;
  if (!call || !ttl || ttl === before || !isStep(recorded)) return [];
  return [
    {
      kind: "cache-tier",
      detail: ttl === askedTtl ? `${before} to ${ttl}` : `asked for ${askedTtl}, billed as ${ttl}`,
    },
  ];
};

const modelServed: Detector = ({ recorded: { model, served } }) => {
  const plain = (id: string): string => canonicalModelId(id).replace(/-0$/, "");
  // An inference profile's ARN names no model, and other providers answer an alias with its full name.
  if (!served || model === "" || plain(model).startsWith("arn:")) return [];
  const asked = plain(model);
  const answered = plain(served);
  if (
    asked === answered ||
    (!answered.startsWith("claude-") && answered.replace(/-[\d-]{4,}$/, "") === asked)
  )
    return [];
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
  const wide =
    (model.windowTokens ?? 0) > SMALL_WINDOW || agent.last?.wide === true || recorded.wide === true;
  const same = agent.last?.model === recorded.model && isStep(recorded) && recorded.step !== undefined;
  let detail;
  if (wide && limit <= SMALL_WINDOW) detail = `refused above ${shortCount(limit)}`;
  else if (/\b(?:1M|long)[ -]context\b/i.test(error)) detail = "the API refused a long-context request";
  else if (same && agent.last?.wide && !recorded.wide) detail = "the client stopped asking for it";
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
