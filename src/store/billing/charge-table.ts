// Charges as rows of numbers, which pass between threads and load from the disk without parsing. A charge is one
// model's usage within one billed request, or "call" (charge.ts). The layout here is a stored format: lagan's record of
// calls has it (call-records.ts), and so has the folder through which machines share their bills (share.ts).
//
// One call can be found in several files, such as a transcript and its fork. `isSameCall` and `outranks` choose the copy
// that counts.
//
// A table is one Uint32Array with a row of 18 little-endian words for each charge, and a list of texts. The constants
// below give each word's offset within its row: row 3's output tokens are `words[3 * ROW_WORDS + OUTPUT]`. A text,
// such as a model's id, is stored once in `texts`, and rows hold its position there. A number that needs more than 32
// bits takes two words, the high one first. Any other is rounded down, and capped at what a word holds.
//
// Reports visit a million rows, so most functions here read a few words in place. Only `readCharge` builds an object.
import type { Charge } from "../../core/billing/charge.ts";
import { MISS_CAUSES, type MissCause } from "../../core/billing/misses.ts";
import type { ServiceTerms } from "../../core/billing/usage.ts";
import { EFFORTS } from "../../core/cut/effort.ts";

export interface ChargeTable {
  readonly texts: readonly string[];
  readonly words: Uint32Array;
}

export const ROW_WORDS = 18;
/** Two words: a 53-bit hash of the response's id, plus the charge's place within its call. Copies have the same key. */
const KEY = 0;
/** Two words: the time, in epoch milliseconds. */
const TIME = 2;
/** Positions in `texts`: the model's id, and who made the call, such as "main" or a subagent's type. */
const MODEL = 4;
const AGENT = 5;
/** The bits of `FLAG`, and the effort. */
const FLAGS = 6;
/** Counts of tokens, and then of web searches. */
const INPUT = 7;
const OUTPUT = 8;
const WRITE_5M = 9;
const WRITE_1H = 10;
const READ = 11;
const WEB_SEARCHES = 12;
/** A miss of the cache: the tokens written again (0 for no miss), the pause before it, and two positions in `texts`. */
const MISS_TOKENS = 13;
const MISS_GAP_SECONDS = 14;
const MISS_CAUSE = 15;
const MISS_DETAIL = 16;
/** The cost that the client itself worked out, as pi and opencode do, or 0. In these units a word holds up to $429. */
const RECORDED_COST = 17;
const UNITS_PER_USD = 1e7;

/** How many values one word has. */
const WORD = 2 ** 32;

/** The bits of `FLAGS`. Each but `recorded` is a field of `Charge`, or of its `terms`, which change the price. */
const FLAG = {
  fast: 1,
  regional: 2,
  batch: 4,
  /** The first charge of its call, so it counts as a request. */
  request: 8,
  /** The response was not recorded as finished. */
  partialOutput: 16,
  /** Seen by the proxy or in a parent's transcript, and not in the call's own. */
  secondHand: 32,
  ultrafast: 64,
  /** `RECORDED_COST` is above 0. As a flag, it keeps charges with and without one in separate runs. */
  recorded: 128,
  headless: 2048,
};
/** Bits 12 to 14 of `FLAGS` hold the effort: its place in `EFFORTS`, counted from 1, or 0 if it is not known. */
const EFFORT_SHIFT = 12;
const EFFORT_MASK = 0b111;
const TERMS_MASK = FLAG.fast | FLAG.regional | FLAG.batch;

/** The terms for each value of `flags & TERMS_MASK`, so that charges share these objects. */
const TERMS = Array.from({ length: TERMS_MASK + 1 }, (_, flags): ServiceTerms => ({
  fast: (flags & FLAG.fast) !== 0,
  regional: (flags & FLAG.regional) !== 0,
  batch: (flags & FLAG.batch) !== 0,
}));

