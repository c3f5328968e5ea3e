// Turns a transcript's billed responses into charges, following each conversation to see its misses.
import {
  chargeKey,
  chargesOf,
  REFRESH_AGENT,
  type Billed,
  type Charge,
} from "../../../core/billing/charge.ts";
import { asArray, asObject, asString, type JsonObject } from "../../../base/json.ts";
import {
  causeOf,
  rewrittenSince,
  rewrittenTokens,
  type Miss,
  type Setting,
} from "../../../core/billing/misses.ts";
import { modelTable } from "../../../core/billing/models.ts";
import {
  cachedTokens,
  fuller,
  readExtras,
  readUsage,
  windowTokens,
  writtenTtl,
  type BilledUsage,
  type Extras,
} from "../../../core/billing/usage.ts";
import { isGenericId, replyOf, startsAnotherReply, type SeenReply } from "../../../core/billing/reply-ids.ts";
import { isRefresh } from "../model-calls.ts";
import { requestStart, timeOf, type Inspector } from "./evidence.ts";

/** An agent's latest request. It is plain data, kept so that reading can go on from there. */
export interface LastRequest {
  readonly key: number;
  /** Where the response's first row is. */
  readonly offset: number;
  readonly at: number;
  readonly setting: Setting;
  readonly cachedTokens: number;
  readonly windowTokens: number;
  readonly hadHour: boolean;
  readonly miss: Miss | undefined;
  /** Whether it has thought since its last miss. */
  thought: boolean;
}

interface Seen extends BilledUsage, Billed {
  finished: boolean;
}

/** Where a response stands in its file. */
interface ResponsePlace {
  readonly offset: number;
  /** Undefined where the agent cannot be told from others in the file. */
  readonly agentKey: string | undefined;
  readonly agent: string;
  readonly secondHand: boolean;
}

/** The latest reply, and the ids that have turned out to name several. */
export interface ReplyIds {
  last?: SeenReply | undefined;
  readonly reused: string[];
}

export const MAIN = "main";
const builtIn = modelTable();

export class BilledResponses {
  readonly latest: Map<string, LastRequest>;
  readonly ids: ReplyIds;
  /** The keys that reused ids would have had. */
  readonly replaced = new Set<number>();
  readonly #seen = new Map<number, Seen>();
  readonly #inspector: Inspector;
  readonly #agentType: string;
  #inherited = false;
  #sideModel = "";

  constructor(
    inspector: Inspector,
    agentType: string,
    earlier: readonly (readonly [string, LastRequest])[],
    inherited: boolean,
    ids: ReplyIds,
  ) {
    this.ids = { last: ids.last, reused: [...ids.reused] };
    this.#inspector = inspector;
    this.#agentType = agentType;
    this.latest = new Map(earlier);
    this.#inherited = inherited;
  }

  /** Whether the file has responses with zeroed usage, as a fork's are. */
  get inherited(): boolean {
    return this.#inherited;
  }

