// The client writes a row for each block of a response, all with the response's id and its usage so far. This gives
// those rows one shared object. Some gateways give every response the same id, and then the usage tells them apart.
import { asObject, asString, type JsonObject } from "../../../base/json.ts";
import {
  distinctId,
  isGenericId,
  identifyReply,
  startsAnotherReply,
  type SeenReply,
} from "../../../core/billing/reply-ids.ts";
import {
  pickFullerBill,
  readTerms,
  readUsage,
  type BilledUsage,
  type ServiceTerms,
} from "../../../core/billing/usage.ts";

export interface RowResponse {
  /** Differs from the message's own id where a gateway reuses that. */
  id: string;
  readonly model: string;
  readonly terms: ServiceTerms;
  usage: BilledUsage | undefined;
}

export class Responses {
  readonly #reused = new Set<string>();
  #latest: { response: RowResponse; given: string; at: number; seen: SeenReply | undefined } | undefined;

  /**
   * The response that an assistant's record is part of, or undefined for a notice that the client made up.
   * `follows` is whether the message before was the assistant's too.
   */
  see(record: JsonObject, at: number, follows: boolean): RowResponse | undefined {
    const message = asObject(record.message);
    const model = asString(message?.model) ?? "";
    if (model === "<synthetic>") return undefined;
    const given = asString(message?.id) ?? asString(record.uuid) ?? "";
    const usage = readUsage(message?.usage);
    const last = this.#latest?.given === given ? this.#latest : undefined;
    const row = usage && { given, at, usage, finished: typeof message?.stop_reason === "string" };
    const another = row !== undefined && startsAnotherReply(last?.seen, row);
    // The id has just turned out to be reused, so the response that first had it needs a distinct one too.
    if (another && last?.seen?.id === given) {
      this.#reused.add(given);
      last.response.id = distinctId(given, last.at, last.seen.tokens);
    }
    const reused = this.#reused.has(given) || isGenericId(given);
    const seen = row && identifyReply(last?.seen, row, reused);
    // Without usage to tell them apart, only rows that touch are one reply.
    if (last && !another && (!reused || follows || (seen && last.seen))) {
      if (seen && !last.seen) {
        last.response.id = seen.id;
        last.at = at;
      }
      last.seen = seen ?? last.seen;
      last.response.usage = pickFullerBill(last.response.usage, usage);
      return last.response;
    }
    const previous = this.#latest?.response.model;
    const response = {
      id: seen?.id ?? (reused ? distinctId(given, at, 0) : given),
      // Sharing one string saves memory.
      model: model === previous ? previous : model,
      terms: readTerms(asObject(message?.usage), model),
      usage,
    };
    this.#latest = { response, given, at, seen };
    return response;
  }
}
