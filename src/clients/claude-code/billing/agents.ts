// Turns a transcript's records into charges: one for each model that a request was billed for.
//
// The client writes a row for each block of a response, each with the usage so far, so rows are grouped by the
// response's id and the fullest usage is kept. Three kinds of record carry a bill:
//
//   assistant    a response, of the main conversation or of a subagent
//   progress     an old client's note in the parent's file, which repeats a subagent's response ("second hand")
//   model_call   a call outside the conversation: the summariser's, or a plugin's, such as lagan's refresh
//
// To see cache misses, it remembers each agent's latest request. The next one should read all that this left in the
// cache. If it writes some of that again, it is a miss, and evidence.ts reads the records in between for the cause.
import { asArray, asObject, asString, valueAt, type JsonObject } from "../../../base/json.ts";
import {
  chargeKey,
  splitIntoCharges,
  REFRESH_AGENT,
  type BilledCall,
  type Charge,
} from "../../../core/billing/charge.ts";
import {
  diagnoseMiss,
  rewrittenSince,
  rewrittenTokens,
  type Miss,
  type CacheSettings,
} from "../../../core/billing/misses.ts";
import { modelTable } from "../../../core/billing/models.ts";
import {
  isGenericId,
  identifyReply,
  startsAnotherReply,
  type SeenReply,
} from "../../../core/billing/reply-ids.ts";
import {
  cachedTokens,
  pickFullerBill,
  readExtras,
  readUsage,
  windowTokens,
  writtenTtl,
  type BilledUsage,
} from "../../../core/billing/usage.ts";
import { isRefresh } from "../model-calls.ts";
import { recordTime } from "../transcript/records.ts";
import { requestStart, type Inspector } from "./evidence.ts";

/** An agent's latest request. */
export interface LastRequest {
  /** The `chargeKey` of its response's id. */
  readonly key: number;
  /** Where in the file the response's first row is. */
  readonly offset: number;
  readonly at: number;
  readonly setting: CacheSettings;
  readonly cachedTokens: number;
  readonly windowTokens: number;
  /** Whether this or an earlier request of the agent wrote to the 1h cache. */
  readonly hadHour: boolean;
  readonly miss: Miss | undefined;
  /** Whether the model has thought since the agent's last miss. */
  thought: boolean;
}

/** What is needed to go on when the file has grown. The index stores it as JSON, under these names. */
export interface ResponseState {
  /** By agent: its id, or `MAIN` for the one whose file this is. */
  readonly threads: readonly (readonly [string, LastRequest])[];
  /** Whether the file has responses with zeroed usage, as a fork does. Its first request can then be a miss. */
  readonly inherited: boolean;
  /** The latest reply, and the ids that a gateway has turned out to give to several. */
  readonly ids: { last?: SeenReply | undefined; readonly reused: string[] };
}

interface BilledResponse extends BilledUsage, BilledCall {
  finished: boolean;
}

export const MAIN = "main";
const builtIn = modelTable();

/** Is shown one file's records, in order. */
export class BilledResponses {
  readonly latest: Map<string, LastRequest>;
  readonly ids: ResponseState["ids"];
  inherited: boolean;
  /** The keys that reused ids would have had. What an earlier scan stored under those is replaced. */
  readonly replaced = new Set<number>();
  readonly #byKey = new Map<number, BilledResponse>();
  readonly #inspector: Inspector;
  readonly #agentType: string | undefined;
  #sideModel = "";

  /** `agentType` is given for a subagent's own file, and is what reports call that agent. */
  constructor(
    inspector: Inspector,
    agentType: string | undefined,
    { threads, inherited, ids }: ResponseState,
  ) {
    this.#inspector = inspector;
    this.#agentType = agentType;
    this.latest = new Map(threads);
    this.inherited = inherited;
    this.ids = { last: ids.last, reused: [...ids.reused] };
  }

  see(record: JsonObject, offset: number): void {
    const attachment = asObject(record.attachment);
    if (record.type === "assistant") {
      // Old clients wrote subagents' responses into the session's own file.
      const isInline = record.isSidechain === true && this.#agentType === undefined;
      if (isInline) this.#bill(record, offset, "subagent", asString(record.agentId));
      else this.#bill(record, offset, this.#agentType ?? MAIN, MAIN);
    } else if (record.type === "progress") {
      const inner = asObject(asObject(record.data)?.message);
      if (inner?.type === "assistant") this.#bill(inner, offset, "subagent", undefined, true);
    } else if (attachment?.type === "model_call") {
      // One row has the request, with its model, and a later one has the answer.
      this.#sideModel = asString(asObject(attachment.sent)?.model) ?? this.#sideModel;
      const { usage, requestId, stop_reason } = asObject(attachment.came) ?? {};
      const message = { id: requestId ?? record.uuid, model: this.#sideModel, usage, stop_reason };
      const plugin = isRefresh(attachment) ? REFRESH_AGENT : "side call";
      const agent = attachment.source === "compact" ? "compaction" : plugin;
      if (usage) this.#bill({ message, timestamp: record.timestamp }, offset, agent);
    }
  }

  /** The id that a response goes by: the one that it was `given`, unless a gateway gives that to others too. */
  #identify(given: string, record: JsonObject, usage: BilledUsage, finished: boolean): string {
    const { ids } = this;
    const isReused = ids.reused.includes(given) || isGenericId(given);
    if (isReused) this.replaced.add(chargeKey(given));
    // Parsing a time for every row would slow the scan.
    const row = { given, at: isReused ? recordTime(record) : 0, usage, finished };
    if (!isReused && startsAnotherReply(ids.last, row)) ids.reused.push(given);
    ids.last = identifyReply(ids.last, row, isReused);
    return ids.last.id;
  }

