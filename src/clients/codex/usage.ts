// What a rollout records of each request's bill and of the quota.
import { asCount, asString, parseJson } from "../../base/json.ts";
import { rememberLast } from "../../base/remember.ts";
import { isSameWindow } from "../../core/billing/quota.ts";
import { fromCodex, type QuotaAnswer } from "../../core/billing/quota-sources.ts";
import { REPEAT_MS, type Reading } from "../../core/billing/readings.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { asNative, type Native, type ApiRequest } from "../translated/session.ts";
import { asJsonText } from "./abridged.ts";

/**
 * All that is known of a request before its bill is read. `id` names its place in the file, in case the bill has
 * none.
 */
export type RequestFacts = Omit<ApiRequest, "usage">;

const isSameQuota = (last: QuotaAnswer, said: QuotaAnswer): boolean =>
  last.windows.length === said.windows.length &&
  last.extraUsage === said.extraUsage &&
  last.windows.every(
    (use, i) => isSameWindow(use, said.windows[i]!) && use.usedPercent === said.windows[i]!.usedPercent,
  );

export class RolloutBills {
  readonly requests: ApiRequest[] = [];
  /** Each response's id, alone and with its usage. */
  readonly #seen = new Set<string>();
  /** The JSON of the session's total usage, as the last event gave it. */
  #total = "";
  /** The quota in each event, which only `readings` looks into. */
  readonly #quotas: { limits: unknown; facts: RequestFacts; isNewRequest: boolean }[] = [];
  /** A newer client writes a record for each request, and then the same figures in an event. Only the record counts. */
  #hasRecords = false;

  /** Undefined if nothing was billed, or if this repeats an earlier record. */
  #add(raw: Native, facts: RequestFacts, responseId?: string): ApiRequest | undefined {
    const read = asCount(raw.cached_input_tokens);
    const write5m = asCount(raw.cache_write_input_tokens);
    // Codex's count of the input includes what was read from the cache and written to it.
    const input = Math.max(0, asCount(raw.input_tokens) - read - write5m);
    const usage = { input, output: asCount(raw.output_tokens), write5m, write1h: 0, read };
    if (promptTokens(usage) + usage.output === 0) return undefined;
    let { id } = facts;
    if (responseId) {
      // A gateway can give every response the same id, so only the same id with the same usage is a repeat.
      const key = `${responseId} ${JSON.stringify(usage)}`;
      if (this.#seen.has(key)) return undefined;
      if (!this.#seen.has(responseId)) id = responseId;
      this.#seen.add(key).add(responseId);
    }
    const thinkingTokens = asCount(raw.reasoning_output_tokens) || undefined;
    const request = Object.assign(facts, { id, usage, thinkingTokens });
    this.requests.push(request);
    return request;
  }

  /** Takes a `token_usage_record`, and returns its request if that is new. */
  record({ usage, response_id, model }: Native, facts: RequestFacts): ApiRequest | undefined {
    this.#hasRecords = true;
    return this.#add(
      asNative(usage),
      { ...facts, model: asString(model) ?? facts.model },
      asString(response_id),
    );
  }

  /**
   * Takes a `token_count` event, and returns its request if that is new and this session's own. Events repeat, and
   * their totals can jump or fall. So a changed total only shows that there was a request, and the bill is the last
   * usage.
   */
  event({ info, rate_limits }: Native, facts: RequestFacts, isOwn: boolean): ApiRequest | undefined {
    const { total_token_usage: total, last_token_usage: last } = asNative(info);
    const before = this.#total;
    if (total) this.#total = asJsonText(total);
    if (!isOwn) return undefined;
    const isNewRequest = this.#total !== before;
    this.#quotas.push({ limits: rate_limits, facts, isNewRequest });
    return isNewRequest && !this.#hasRecords ? this.#add(asNative(last), facts) : undefined;
  }

  /** Drops the requests so far, which were another file's. The total stays, since the next event may repeat it. */
  forgetRequests(): void {
    this.requests.length = 0;
    this.#quotas.length = 0;
  }

  /** An event with no new request repeats the last figures. The provider gives them as a request begins. */
  readings(): Reading[] {
    const readings: Reading[] = [];
    const lastSaid = rememberLast<QuotaAnswer>();
    for (const { limits, facts, isNewRequest } of this.#quotas) {
      const { model, startedAt, endedAt: at } = facts;
      const json = asJsonText(limits);
      const said = lastSaid(`${model} ${json}`, () => fromCodex(parseJson(json), model));
      if (said.windows.length === 0) continue;
      const last = readings.findLast(({ windows }) => windows[0]!.name === said.windows[0]!.name);
      if (last && isSameQuota(last, said) && !(isNewRequest && at - last.at > REPEAT_MS)) continue;
      readings.push({ at, askedAt: startedAt, source: "transcript", client: "codex", ...said });
    }
    return readings;
  }
}
