// The price and model table. Ids match exactly: a prefix match would price Opus 5.6 as Opus 5.
import { DAY_MS, HOUR_MS } from "../../base/time.ts";
import { ALSO_LISTED_AS, LISTED } from "./listed-prices.ts";
import { canonicalModelId } from "./model-ids.ts";
import { CORRECTIONS, PRICED_AS, type Listing, type PriceRow } from "./price-corrections.ts";

/** The day on which the table was last checked against the provider's price list. */
export const PRICES_DATE = "2026-12-25";

/** US dollars per million tokens. */
export interface Prices {
  readonly input: number;
  readonly output: number;
  readonly write5m: number;
  readonly write1h: number;
  readonly read: number;
}

/** Models from Opus 4.7 on split the same text into about 30% more tokens. */
export type Tokenizer = "current" | "legacy";

/**
 * What an edit of the history does to the reasoning after it.
 * - `bound`: it is signed together with all that precedes it, so the provider refuses it, and it has to go.
 * - `unbound`: it is still accepted, and so is its response without it.
 * - `paired`: it has to stay, since the provider refuses a call without its reasoning. It goes only with its response.
 *
 * The rule is a model's and not its provider's, since Claude's models differ in it.
 */
export type ReasoningRule = "bound" | "unbound" | "paired";

export interface Model {
  readonly id: string;
  /** Undefined for an unpriced model. */
  readonly prices: Prices | undefined;
  /** Prices for a whole request whose prompt is longer than `aboveTokens`. */
  readonly longContext:
    | { readonly aboveTokens: number; readonly prices: Prices; readonly until?: number }
    | undefined;
  /** Prices that have ended, oldest first. */
  readonly earlier?: readonly (PriceTiers & { readonly until: number })[] | undefined;
  /** What fast mode multiplies the prices by; undefined where it is not offered. */
  readonly fastFactor: number | undefined;
  /** What inference pinned to a region multiplies them by. */
  readonly regionalFactor: number;
  readonly windowTokens: number | undefined;
  readonly tokenizer: Tokenizer;
  /** This model's tokens per token of the estimator. */
  readonly tokenScale: number;
  /** Whether thinking from earlier turns stays in the window, or only the current turn's. */
  readonly keepsThinking: boolean;
  readonly reasoning: ReasoningRule;
  /** Whether Claude Code sends a switch of effort as a message, which keeps the cache. */
  readonly switchesEffort: boolean;
  /** Set where the provider caches every prefix by itself: the longest that it may keep an entry. */
  readonly automaticCacheMs: number | undefined;
  /** The hours, in UTC, in which the prices are doubled from Monday to Friday. */
  readonly peakHours: readonly number[] | undefined;
}

export type PriceTiers = Pick<Model, "prices" | "longContext">;

export type ModelOverride = Partial<Omit<Model, "id" | "prices">> & { readonly prices?: Prices };

/** Finds a model by any of its spellings. An unknown id gives an unpriced model. */
export type ModelTable = (id: string) => Model;

function usd(...[input, output, write5m, write1h, read]: PriceRow): Prices {
  return { input, output, write5m, write1h, read };
}

/** The window of older models, and of current ones when the larger is withheld. */
export const SMALL_WINDOW = 200_000;

const LARGE_WINDOW = 1_000_000;

/** The window that Claude Code gives a model, where that depends on whether its name was given with `[1m]`. */
export function askedWindow(id: string, askedForLarge: boolean): number | undefined {
  if (!/^claude-(?:opus-4-6|sonnet-4(?:-[056])?)$/.test(id)) return undefined;
  return askedForLarge ? LARGE_WINDOW : SMALL_WINDOW;
}

const CURRENT = { windowTokens: LARGE_WINDOW } as const;
const LEGACY = {
  windowTokens: SMALL_WINDOW,
  tokenizer: "legacy",
  tokenScale: 0.78,
  keepsThinking: false,
} as const;
/** Models before the 4.5 generation cost the same in every region. */
const OLD = { ...LEGACY, regionalFactor: 1 } as const;

/** What is known of Claude's models apart from their prices. */
const CLAUDE: readonly (readonly [names: string, facts: ModelOverride])[] = [
  ["fable-5-2 fable-5-1 fable-5 mythos-5-2 mythos-5-1 mythos-5", CURRENT],
  ["opus-5-6 opus-5-5 opus-5 opus-4-8 opus-4-7 sonnet-5-6 sonnet-5-5 sonnet-5 haiku-5-5", CURRENT],
  // Billed growth shows no fewer tokens for this model than for the current ones.
  ["opus-4-6", { ...CURRENT, tokenizer: "legacy" }],
  ["sonnet-4-6", { ...CURRENT, tokenizer: "legacy", tokenScale: 0.78 }],
  ["opus-4-5", { ...LEGACY, keepsThinking: true }],
  ["sonnet-4-5 haiku-4-5", LEGACY],
  ["opus-4-1 opus-4 opus-4-0 sonnet-4 sonnet-4-0", OLD],
  ["3-7-sonnet 3-5-sonnet 3-5-haiku 3-opus 3-sonnet 3-haiku", OLD],
];

