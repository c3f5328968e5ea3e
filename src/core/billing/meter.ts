// A meter is what the user really pays in: the price list, or a quota that weighs each kind of token otherwise.
import { LaganError } from "../../base/errors.ts";
import type { Model, Prices, PriceTiers } from "./models.ts";

/** Each weight multiplies a list price. Plain input goes with `write`. */
export interface Meter {
  readonly name: "api" | "subscription" | "learned" | "custom";
  readonly read: number;
  readonly write: number;
  readonly output: number;
  /** If set, a read weighs this share of an input token on every model, in place of `read`. */
  readonly readOfInput?: number | undefined;
  /** The share of what a 1h write costs above a 5m one that counts. Unless it has been learned, all of it does. */
  readonly hourSurcharge?: number | undefined;
}

export const API_METER: Meter = { name: "api", read: 1, write: 1, output: 1 };
/**
 * For a quota whose weights are not known. The best public measurement puts a read at a hundredth of an
 * input token. `read` is what that comes to on today's Opus and Sonnet.
 * Other users have measured a read at anything from nothing to its list price.
 */
export const SUBSCRIPTION_METER: Meter = {
  name: "subscription",
  read: 0.2,
  write: 1,
  output: 1,
  readOfInput: 0.01,
};

/** Reads `api`, `subscription`, or weights such as `read=1/7` or `read=0.2,output=2`. Throws for anything else. */
export function parseMeter(typed: string): Meter {
  const text = typed.trim().toLowerCase();
  const named = [API_METER, SUBSCRIPTION_METER].find(({ name }) => name === text);
  if (named) return named;
  const meter = { ...API_METER, name: "custom" as const };
  for (const part of text.split(",")) {
    const [, kind, above, below = "1"] =
      /^\s*(read|write|output)\s*=\s*([\d.]+)(?:\/([\d.]+))?\s*$/.exec(part) ?? [];
    const weight = Number(above) / Number(below);
    if (!Number.isFinite(weight))
      throw new LaganError("It must be api, subscription, or weights such as read=1/7,output=2.", "usage");
    meter[kind as "read" | "write" | "output"] = weight;
  }
  return meter;
}

/** List prices in a meter's terms. */
export function weighted(prices: Prices, meter: Meter): Prices {
  const { read, write, output, readOfInput, hourSurcharge = 1 } = meter;
  return {
    input: prices.input * write,
    write5m: prices.write5m * write,
    write1h: (prices.write1h - (prices.write1h - prices.write5m) * (1 - hourSurcharge)) * write,
    read: readOfInput === undefined ? prices.read * read : prices.input * write * readOfInput,
    output: prices.output * output,
  };
}

/** The model with its prices in the meter's terms, which is how the cost model takes a meter. */
export function metered(model: Model, meter: Meter = API_METER): Model {
  if (meter.name === "api") return model;
  const weigh = ({ prices, longContext }: PriceTiers): PriceTiers => ({
    prices: prices && weighted(prices, meter),
    longContext: longContext && { ...longContext, prices: weighted(longContext.prices, meter) },
  });
  return { ...model, ...weigh(model), earlier: model.earlier?.map((each) => ({ ...each, ...weigh(each) })) };
}

/** Words that finish "counted in ...". */
export function describeMeter({ name, read, write, output, readOfInput, hourSurcharge }: Meter): string {
  if (name === "api") return "list prices";
  const shown = (weight: number): string => String(Number(weight.toPrecision(2)));
  if (readOfInput !== undefined)
    return `the ${name} meter (list prices, with a read at ${shown(readOfInput)} of an input token)`;
  const hour =
    hourSurcharge === undefined ? "" : `, with the 1h cache's surcharge times ${shown(hourSurcharge)}`;
  return `the ${name} meter (list prices times ${shown(read)} for reads, ${shown(write)} for writes and ${shown(output)} for output${hour})`;
}