  see(record: JsonObject, offset: number, subagentFile: boolean): void {
    if (record.type === "assistant") {
      const inline = record.isSidechain === true && !subagentFile;
      const agent = inline || subagentFile ? this.#agentType : MAIN;
      this.#respond(record, {
        offset,
        agentKey: inline ? asString(record.agentId) : MAIN,
        agent,
        secondHand: false,
      });
    } else if (record.type === "progress") {
      const inner = asObject(asObject(record.data)?.message);
      if (inner?.type === "assistant")
        this.#respond(inner, { offset, agentKey: undefined, agent: "subagent", secondHand: true });
    } else if (asObject(record.attachment)?.type === "model_call") {
      this.#sideCall(record, offset);
    }
  }

  /** The client logs its summariser's and its plugins' calls as a request and, some rows later, its answer. */
  #sideCall(record: JsonObject, offset: number): void {
    const call = asObject(record.attachment) ?? {};
    const { sent, came, source } = call;
    this.#sideModel = asString(asObject(sent)?.model) ?? this.#sideModel;
    const { usage, requestId, stop_reason } = asObject(came) ?? {};
    const message = { id: requestId ?? record.uuid, model: this.#sideModel, usage, stop_reason };
    const agent = source === "compact" ? "compaction" : isRefresh(call) ? REFRESH_AGENT : "side call";
    if (usage)
      this.#respond(
        { message, timestamp: record.timestamp },
        { offset, agentKey: undefined, agent, secondHand: false },
      );
  }

  #idOf(given: string, record: JsonObject, usage: BilledUsage, finished: boolean): string {
    const { ids } = this;
    const known = ids.reused.includes(given) || isGenericId(given);
    if (known) this.replaced.add(chargeKey(given));
    // Parsing a time for every row would slow the scan.
    const row = { given, at: known ? timeOf(record) : 0, usage, finished };
    if (!known && startsAnotherReply(ids.last, row)) ids.reused.push(given);
    return (ids.last = replyOf(ids.last, row, known)).id;
  }

  #respond(record: JsonObject, place: ResponsePlace): void {
    const message = asObject(record.message);
    const model = asString(message?.model) ?? "";
    if (!message || model === "<synthetic>") return;
    const usage = readUsage(message.usage);
    this.#inherited ||= !usage;
    if (!usage) return;
    const given =
      asString(message.id) ??
      asString(record.requestId) ??
      asString(record.uuid) ??
      `at ${place.offset} ${timeOf(record)}`;
    const finished = typeof message.stop_reason === "string";
    const key = chargeKey(this.#idOf(given, record, usage, finished));
    const earlier = this.#seen.get(key);
    const extras = readExtras(message.usage, model);
    let last = place.agentKey === undefined ? undefined : this.latest.get(place.agentKey);
    if (place.agentKey !== undefined && !earlier && last?.key !== key) {
      last = this.#advance(last, record, { key, usage, extras, offset: place.offset });
      this.latest.set(place.agentKey, last);
    }
    if (last) last.thought ||= asObject(asArray(message.content)[0])?.type === "thinking";
    const current = last?.key === key ? last : undefined;
    const seen: Seen = {
      passes: usage.passes,
      thinkingTokens: undefined,
      extras,
      at: earlier?.at ?? current?.at ?? timeOf(record),
      model,
      agent: place.agent,
      finished: false,
      secondHand: place.secondHand,
      miss: earlier?.miss ?? current?.miss,
      effort: asString(record.effort),
      // `claude -p` is `sdk-cli`, and the Agent SDK is `sdk-ts` or `sdk-py`.
      headless: asString(record.entrypoint)?.startsWith("sdk-"),
    };
    const kept = fuller(earlier, seen) ?? seen;
    kept.finished = finished || earlier?.finished === true;
    this.#seen.set(key, kept);
  }

  #advance(
    previous: LastRequest | undefined,
    record: JsonObject,
    call: { key: number; usage: BilledUsage; extras: Extras; offset: number },
  ): LastRequest {
    const setting: Setting = {
      model: builtIn(asString(asObject(record.message)?.model) ?? "").id,
      ttl: writtenTtl(call.usage) ?? previous?.setting.ttl ?? "5m",
      client: asString(record.version) ?? "",
      effort: asString(record.effort) ?? "",
      fast: call.extras.terms.fast,
    };
    const rewrote = previous
      ? rewrittenTokens(previous.cachedTokens, call.usage.passes[0]!) > 0
      : this.#inherited;
    const miss = rewrote ? this.#explain(previous, record, setting, call) : undefined;
    return {
      key: call.key,
      offset: call.offset,
      at: timeOf(record),
      setting,
      cachedTokens: cachedTokens(call.usage.passes.at(-1)!),
      windowTokens: windowTokens(call.usage),
      hadHour: previous?.hadHour === true || setting.ttl === "1h",
      miss,
      thought: !miss && previous?.thought === true,
    };
  }

  #explain(
    previous: LastRequest | undefined,
    record: JsonObject,
    after: Setting,
    call: { usage: BilledUsage; offset: number },
  ): Miss | undefined {
    const sidechain = record.isSidechain === true;
    const { events, prompted, rewoundTo, forkTokens, respondedAt, lastRow } = this.#inspector.between(
      previous?.offset ?? 0,
      call.offset,
      sidechain,
    );
    const cached = Math.min(rewoundTo ?? Infinity, previous?.cachedTokens ?? forkTokens ?? 0);
    const tokens = rewrittenTokens(cached, call.usage.passes[0]!);
    if (tokens === 0) return undefined;
    if (prompted && previous?.thought && !builtIn(after.model).keepsThinking) {
      events.set("thinking-dropped", "this model drops it at each new prompt");
    }
    const requestedAt = previous
      ? this.#inspector.startOf(previous.offset, previous.at, sidechain)
      : respondedAt;
    const startedAt = requestStart(lastRow, timeOf(record));
    const agentId = sidechain ? asString(record.agentId) : undefined;
    const refresh = this.#inspector
      .refreshes()
      .findLast((each) => each.agentId === agentId && each.at <= startedAt);
    const gapMs = Math.max(0, startedAt - rewrittenSince(requestedAt, refresh, call.usage.passes[0]!)) || 0;
    const apiReason = asString(
      asObject(asObject(asObject(record.message)?.diagnostics)?.cache_miss_reason)?.type,
    );
    const evidence = {
      before: previous?.setting ?? after,
      after,
      gapMs,
      // Where lagan refreshes the cache, the 5m one is its choice and no downgrade.
      hadHour: previous?.hadHour === true && !refresh,
      apiReason,
      events,
    };
    return { ...causeOf(evidence), tokens, gapMs };
  }

  charges(): Charge[] {
    const charges: Charge[] = [];
    for (const [key, seen] of this.#seen) for (const charge of chargesOf(key, seen)) charges.push(charge);
    return charges;
  }
}
