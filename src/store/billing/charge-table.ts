// Charges as rows of numbers, which pass between threads and load from the disk without parsing.
import type { Charge } from "../../core/billing/charge.ts";
import { MISS_CAUSES, type MissCause } from "../../core/billing/misses.ts";
import type { Terms } from "../../core/billing/usage.ts";
import { EFFORTS } from "../../core/cut/effort.ts";

export interface ChargeTable {
  /** The texts that rows refer to by position. */
  readonly texts: readonly string[];
  /** `ROW_WORDS` numbers for each charge; docs/storage.md lists them. */
  readonly words: Uint32Array;
}

export const ROW_WORDS = 18;
const WORD = 2 ** 32;
const FLAG = {
  fast: 1,
  regional: 2,
  batch: 4,
  request: 8,
  partialOutput: 16,
  secondHand: 32,
  ultrafast: 64,
  recorded: 128,
  headless: 2048,
};
/** Three bits of the flags hold the effort: its place in `EFFORTS`, from 1, or 0 if it is not known. */
const EFFORT_SHIFT = 12;
/** A recorded cost is kept in these units, so that one word holds up to $429. */
const UNITS_PER_USD = 1e7;

const TERMS = Array.from({ length: 8 }, (_, flags): Terms => ({
  fast: (flags & FLAG.fast) !== 0,
  regional: (flags & FLAG.regional) !== 0,
  batch: (flags & FLAG.batch) !== 0,
}));

const termsOf = (flags: number): Terms =>
  flags & FLAG.ultrafast ? { ...TERMS[flags & 7]!, ultrafast: true } : TERMS[flags & 7]!;

export function tabulate(charges: readonly Charge[]): ChargeTable {
  const positions = new Map<string, number>();
  const text = (value: string): number =>
    positions.get(value) ?? positions.set(value, positions.size).size - 1;
  const words = new Uint32Array(charges.length * ROW_WORDS);
  for (const [i, charge] of charges.entries()) {
    const { key, at, usage, terms, miss, recordedUsd } = charge;
    const recorded = recordedUsd ? Math.max(1, Math.round(recordedUsd * UNITS_PER_USD)) : 0;
    const flags =
      (terms.fast ? FLAG.fast : 0) |
      (terms.ultrafast ? FLAG.ultrafast : 0) |
      (recorded > 0 ? FLAG.recorded : 0) |
      (terms.regional ? FLAG.regional : 0) |
      (terms.batch ? FLAG.batch : 0) |
      (charge.headless ? FLAG.headless : 0) |
      ((EFFORTS.findIndex((level) => level === charge.effort) + 1) << EFFORT_SHIFT) |
      (charge.request ? FLAG.request : 0) |
      (charge.partialOutput ? FLAG.partialOutput : 0) |
      (charge.secondHand ? FLAG.secondHand : 0);
    // prettier-ignore
    const row = [
      key / WORD, key % WORD, at / WORD, at % WORD, text(charge.model), text(charge.agent), flags,
      usage.input, usage.output, usage.write5m, usage.write1h, usage.read, charge.webSearches,
      miss?.tokens ?? 0, (miss?.gapMs ?? 0) / 1000, miss ? text(miss.cause) : 0, miss ? text(miss.detail) : 0,
      recorded,
    ];
    for (let word = 0; word < ROW_WORDS; word++) words[i * ROW_WORDS + word] = Math.min(row[word]!, WORD - 1);
  }
  return { texts: [...positions.keys()], words };
}

export const rowCount = ({ words }: ChargeTable): number => words.length / ROW_WORDS;
export const keyAt = ({ words }: ChargeTable, row: number): number =>
  words[row * ROW_WORDS]! * WORD + words[row * ROW_WORDS + 1]!;
/** Part of the key, small enough to need no floating point. */
export const hashAt = ({ words }: ChargeTable, row: number): number =>
  words[row * ROW_WORDS + 1]! & 0x3fffffff;
export const timeAt = ({ words }: ChargeTable, row: number): number =>
  words[row * ROW_WORDS + 2]! * WORD + words[row * ROW_WORDS + 3]!;
