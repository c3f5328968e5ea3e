// The price and model table. Ids match exactly: a prefix match would price Opus 5.6 as Opus 5.
import { DAY_MS, HOUR_MS } from "../../base/time.ts";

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

export interface Model {
  readonly id: string;
  /** Undefined for an unpriced model. */
  readonly prices: Prices | undefined;
  /** Prices for a whole request whose prompt is longer than `aboveTokens`. */
  readonly longContext:
    | { readonly aboveTokens: number; readonly prices: Prices; readonly until?: number }
    | undefined;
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
  /** Whether an edit of the history can make the API refuse the thinking after it. */
  readonly bindsThinking: boolean;
  /** Whether Claude Code sends a switch of effort as a message, which keeps the cache. */
  readonly switchesEffort: boolean;
  /** Set where the provider caches every prefix by itself: after how long an entry is taken to be gone. */
  readonly automaticCacheMs: number | undefined;
  /** The hours, in UTC, in which the prices are doubled. */
  readonly peakHours: readonly number[] | undefined;
}

export type ModelOverride = Partial<Omit<Model, "id" | "prices">> & { readonly prices?: Prices };

/** Finds a model by any of its spellings. An unknown id gives an unpriced model. */
export type ModelTable = (id: string) => Model;

function usd(input: number, output: number, write5m: number, write1h: number, read: number): Prices {
  return { input, output, write5m, write1h, read };
}

/** The window of older models, and of current ones when the larger is withheld. */
export const SMALL_WINDOW = 200_000;

const CURRENT = { windowTokens: 1_000_000 } as const;
const LEGACY = {
  windowTokens: SMALL_WINDOW,
  tokenizer: "legacy",
  tokenScale: 0.78,
  keepsThinking: false,
} as const;
const OPUS = usd(5, 25, 6.25, 10, 0.5);
const SONNET = usd(3, 15, 3.75, 6, 0.3);

const FAST = { fastFactor: 2 } as const;
/** Models before the 4.5 generation cost the same in every region. */
const OLD = { ...LEGACY, regionalFactor: 1 } as const;
const LONG_SONNET = { aboveTokens: 200_000, prices: usd(6, 22.5, 7.5, 12, 0.6) };
const LONG_OPUS = { aboveTokens: 200_000, prices: usd(10, 37.5, 12.5, 20, 1) };
const LONG_PREMIUM_ENDED = Date.UTC(2026, 2, 13);

const BUILT_IN: readonly (readonly [names: readonly string[], facts: ModelOverride])[] = [
  [["fable-5-2", "mythos-5-2"], { ...CURRENT, ...FAST, prices: usd(8, 40, 10, 16, 0.2) }],
  [["fable-5-1", "mythos-5-1"], { ...CURRENT, prices: usd(10, 50, 12.5, 20, 0.25) }],
  [["fable-5", "mythos-5"], { ...CURRENT, prices: usd(10, 50, 12.5, 20, 1) }],
  [["opus-5-6"], { ...CURRENT, prices: usd(4, 20, 5, 8, 0.2) }],
  [["opus-5-5"], { ...CURRENT, ...FAST, prices: usd(4, 20, 5, 8, 0.2) }],
  [["opus-5", "opus-4-8"], { ...CURRENT, ...FAST, prices: OPUS }],
  [["opus-4-7"], { ...CURRENT, fastFactor: 6, prices: OPUS }],
  // Billed growth shows no fewer tokens for this model than for the current ones.
  [
    ["opus-4-6"],
    {
      ...CURRENT,
      tokenizer: "legacy",
      fastFactor: 6,
      prices: OPUS,
      longContext: { ...LONG_OPUS, until: LONG_PREMIUM_ENDED },
    },
  ],
  [["opus-4-5"], { ...LEGACY, keepsThinking: true, prices: OPUS }],
  [["opus-4-1", "opus-4", "opus-4-0"], { ...OLD, prices: usd(15, 75, 18.75, 30, 1.5) }],
  [["sonnet-5-6", "sonnet-5-5"], { ...CURRENT, prices: usd(2, 10, 2.5, 4, 0.1) }],
  [["sonnet-5"], { ...CURRENT, prices: usd(2, 10, 2.5, 4, 0.2) }],
  [
    ["sonnet-4-6"],
    {
      ...CURRENT,
      tokenizer: "legacy",
      tokenScale: 0.78,
      prices: SONNET,
      longContext: { ...LONG_SONNET, until: LONG_PREMIUM_ENDED },
    },
  ],
  [["sonnet-4-5"], { ...LEGACY, prices: SONNET, longContext: LONG_SONNET }],
  [["sonnet-4", "sonnet-4-0"], { ...OLD, prices: SONNET, longContext: LONG_SONNET }],
  [["3-7-sonnet"], { ...OLD, prices: SONNET }],
  [
    ["haiku-5-5"],
    {
      ...CURRENT,
      prices: usd(0.1, 0.5, 0.125, 0.2, 0.01),
      longContext: { aboveTokens: 100_000, prices: usd(0.5, 2.5, 0.625, 1, 0.05) },
    },
  ],
  [["haiku-4-5"], { ...LEGACY, prices: usd(1, 5, 1.25, 2, 0.1) }],
  [["3-5-haiku"], { ...OLD, prices: usd(0.8, 4, 1, 1.6, 0.08) }],
  [["3-haiku"], { ...OLD, prices: usd(0.25, 1.25, 0.3, 0.5, 0.03) }],
];