/** Other makers' tokenizers are not calibrated here; billed growth corrects the estimates. */
const AUTOMATIC = { tokenizer: "legacy", tokenScale: 0.7 } as const;
/** A cut is free only when the entry is surely gone, and both providers can keep one for a day. */
export const LIKE_OPENAI = { automaticCacheMs: DAY_MS, reasoning: "paired" } as const;
const OPENAI = { ...AUTOMATIC, ...LIKE_OPENAI } as const;
const PEAK_PRICES_BEGAN = Date.UTC(2026, 7, 17);

function knownFacts(id: string): ModelOverride | undefined {
  if (/^deepseek-(?:flash|v[4-9])/.test(id)) return { ...OPENAI, peakHours: [1, 2, 3, 6, 7, 8, 9] };
  if (/^(?:deepseek-|gpt-|codex-|o[134](?:-|$))/.test(id)) return OPENAI;
  return CLAUDE.find(([names]) => names.split(" ").some((name) => `claude-${name}` === id))?.[1];
}

function listedPrices(id: string): ModelOverride {
  const own = <T>(table: Readonly<Record<string, T>>, key: string): T | undefined =>
    Object.hasOwn(table, key) ? table[key] : undefined;
  const spelled = id.toLowerCase();
  // A gateway puts the maker before the name, as in "moonshotai/Kimi-K3".
  const bare = own(LISTED, spelled) ? spelled : spelled.slice(spelled.lastIndexOf("/") + 1);
  const name = own(PRICED_AS, bare) ?? own(ALSO_LISTED_AS, bare) ?? bare;
  const { periods = [], fastFactor }: Partial<Listing> = { ...own(LISTED, name), ...own(CORRECTIONS, name) };
  const all = periods.map(({ until, prices, long }) => ({
    until: until === undefined ? Infinity : Date.parse(until),
    prices: usd(...prices),
    longContext: long && { aboveTokens: long[0], prices: usd(...long[1]) },
  }));
  const latest = all.pop();
  if (!latest) return {};
  const { prices, longContext } = latest;
  return { prices, longContext, fastFactor, ...(all.length > 0 && { earlier: all }) };
}

/** The models whose `reasoning` is `unbound`: Claude 3, Claude 4, and those of Claude 5 with no minor version. */
const UNBOUND = /^claude-(?:3-|[a-z]+-4(?:-|$)|[a-z]+-5$)/;

const SWITCHES_EFFORT = /^claude-(?:(?:opus|sonnet)-5-[56]|haiku-5-5|fable-5-[12])$/;

/** The built-in table, with the user's `overrides` on top. Their keys are models' ids, in any spelling. */
export function modelTable(overrides: Readonly<Record<string, ModelOverride>> = {}): ModelTable {
  const facts = new Map<string, ModelOverride>();
  for (const [spelling, override] of Object.entries(overrides)) {
    const id = canonicalModelId(spelling);
    // A user's flat prices replace the built-in tiers too.
    facts.set(id, {
      ...facts.get(id),
      ...(override.prices && { longContext: undefined, peakHours: undefined, earlier: undefined }),
      ...override,
    });
  }
  const found = new Map<string, Model>();
  return (spelling) => {
    let model = found.get(spelling);
    if (!model) {
      const id = canonicalModelId(spelling);
      model = {
        id,
        prices: undefined,
        longContext: undefined,
        fastFactor: undefined,
        regionalFactor: 1.1,
        windowTokens: undefined,
        tokenizer: "current",
        tokenScale: 1,
        keepsThinking: true,
        reasoning: UNBOUND.test(id) ? "unbound" : "bound",
        switchesEffort: SWITCHES_EFFORT.test(id),
        automaticCacheMs: undefined,
        peakHours: undefined,
        ...knownFacts(id),
        ...listedPrices(id),
        ...facts.get(id),
      };
      found.set(spelling, model);
    }
    return model;
  };
}

/** The list prices for a request with a prompt of this size, made at `at` or else today. Undefined if unpriced. */
export function findListPrices(model: Model, promptTokens: number, at = Infinity): Prices | undefined {
  const period = model.earlier?.find(({ until }) => at < until) ?? model;
  const tier = period.longContext;
  const applies = tier && promptTokens > tier.aboveTokens && (tier.until === undefined || at < tier.until);
  const prices = applies ? tier.prices : period.prices;
  return prices && model.peakHours && isPeak(model.peakHours, at) ? scaled(prices, 2) : prices;
}

function isPeak(hours: readonly number[], at: number): boolean {
  const weekend = [0, 6].includes(new Date(at).getUTCDay());
  return at >= PEAK_PRICES_BEGAN && !weekend && hours.includes(Math.floor(at / HOUR_MS) % 24);
}

/** Every price, multiplied by `factor`. */
export function scaled({ input, output, write5m, write1h, read }: Prices, factor: number): Prices {
  return usd(input * factor, output * factor, write5m * factor, write1h * factor, read * factor);
}
