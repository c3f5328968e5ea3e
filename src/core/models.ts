// The price and model table. Ids match exactly: a prefix match would price Opus 5.6 as Opus 5.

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
  readonly longContext: { readonly aboveTokens: number; readonly prices: Prices } | undefined;
  readonly windowTokens: number | undefined;
  readonly tokenizer: Tokenizer;
  /** This model's tokens per token of the estimator. */
  readonly tokenScale: number;
  /** Whether thinking from earlier turns stays in the window, or only the current turn's. */
  readonly keepsThinking: boolean;
}

export type ModelOverride = Partial<Omit<Model, "id" | "prices">> & { readonly prices?: Prices };

/** Finds a model by any of its spellings. An unknown id gives an unpriced model. */
export type ModelTable = (id: string) => Model;

function usd(input: number, output: number, write5m: number, write1h: number, read: number): Prices {
  return { input, output, write5m, write1h, read };
}

const CURRENT = { windowTokens: 1_000_000 } as const;
const LEGACY = {
  windowTokens: 200_000,
  tokenizer: "legacy",
  tokenScale: 0.78,
  keepsThinking: false,
} as const;
const OPUS = usd(5, 25, 6.25, 10, 0.5);
const SONNET = usd(3, 15, 3.75, 6, 0.3);

const BUILT_IN: readonly (readonly [names: readonly string[], facts: ModelOverride])[] = [
  [["fable-5-2", "mythos-5-2"], { ...CURRENT, prices: usd(8, 40, 10, 16, 0.2) }],
  [["fable-5-1", "mythos-5-1"], { ...CURRENT, prices: usd(10, 50, 12.5, 20, 0.25) }],
  [["fable-5", "mythos-5"], { ...CURRENT, prices: usd(10, 50, 12.5, 20, 1) }],
  [["opus-5-6", "opus-5-5"], { ...CURRENT, prices: usd(4, 20, 5, 8, 0.2) }],
  [["opus-5", "opus-4-8", "opus-4-7"], { ...CURRENT, prices: OPUS }],
  // Billed growth shows no fewer tokens for this model than for the current ones.
  [["opus-4-6"], { ...CURRENT, tokenizer: "legacy", prices: OPUS }],
  [["opus-4-5"], { ...LEGACY, keepsThinking: true, prices: OPUS }],
  [["opus-4-1", "opus-4", "opus-4-0"], { ...LEGACY, prices: usd(15, 75, 18.75, 30, 1.5) }],
  [["sonnet-5-6", "sonnet-5-5"], { ...CURRENT, prices: usd(2, 10, 2.5, 4, 0.1) }],
  [["sonnet-5"], { ...CURRENT, prices: usd(2, 10, 2.5, 4, 0.2) }],
  [["sonnet-4-6"], { ...CURRENT, tokenizer: "legacy", tokenScale: 0.78, prices: SONNET }],
  [["sonnet-4-5", "sonnet-4", "sonnet-4-0", "3-7-sonnet"], { ...LEGACY, prices: SONNET }],
  [
    ["haiku-5-5"],
    {
      ...CURRENT,
      prices: usd(0.1, 0.5, 0.125, 0.2, 0.01),
      longContext: { aboveTokens: 100_000, prices: usd(0.5, 2.5, 0.625, 1, 0.05) },
    },
  ],
  [["haiku-4-5"], { ...LEGACY, prices: usd(1, 5, 1.25, 2, 0.1) }],
  [["3-5-haiku"], { ...LEGACY, prices: usd(0.8, 4, 1, 1.6, 0.08) }],
  [["3-haiku"], { ...LEGACY, prices: usd(0.25, 1.25, 0.3, 0.5, 0.03) }],
];

/**
 * Removes what a platform adds around an id, and nothing else: Bedrock's ARN, region, vendor and
 * revision, Vertex's resource path, a snapshot date, and the client's `[1m]`.
 */
export function canonicalModelId(id: string): string {
  const match =
    /^(?:.*\/)?(?:(?:[a-z-]+\.)?anthropic\.)?(claude-.+?)(?:[-@]\d{8})?(?:-v\d+(?::\d+)?)?(?:-latest)?(?:\[1m\])?$/.exec(
      id.slice(0, 400),
    );
  return match?.[1] ?? id;
}

export function modelTable(overrides: Readonly<Record<string, ModelOverride>> = {}): ModelTable {
  const facts = new Map<string, ModelOverride>();
  for (const [names, entry] of BUILT_IN) for (const name of names) facts.set(`claude-${name}`, entry);
  for (const [spelling, override] of Object.entries(overrides)) {
    const id = canonicalModelId(spelling);
    // A user's flat prices replace the built-in tiers too.
    facts.set(id, { ...facts.get(id), ...(override.prices && { longContext: undefined }), ...override });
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
        windowTokens: undefined,
        tokenizer: "current",
        tokenScale: 1,
        keepsThinking: true,
        ...facts.get(id),
      };
      found.set(spelling, model);
    }
    return model;
  };
}

/** The prices that apply to a request with a prompt of this size. */
export function pricesAt(model: Model, promptTokens: number): Prices | undefined {
  const tier = model.longContext;
  return tier && promptTokens > tier.aboveTokens ? tier.prices : model.prices;
}