/** One row for each charge, in order. `readCharge` gives a charge back, with its numbers rounded as they are stored. */
export function tabulate(charges: readonly Charge[]): ChargeTable {
  const positions = new Map<string, number>();
  // A text's position. One that is new gets the next.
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
    // In the order of the offsets.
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

type RowFigure = (table: ChargeTable, row: number) => number;

const readWord = ({ words }: ChargeTable, row: number, offset: number): number =>
  words[row * ROW_WORDS + offset]!;
const readText = (table: ChargeTable, row: number, offset: number): string =>
  table.texts[readWord(table, row, offset)] ?? "";
const hasFlag = (table: ChargeTable, row: number, flag: number): boolean =>
  (readWord(table, row, FLAGS) & flag) !== 0;

export const rowCount = ({ words }: ChargeTable): number => words.length / ROW_WORDS;
export const rowKey: RowFigure = (table, row) =>
  readWord(table, row, KEY) * WORD + readWord(table, row, KEY + 1);
/** The key's lowest 30 bits, which V8 handles as a small integer and not as a float. */
export const rowHash: RowFigure = (table, row) => readWord(table, row, KEY + 1) & 0x3fffffff;
export const rowTime: RowFigure = (table, row) =>
  readWord(table, row, TIME) * WORD + readWord(table, row, TIME + 1);
export const rowOutputTokens: RowFigure = (table, row) => readWord(table, row, OUTPUT);
/** The size of the prompt: all its tokens, cached or not. */
export const rowPromptTokens: RowFigure = ({ words }, row) => {
  const start = row * ROW_WORDS;
  return words[start + INPUT]! + words[start + WRITE_5M]! + words[start + WRITE_1H]! + words[start + READ]!;
};

/** What `read` gives for each row, as in `listColumn(table, rowKey)`. */
export const listColumn = <T>(table: ChargeTable, read: (table: ChargeTable, row: number) => T): T[] =>
  Array.from({ length: rowCount(table) }, (_, row) => read(table, row));

const isCause = (text: string): text is MissCause => Object.hasOwn(MISS_CAUSES, text);

function readMiss(table: ChargeTable, row: number): Charge["miss"] {
  const cause = readText(table, row, MISS_CAUSE);
  return {
    cause: isCause(cause) ? cause : "unknown",
    tokens: readWord(table, row, MISS_TOKENS),
    gapMs: readWord(table, row, MISS_GAP_SECONDS) * 1000,
    detail: readText(table, row, MISS_DETAIL),
  };
}

export function readCharge(table: ChargeTable, row: number): Charge {
  const { texts, words } = table;
  const start = row * ROW_WORDS;
  const flags = words[start + FLAGS]!;
  const effort = (flags >> EFFORT_SHIFT) & EFFORT_MASK;
  const terms = TERMS[flags & TERMS_MASK]!;
  return {
    key: rowKey(table, row),
    at: rowTime(table, row),
    model: texts[words[start + MODEL]!] ?? "",
    agent: texts[words[start + AGENT]!] ?? "",
    usage: {
      input: words[start + INPUT]!,
      output: words[start + OUTPUT]!,
      write5m: words[start + WRITE_5M]!,
      write1h: words[start + WRITE_1H]!,
      read: words[start + READ]!,
    },
    terms: flags & FLAG.ultrafast ? { ...terms, ultrafast: true } : terms,
    recordedUsd: words[start + RECORDED_COST]! / UNITS_PER_USD || undefined,
    webSearches: words[start + WEB_SEARCHES]!,
    request: (flags & FLAG.request) !== 0,
    partialOutput: (flags & FLAG.partialOutput) !== 0,
    secondHand: (flags & FLAG.secondHand) !== 0,
    effort: effort === 0 ? undefined : EFFORTS[effort - 1],
    headless: (flags & FLAG.headless) !== 0,
    miss: words[start + MISS_TOKENS] === 0 ? undefined : readMiss(table, row),
  };
}

/**
 * Whether two rows are copies of one call. Equal keys are not enough, since some gateways give many replies one id:
 * two finished replies to prompts of different sizes are two calls.
 */
export function isSameCall(a: ChargeTable, row: number, b: ChargeTable, other: number): boolean {
  if (rowKey(a, row) !== rowKey(b, other)) return false;
  if (rowPromptTokens(a, row) === rowPromptTokens(b, other)) return true;
  return hasFlag(a, row, FLAG.partialOutput) || hasFlag(b, other, FLAG.partialOutput);
}

/**
 * Whether the first copy of a call should count instead of the second. The one with more output wins. Of equal ones,
 * a transcript's own beats one seen second-hand, and the main conversation's beats another agent's copy of it.
 */
export function outranks(a: ChargeTable, row: number, b: ChargeTable, other: number): boolean {
  const lead = rowOutputTokens(a, row) - rowOutputTokens(b, other);
  if (lead !== 0 || hasFlag(a, row, FLAG.secondHand)) return lead > 0;
  if (hasFlag(b, other, FLAG.secondHand)) return true;
  return readText(a, row, AGENT) === "main" && readText(b, other, AGENT) !== "main";
}

/** A run is neighbouring charges that have the same prices, so that their sum can be priced in one step. */
export interface ChargeRun extends Pick<Charge, "usage" | "webSearches" | "recordedUsd"> {
  readonly count: number;
}

export interface RunLimits {
  /** The span of time that the caller wants in one sum, in epoch milliseconds. `until` is outside it. */
  readonly since: number;
  readonly until: number;
  /** A larger prompt has the model's long-context prices. A run's prompts are all above this size, or all not. */
  readonly tierTokens: number;
}

/**
 * Adds up the rows for which `counted` has a 1, and visits each run with its first charge. A run ends where the model,
 * the agent or the flags change, or at the limits that `findLimits` gives for its first charge.
 */
export function eachRun(
  table: ChargeTable,
  counted: Uint8Array,
  findLimits: (first: Charge) => RunLimits,
  visit: (first: Charge, run: ChargeRun) => void,
): void {
  const { words } = table;
  for (let row = counted.indexOf(1); row >= 0 && row < counted.length;) {
    const first = readCharge(table, row);
    const { since, until, tierTokens } = findLimits(first);
    const firstStart = row * ROW_WORDS;
    const isFirstLong = rowPromptTokens(table, row) > tierTokens;
    const usage = { input: 0, output: 0, write5m: 0, write1h: 0, read: 0 };
    let webSearches = 0;
    let recorded = 0;
    let count = 0;
    for (let start = firstStart; row < counted.length; row++, start += ROW_WORDS) {
      if (counted[row] === 0) continue;
      const time = rowTime(table, row);
      const isAlike =
        words[start + MODEL] === words[firstStart + MODEL] &&
        words[start + AGENT] === words[firstStart + AGENT] &&
        words[start + FLAGS] === words[firstStart + FLAGS];
      const isLong = rowPromptTokens(table, row) > tierTokens;
      const isOutsideSpan = time < since || time >= until;
      if (count > 0 && (!isAlike || isLong !== isFirstLong || isOutsideSpan)) break;
      usage.input += words[start + INPUT]!;
      usage.output += words[start + OUTPUT]!;
      usage.write5m += words[start + WRITE_5M]!;
      usage.write1h += words[start + WRITE_1H]!;
      usage.read += words[start + READ]!;
      webSearches += words[start + WEB_SEARCHES]!;
      recorded += words[start + RECORDED_COST]!;
      count++;
    }
    visit(first, { usage, webSearches, recordedUsd: recorded / UNITS_PER_USD || undefined, count });
  }
}