  /** Takes in one row of a response. Misses are looked for only with a `thread`, the agent's key in `latest`. */
  #bill(record: JsonObject, offset: number, agent: string, thread?: string, secondHand = false): void {
    const message = asObject(record.message);
    const model = asString(message?.model) ?? "";
    if (!message || model === "<synthetic>") return;
    const usage = readUsage(message.usage);
    this.inherited ||= !usage;
    if (!usage) return;
    const given =
      asString(message.id) ??
      asString(record.requestId) ??
      asString(record.uuid) ??
      `at ${offset} ${recordTime(record)}`;
    const finished = typeof message.stop_reason === "string";
    const key = chargeKey(this.#identify(given, record, usage, finished));
    const earlier = this.#byKey.get(key);
    const extras = readExtras(message.usage, model);
    let last = thread === undefined ? undefined : this.latest.get(thread);
    const isNewRequest = !earlier && last?.key !== key;
    if (thread !== undefined && isNewRequest) {
      const setting: CacheSettings = {
        model: builtIn(model).id,
        ttl: writtenTtl(usage) ?? last?.setting.ttl ?? "5m",
        client: asString(record.version) ?? "",
        effort: asString(record.effort) ?? "",
        fast: extras.terms.fast,
      };
      const mayHaveMissed = last ? rewrittenTokens(last.cachedTokens, usage.passes[0]!) > 0 : this.inherited;
      const miss = mayHaveMissed ? this.#explainMiss(last, record, offset, setting, usage) : undefined;
      last = {
        key,
        offset,
        at: recordTime(record),
        setting,
        cachedTokens: cachedTokens(usage.passes.at(-1)!),
        windowTokens: windowTokens(usage),
        hadHour: last?.hadHour === true || setting.ttl === "1h",
        miss,
        thought: !miss && last?.thought === true,
      };
      this.latest.set(thread, last);
    }
    if (last) last.thought ||= asObject(asArray(message.content)[0])?.type === "thinking";
    // A response's first row gives its time and its miss. That row can have been read by an earlier scan.
    const request = last?.key === key ? last : undefined;
    const response: BilledResponse = {
      passes: usage.passes,
      thinkingTokens: undefined,
      extras,
      at: earlier?.at ?? request?.at ?? recordTime(record),
      model,
      agent,
      finished: false,
      secondHand,
      miss: earlier?.miss ?? request?.miss,
      effort: asString(record.effort),
      // `claude -p` is `sdk-cli`, and the Agent SDK is `sdk-ts` or `sdk-py`.
      headless: asString(record.entrypoint)?.startsWith("sdk-"),
    };
    const kept = pickFullerBill(earlier, response) ?? response;
    kept.finished = finished || earlier?.finished === true;
    this.#byKey.set(key, kept);
  }

  /** Undefined if it was no miss after all: after a rewind, or in a fork, less was there to be read from the cache. */
  #explainMiss(
    previous: LastRequest | undefined,
    record: JsonObject,
    offset: number,
    after: CacheSettings,
    { passes }: BilledUsage,
  ): Miss | undefined {
    const inspector = this.#inspector;
    const sidechain = record.isSidechain === true;
    const { events, ...clues } = inspector.findClues(previous?.offset ?? 0, offset, sidechain);
    const cached = Math.min(
      clues.rewoundToTokens ?? Infinity,
      previous?.cachedTokens ?? clues.forkTokens ?? 0,
    );
    const tokens = rewrittenTokens(cached, passes[0]!);
    if (tokens === 0) return undefined;
    if (clues.prompted && previous?.thought && !builtIn(after.model).keepsThinking)
      events.set("thinking-dropped", "this model drops it at each new prompt");

    // The cache's lifetime runs from the start of the previous request, or of a refresh since, to the start of this one.
    const previousAt = previous
      ? inspector.findRequestStart(previous.offset, previous.at, sidechain)
      : clues.respondedAt;
    const startedAt = requestStart(clues.lastRow, recordTime(record));
    const agentId = sidechain ? asString(record.agentId) : undefined;
    const refresh = inspector
      .refreshes()
      .findLast((each) => each.agentId === agentId && each.at <= startedAt);
    const gapMs = Math.max(0, startedAt - rewrittenSince(previousAt, refresh, passes[0]!)) || 0;
    const apiReason = asString(valueAt(record, ["message", "diagnostics", "cache_miss_reason", "type"]));
    // Where lagan refreshes the cache, the 5m one is its choice and no downgrade.
    const hadHour = previous?.hadHour === true && !refresh;
    const before = previous?.setting ?? after;
    return { ...diagnoseMiss({ before, after, gapMs, hadHour, apiReason, events }), tokens, gapMs };
  }

  charges(): Charge[] {
    const charges: Charge[] = [];
    for (const [key, response] of this.#byKey)
      for (const charge of splitIntoCharges(key, response)) charges.push(charge);
    return charges;
  }
}
