// The other machines' calls, merged and added up. Like the index, this is kept on the disk and can be lost at any
// time. A repeated report reads only the sums. After a change the keys are merged again, and only the files whose
// rows or fates have changed are added up anew.
import path from "node:path";
import { ALL_TIME } from "../../base/calendar.ts";
import { unlessFault } from "../../base/errors.ts";
import { getOrInsert, sumBy } from "../../base/lists.ts";
import { once } from "../../base/remember.ts";
import type { Charge } from "../../core/billing/charge.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { eachRun, rowKey, rowCount, type RunLimits } from "../../store/billing/charge-table.ts";
import { defineFormat } from "../../store/formats/format.ts";
import { pack, readPacked, writePacked } from "../../store/formats/packed.ts";
import { sumsFolder } from "../../store/home.ts";
import type { SharedCalls } from "../../store/shared/share.ts";
import { sha256Hex } from "../../system/content.ts";
import { isDraft } from "../../system/drafts.ts";
import { listFolder, removeFile } from "../../system/files.ts";
import { findRunLimits } from "../billing/spending.ts";
import { merge, ROW, type Holding } from "./merge.ts";

const SUMS = defineFormat<Buffer>({ name: "lagan-sums", version: 1, upgrades: "discard" });

/** One file of a machine's share. */
export interface ShareSource extends Omit<Holding, "keys"> {
  readonly digest: string;
}

/** What the charges in one sum have in common. */
type ChargeKind = Pick<
  Charge,
  "model" | "agent" | "terms" | "request" | "partialOutput" | "effort" | "headless"
>;

/** The place of each of a sum's numbers. The first two are indexes, and the next two are those of its first call. */
export const SUM = {
  payer: 0,
  kind: 1,
  at: 2,
  promptTokens: 3,
  count: 4,
  input: 5,
  output: 6,
  write5m: 7,
  write1h: 8,
  read: 9,
  webSearches: 10,
  recordedUsd: 11,
} as const;
export const SUM_FIELDS = 12;

export interface Sums {
  readonly payers: readonly (Omit<SharedCalls, "table"> & { readonly isOwn: boolean })[];
  readonly kinds: readonly ChargeKind[];
  /** The first and the last time of its sums. */
  readonly firstAt: number;
  readonly lastAt: number;
  readonly numbers: Float64Array;
  /** A `ROW` for each row of the source. */
  readonly fates: Uint8Array;
}

const readCached = <About>(home: string, name: string): [About, Buffer] | undefined =>
  unlessFault(() => readPacked<About>(path.join(sumsFolder(home), name), SUMS));

function writeCached(home: string, name: string, about: unknown, ...columns: ArrayBufferView[]): void {
  const body = pack(about, columns, Float64Array.BYTES_PER_ELEMENT);
  unlessFault(() => writePacked(path.join(sumsFolder(home), name), SUMS, body));
}

const viewAsNumbers = ({ buffer, byteOffset, length }: Buffer): Float64Array =>
  new Float64Array(buffer, byteOffset, length / Float64Array.BYTES_PER_ELEMENT);

function readSums(home: string, name: string): Sums | undefined {
  const cached = readCached<Omit<Sums, "numbers" | "fates"> & { rows: number }>(home, name);
  if (!cached) return undefined;
  const [about, columns] = cached;
  const end = columns.length - about.rows;
  return { ...about, numbers: viewAsNumbers(columns.subarray(0, end)), fates: columns.subarray(end) };
}

function loadKeys(home: string, { digest, calls }: ShareSource): Float64Array {
  const cached = readCached(home, `${digest}.keys`);
  if (cached) return viewAsNumbers(cached[1]);
  const keys = new Float64Array(sumBy(calls(), ({ table }) => rowCount(table)));
  let place = 0;
  for (const { table } of calls())
    for (let row = 0; row < rowCount(table); row++) keys[place++] = rowKey(table, row);
  writeCached(home, `${digest}.keys`, null, keys);
  return keys;
}