/** Their tokenizers are not calibrated here; billed growth corrects the estimates. */
const AUTOMATIC = { tokenizer: "legacy", tokenScale: 0.7 } as const;
const OPENAI = { ...AUTOMATIC, automaticCacheMs: HOUR_MS } as const;
const DEEPSEEK = { ...AUTOMATIC, automaticCacheMs: DAY_MS, bindsThinking: false } as const;

/** `write5m` is the price of a write with the default lifetime, and `write1h` with the 12-hour one. */
function openAi(
  input: number,
  read: number,
  output: number,
  generation: "5.4" | "5.5" | "5.6",
): ModelOverride {
  const [short, long] = generation === "5.6" ? [1.25, 2.5] : [1, 1];
  const times = (inputs: number, outputs: number): Prices =>
    usd(input * inputs, output * outputs, input * inputs * short, input * inputs * long, read * inputs);
  const longContext = generation === "5.4" ? undefined : { aboveTokens: 272_000, prices: times(2, 1.5) };
  return { prices: times(1, 1), longContext };
}

const deepSeek = (input: number, read: number, output: number): ModelOverride => ({
  prices: usd(input, output, input, input, read),
  peakHours: [1, 2, 3, 6, 7, 8, 9],
});

const OTHERS: Readonly<Record<string, ModelOverride>> = {
  "gpt-6.2-astra": openAi(8, 0.4, 40, "5.6"),
  "gpt-6-astra": openAi(10, 1, 50, "5.6"),
  "gpt-6.2-sol": openAi(2, 0.1, 10, "5.6"),
  "gpt-6.1-sol": openAi(2, 0.1, 10, "5.6"),
  "gpt-6-sol": openAi(2, 0.2, 10, "5.6"),
  "gpt-6-luna": openAi(0.1, 0.01, 0.5, "5.6"),
  "gpt-5.6-sol": openAi(4, 0.4, 20, "5.6"),
  "gpt-5.6-terra": openAi(2, 0.2, 12, "5.6"),
  "gpt-5.6-luna": openAi(0.2, 0.02, 1.2, "5.6"),
  "gpt-5.5": openAi(5, 0.5, 30, "5.5"),
  "gpt-5.4": openAi(2.5, 0.25, 15, "5.4"),
  "gpt-5.3-codex": openAi(1.75, 0.175, 14, "5.4"),
  "deepseek-flash": deepSeek(0.15, 0.003, 0.6),
  "deepseek-v4-pro": deepSeek(0.66, 0.022, 1.98),
};

/** How a provider's cache works, for a model of any price. */
function providerFacts(id: string): ModelOverride | undefined {
  return id.startsWith("deepseek-") ? DEEPSEEK : id.startsWith("gpt-") ? OPENAI : undefined;
}

/**
 * Removes what a platform adds around an id, and nothing else: Bedrock's ARN, region, vendor and
 * revision, Vertex's resource path, a snapshot date, and the client's `[1m]`.
 */
export function canonicalModelId(id: string): string {
  const match =
    /^(?:.*\/)?(?:(?:[a-z-]+\.)?anthropic\.)?(claude-.+?)(?:[-@]\d{8})?(?:-v\d+(?::\d+)?)?(?:-latest)?(?:\[1m\])?$/.exec(
      id.slice(0, 400),
    );
  return match?.[1] ?? id.replace(/^(gpt-.*)-\d{4}-\d\d-\d\d$/, "$1");
}

const UNBOUND = /^claude-(?:3-|[a-z]+-4(?:-|$)|[a-z]+-5$)/;

const SWITCHES_EFFORT = /^claude-(?:(?:opus|sonnet)-5-[56]|haiku-5-5|fable-5-[12])$/;

export function modelTable(overrides: Readonly<Record<string, ModelOverride>> = {}): ModelTable {
  const facts = new Map<string, ModelOverride>(Object.entries(OTHERS));
  for (const [names, entry] of BUILT_IN) for (const name of names) facts.set(`claude-${name}`, entry);
  for (const [spelling, override] of Object.entries(overrides)) {
    const id = canonicalModelId(spelling);
    // A user's flat prices replace the built-in tiers too.
    facts.set(id, {
      ...facts.get(id),
      ...(override.prices && { longContext: undefined, peakHours: undefined }),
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
        bindsThinking: !UNBOUND.test(id),
        switchesEffort: SWITCHES_EFFORT.test(id),
        automaticCacheMs: undefined,
        peakHours: undefined,
        ...providerFacts(id),
        ...facts.get(id),
      };
      found.set(spelling, model);
    }
    return model;
  };
}

/** The list prices for a request with a prompt of this size, made at `at` or else today. */
export function pricesAt(model: Model, promptTokens: number, at = Infinity): Prices | undefined {
  const tier = model.longContext;
  const applies = tier && promptTokens > tier.aboveTokens && (tier.until === undefined || at < tier.until);
  const prices = applies ? tier.prices : model.prices;
  return prices && model.peakHours?.includes(Math.floor(at / HOUR_MS) % 24) ? scaled(prices, 2) : prices;
}

export function scaled({ input, output, write5m, write1h, read }: Prices, factor: number): Prices {
  return usd(input * factor, output * factor, write5m * factor, write1h * factor, read * factor);
}