export const outputAt = ({ words }: ChargeTable, row: number): number => words[row * ROW_WORDS + 8]!;
export const promptAt = ({ words }: ChargeTable, row: number): number => {
  const at = row * ROW_WORDS;
  return words[at + 7]! + words[at + 9]! + words[at + 10]! + words[at + 11]!;
};
export const agentAt = ({ words, texts }: ChargeTable, row: number): string =>
  texts[words[row * ROW_WORDS + 5]!] ?? "";
export const partialAt = ({ words }: ChargeTable, row: number): boolean =>
  (words[row * ROW_WORDS + 6]! & FLAG.partialOutput) !== 0;
export const secondHandAt = ({ words }: ChargeTable, row: number): boolean =>
  (words[row * ROW_WORDS + 6]! & FLAG.secondHand) !== 0;

const isCause = (text: string): text is MissCause => Object.hasOwn(MISS_CAUSES, text);

export function chargeAt(table: ChargeTable, row: number): Charge {
  const { texts, words } = table;
  const at = row * ROW_WORDS;
  const flags = words[at + 6]!;
  const effort = (flags >> EFFORT_SHIFT) & 7;
  const missed = words[at + 13]!;
  const cause = texts[words[at + 15]!] ?? "";
  return {
    key: keyAt(table, row),
    at: timeAt(table, row),
    model: texts[words[at + 4]!] ?? "",
    agent: texts[words[at + 5]!] ?? "",
    usage: {
      input: words[at + 7]!,
      output: words[at + 8]!,
      write5m: words[at + 9]!,
      write1h: words[at + 10]!,
      read: words[at + 11]!,
    },
    terms: termsOf(flags),
    recordedUsd: words[at + 17]! / UNITS_PER_USD || undefined,
    webSearches: words[at + 12]!,
    request: (flags & FLAG.request) !== 0,
    partialOutput: (flags & FLAG.partialOutput) !== 0,
    secondHand: (flags & FLAG.secondHand) !== 0,
    effort: effort === 0 ? undefined : EFFORTS[effort - 1],
    headless: (flags & FLAG.headless) !== 0,
    miss:
      missed === 0
        ? undefined
        : {
            cause: isCause(cause) ? cause : "unknown",
            tokens: missed,
            gapMs: words[at + 14]! * 1000,
            detail: texts[words[at + 16]!] ?? "",
          },
  };
}

/** How far a run of like charges may go: times from `since` up to `until`, on one side of a prompt size. */
export interface RunLimits {
  readonly since: number;
  readonly until: number;
  readonly tierTokens: number;
}

export interface ChargeRun extends Pick<Charge, "usage" | "webSearches" | "recordedUsd"> {
  readonly count: number;
  /** The first row after it. */
  readonly end: number;
}

/** Adds up the `owned` rows from `first` on, while they have its model, agent and flags. */
export function runAt(
  { words }: ChargeTable,
  owned: Uint8Array,
  first: number,
  limits: RunLimits,
): ChargeRun {
  const { since, until, tierTokens } = limits;
  const sums = new Float64Array(6);
  const from = first * ROW_WORDS;
  let long: boolean | undefined;
  let recorded = 0;
  let count = 0;
  let end = first;
  for (let at = from; end < owned.length; end++, at += ROW_WORDS) {
    if (owned[end] === 0) continue;
    const time = words[at + 2]! * WORD + words[at + 3]!;
    const above = words[at + 7]! + words[at + 9]! + words[at + 10]! + words[at + 11]! > tierTokens;
    const alike =
      words[at + 4] === words[from + 4] &&
      words[at + 5] === words[from + 5] &&
      words[at + 6] === words[from + 6];
    if (above !== (long ??= above) || !alike || (count > 0 && (time < since || time >= until))) break;
    for (let i = 0; i < 6; i++) sums[i]! += words[at + 7 + i]!;
    recorded += words[at + 17]!;
    count++;
  }
  const usage = { input: sums[0]!, output: sums[1]!, write5m: sums[2]!, write1h: sums[3]!, read: sums[4]! };
  return { usage, webSearches: sums[5]!, recordedUsd: recorded / UNITS_PER_USD || undefined, count, end };
}