function addUp(calls: readonly SharedCalls[], fates: Uint8Array, models: ModelTable): Sums {
  const payers: Sums["payers"][number][] = [];
  const kinds = new Map<string, number>();
  const numbers: number[] = [];
  let firstAt = Number.MAX_VALUE;
  let lastAt = 0;
  let place = 0;
  const findLimits = (first: Charge): RunLimits => findRunLimits(first, models, ALL_TIME);
  for (const { table, ...payer } of calls) {
    const own = fates.subarray(place, place + rowCount(table));
    place += own.length;
    for (const fate of [ROW.teammate, ROW.own].filter((each) => own.includes(each))) {
      const counted = own.map((each) => Number(each === fate));
      payers.push({ ...payer, isOwn: fate === ROW.own });
      eachRun(table, counted, findLimits, (first, run) => {
        const { at, model, agent, terms, request, partialOutput, effort, headless } = first;
        const kind = JSON.stringify({ model, agent, terms, request, partialOutput, effort, headless });
        const kindIndex = getOrInsert(kinds, kind, () => kinds.size);
        const { input, output, write5m, write1h, read } = run.usage;
        numbers.push(payers.length - 1, kindIndex, at, promptTokens(first.usage), run.count);
        numbers.push(input, output, write5m, write1h, read, run.webSearches, run.recordedUsd ?? 0);
        firstAt = Math.min(firstAt, at);
        lastAt = Math.max(lastAt, at);
      });
    }
  }
  const listed = [...kinds.keys()].map((kind) => JSON.parse(kind) as ChargeKind);
  return { payers, kinds: listed, firstAt, lastAt, numbers: Float64Array.from(numbers), fates };
}

export interface Summed {
  /** Of each source that is not this machine's. */
  readonly others: readonly { readonly source: ShareSource; readonly sums: Sums }[];
  /** As in `Merged`. */
  readonly ceded: Float64Array;
}

/** `priceKey` changes with `models`, whose tiers decide which calls can be added up. */
export function loadSums(
  home: string,
  sources: readonly ShareSource[],
  models: ModelTable,
  priceKey: string,
): Summed {
  const foreign = sources.filter(({ isLocal }) => !isLocal);
  const hashWithPrices = (...parts: (string | Uint8Array)[]): string =>
    sha256Hex(Buffer.concat([priceKey, ...parts].map((part) => Buffer.from(part))));
  const key = hashWithPrices(JSON.stringify(sources));
  const [index, column] = readCached<{ key: string; names: string[] }>(home, "index") ?? [];
  if (column && index?.key === key) {
    const others = foreign.flatMap((source, i) => {
      const sums = readSums(home, index.names[i]!);
      return sums ? { source, sums } : [];
    });
    if (others.length === foreign.length) return { others, ceded: viewAsNumbers(column) };
  }

  const { fates, ceded } = merge(
    sources.map((source) => ({ ...source, keys: once(() => loadKeys(home, source)) })),
  );
  const others = sources.flatMap((source, i) => {
    if (source.isLocal) return [];
    const name = `${hashWithPrices(source.digest, fates[i]!)}.sums`;
    let sums = readSums(home, name);
    if (!sums) {
      sums = addUp(source.calls(), fates[i]!, models);
      const { numbers, fates: rows, ...about } = sums;
      writeCached(home, name, { ...about, rows: rows.length }, numbers, rows);
    }
    return { source, sums, name };
  });
  const names = others.map(({ name }) => name);
  writeCached(home, "index", { key, names }, ceded);
  const inUse = new Set(["index", ...names, ...sources.map(({ digest }) => `${digest}.keys`)]);
  unlessFault(() => {
    for (const { name } of listFolder(sumsFolder(home)))
      if (!inUse.has(name) && !isDraft(name)) removeFile(path.join(sumsFolder(home), name));
  });
  return { others, ceded };
}
