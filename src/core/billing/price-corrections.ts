// Where lagan's prices differ from the generated ones in listed-prices.ts. A test lists each difference, and
// fails once the source has caught up.

/** Dollars per million tokens. For OpenAI the short write is the default lifetime's, and the long one the 12-hour. */
export type PriceRow = readonly [
  input: number,
  output: number,
  shortWrite: number,
  longWrite: number,
  read: number,
];

export interface Listing {
  /** Oldest first. The last has no end. */
  readonly periods: readonly {
    readonly until?: string;
    readonly prices: PriceRow;
    /** For a whole request whose prompt is longer than that. */
    readonly long?: readonly [aboveTokens: number, prices: PriceRow];
  }[];
  readonly fastFactor?: number;
}

const flat = (...prices: PriceRow): Listing => ({ periods: [{ prices }] });

/** From GPT-5.6 on, every price follows from these three. */
function gpt(input: number, read: number, output: number): Listing {
  const row = (inputs: number, outputs: number): PriceRow => [
    input * inputs,
    output * outputs,
    input * inputs * 1.25,
    input * inputs * 2.5,
    read * inputs,
  ];
  return { periods: [{ prices: row(1, 1), long: [272_000, row(2, 1.5)] }], fastFactor: 2 };
}

export const CORRECTIONS: Readonly<Record<string, Partial<Listing>>> = {
  // From Anthropic's price list.
  "claude-fable-5-2": { ...flat(8, 40, 10, 16, 0.2), fastFactor: 2 },
  "claude-opus-5-6": flat(4, 20, 5, 8, 0.2),
  "claude-sonnet-5-6": flat(2, 10, 2.5, 4, 0.1),
  "claude-opus-5-5": { fastFactor: 2 },
  "claude-opus-5": { fastFactor: 2 },
  "claude-opus-4-8": { fastFactor: 2 },
  "claude-opus-4-7": { fastFactor: 6 },
  "claude-opus-4-6": { fastFactor: 6 },
  "claude-sonnet-4-0": {
    periods: [{ prices: [3, 15, 3.75, 6, 0.3], long: [200_000, [6, 22.5, 7.5, 12, 0.6]] }],
  },
  // From the model tables that pi and opencode ship, not from OpenAI.
  "gpt-6.3-astra": gpt(8, 0.4, 40),
  "gpt-6.2-astra": gpt(8, 0.4, 40),
  "gpt-6.2-sol": gpt(2, 0.1, 10),
  "gpt-6.1-terra": gpt(1, 0.05, 5),
};

/** Models that are priced as another is. */
export const PRICED_AS: Readonly<Record<string, string>> = {
  "claude-mythos-5-2": "claude-fable-5-2",
  "claude-mythos-5-1": "claude-fable-5-1",
  "claude-mythos-5": "claude-fable-5",
  "claude-opus-4": "claude-opus-4-0",
  "claude-sonnet-4": "claude-sonnet-4-0",
  "gpt-5.6": "gpt-5.6-sol",
  "gpt-5.2-codex": "gpt-5.2",
  "gpt-5.1-codex": "gpt-5.1",
  "gpt-5-codex": "gpt-5",
};
