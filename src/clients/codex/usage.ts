// What a rollout records of each request's bill and of the quota.
import { asCount, asString, parseJson } from "../../base/json.ts";
import { rememberLast } from "../../base/remember.ts";
import { isSameWindow } from "../../core/billing/quota.ts";
import { fromCodex, type Said } from "../../core/billing/quota-sources.ts";
import { REPEAT_MS, type Reading } from "../../core/billing/readings.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { nativeOf, type Native, type Request } from "../translated/session.ts";
import { jsonOf } from "./abridged.ts";

/** Its input count includes what was read and written. */
function billedIn(raw: unknown): Pick<Request, "usage" | "thinkingTokens"> | undefined {
  const {
    input_tokens,
    cached_input_tokens,
    cache_write_input_tokens,
    output_tokens,
    reasoning_output_tokens,
  } = nativeOf(raw);
  const read = asCount(cached_input_tokens);
  const write5m = asCount(cache_write_input_tokens);
  const usage = {
    input: Math.max(0, asCount(input_tokens) - read - write5m),
    output: asCount(output_tokens),
    write5m,
    write1h: 0,
    read,
  };
  return promptTokens(usage) + usage.output > 0
    ? { usage, thinkingTokens: asCount(reasoning_output_tokens) || undefined }
    : undefined;
}

export interface Circumstances extends Pick<
  Request,
  "model" | "startedAt" | "endedAt" | "tier" | "effort" | "headless"
> {
  /** Names the request if its record does not. */
  readonly place: string;
}

const isRepeatOf = (last: Said, said: Said): boolean =>
  last.windows.length === said.windows.length &&
  last.extraUsage === said.extraUsage &&
  last.windows.every(
    (use, i) => isSameWindow(use, said.windows[i]!) && use.usedPercent === said.windows[i]!.usedPercent,
  );

export class Accounts {
  readonly requests: Request[] = [];
  readonly #ids = new Set<string>();
  #total = "";
  /** The limits in each event, which only `readings` looks into. */
  readonly #heard: { limits: unknown; about: Circumstances; isNewRequest: boolean }[] = [];
  /** A newer client writes a record for each request, and then the same figures in an event. */
  #recorded = false;

  #add(
    raw: unknown,
    id: string | undefined,
    { place, model, startedAt, endedAt, tier, effort, headless }: Circumstances,
  ): Request | undefined {
    const billed = billedIn(raw);
    if (!billed) return undefined;
    // A gateway can give every response one id.
    const key = id && `${id} ${JSON.stringify(billed.usage)}`;
    if (key && this.#ids.size === this.#ids.add(key).size) return undefined;
    const isReused = id !== undefined && this.#ids.size === this.#ids.add(id).size;
    const { usage, thinkingTokens } = billed;
    const request = {
      id: !id || isReused ? place : id,
      model,
      startedAt,
      endedAt,
      tier,
      effort,
      headless,
      usage,
      thinkingTokens,
    };
    this.requests.push(request);
    return request;
  }

  /** Those so far were another file's. Its totals are kept, since the next event may repeat them. */
  forgetRequests(): void {
    this.requests.length = 0;
    this.#heard.length = 0;
  }

  record({ usage, response_id, model }: Native, about: Circumstances): Request | undefined {
    this.#recorded = true;
    return this.#add(usage, asString(response_id), { ...about, model: asString(model) ?? about.model });
  }

  /** An event with no new request repeats the last figures. The provider gives them as a request begins. */
  readings(): Reading[] {
    const readings: Reading[] = [];
    const saidIn = rememberLast<Said>();
    for (const { limits, about, isNewRequest } of this.#heard) {
      const { model, startedAt, endedAt: at } = about;
      const json = jsonOf(limits);
      const said = saidIn(`${model} ${json}`, () => fromCodex(parseJson(json), model));
      if (said.windows.length === 0) continue;
      const last = readings.findLast(({ windows }) => windows[0]!.name === said.windows[0]!.name);
      if (last && isRepeatOf(last, said) && !(isNewRequest && at - last.at > REPEAT_MS)) continue;
      readings.push({ at, askedAt: startedAt, source: "transcript", client: "codex", ...said });
    }
    return readings;
  }

  /** Events repeat, and their totals can jump or fall, so only a change in the total is taken from it. */
  event({ info, rate_limits }: Native, about: Circumstances, isOwn: boolean): Request | undefined {
    const { total_token_usage: total, last_token_usage: last } = nativeOf(info);
    const before = this.#total;
    const now = total ? jsonOf(total) : this.#total;
    this.#total = now;
    if (isOwn) this.#heard.push({ limits: rate_limits, about, isNewRequest: now !== before });
    return now !== before && isOwn && !this.#recorded ? this.#add(last, undefined, about) : undefined;
  }
}
