// A machine's share is what it tells the others: billed calls, quota readings and savings. It is one head and a
// few parts. The head names the machine, lists each part's digest, and holds today's figures, so that most updates
// change one small file. A share counts only once the head and all of its parts are there.
//
// The parts are `figures` (readings and savings from before today), one for the calls of each of the last 13 months,
// and `older` for the rest. Each file is sealed and packed as a segment of call-records.ts is: the JSON is a `MachineShare`
// whose calls have `texts` and `rows` in place of their tables, and the rows follow.
//
// Anyone who can write in the folder can make such a file, checksum included, so `parseShare` trusts nothing.
import { LaganError } from "../../base/errors.ts";
import { asArray, asObject, parseJson } from "../../base/json.ts";
import { sumBy } from "../../base/lists.ts";
import { headline } from "../../base/text.ts";
import { isTime } from "../../base/time.ts";
import { sha256Hex } from "../../system/content.ts";
import { ROW_WORDS, rowCount, rowTime, type ChargeTable } from "../billing/charge-table.ts";
import { defineFormat, refuseNewer, upgrade } from "../formats/format.ts";
import { pack, unpack } from "../formats/packed.ts";
import { HEADER_BYTES, parseHeader, sealedHeader } from "../formats/sealed.ts";

const SHARE = defineFormat<Buffer>({ name: "lagan-share", version: 1 });

export const MAX_FILE_BYTES = 128 << 20;
const MAX_MACHINE_BYTES = 512 << 20;
const MAX_PARTS = 32;
const MAX_TEXT_CHARS = 100;

/** Hashes that are salted with the machine's id, and tell whose machine it is. */
export interface Owner {
  readonly named?: string | undefined;
  readonly accounts: readonly string[];
  readonly login?: string | undefined;
}

export interface SharePart {
  readonly name: string;
  readonly digest: string;
  readonly sizeBytes: number;
}

export interface ShareHead {
  readonly id: string;
  readonly label: string;
  readonly owner: Owner;
  /** Whether its usual client is signed in to a subscription, which a budget leaves out. */
  readonly subscribed: boolean;
  /** When it first shared, and when it last did. */
  readonly joinedAt: number;
  readonly writtenAt: number;
  /** Rises with each update, whatever the clock does. */
  readonly sequence: number;
  readonly parts: readonly SharePart[];
}

export interface SharedCalls {
  readonly session: string;
  /** The name of its folder alone. */
  readonly project: string;
  readonly client: string;
  readonly table: ChargeTable;
}

/** What one file holds. Readings and savings are checked by those who use them. */
export interface MachineShare {
  readonly head?: ShareHead | undefined;
  readonly calls: readonly SharedCalls[];
  readonly readings: readonly unknown[];
  readonly savings: readonly unknown[];
}

export interface ShareFile extends MachineShare {
  readonly digest: string;
  readonly bytes: Buffer;
}

export type HeadFile = ShareFile & { readonly head: ShareHead };

/** The part with the readings and savings from before today. The others hold calls. */
export const FIGURES_PART = "figures";

export function sealShare(share: MachineShare): ShareFile {
  const calls = share.calls.map(({ table, ...about }) => ({
    ...about,
    texts: table.texts,
    rows: rowCount(table),
  }));
  const columns = share.calls.map(({ table }) => table.words);
  const body = pack({ ...share, calls }, columns);
  const digest = sha256Hex(body);
  return { ...share, digest, bytes: Buffer.concat([Buffer.from(sealedHeader(SHARE, digest)), body]) };
}

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;
const matches = (pattern: RegExp, value: unknown): value is string =>
  typeof value === "string" && pattern.test(value);

/** Another machine's text, made short and safe for one line of a terminal. */
export const foreignText = (value: unknown): string =>
  typeof value === "string" ? headline(value, MAX_TEXT_CHARS) : "";

function parsePart(value: unknown): SharePart[] {
  const { name, digest, sizeBytes } = asObject(value) ?? {};
  const isNamed = matches(/^(?:figures|older|\d{4}-\d\d)$/, name) && matches(/^[0-9a-f]{64}$/, digest);
  return isNamed && isCount(sizeBytes) ? [{ name, digest, sizeBytes }] : [];
}

function parseHead(value: unknown): ShareHead | undefined {
  const { id, label, owner, subscribed, joinedAt, writtenAt, sequence, parts } = asObject(value) ?? {};
  const listed = asArray(parts).flatMap(parsePart);
  if (!matches(/^[0-9a-f]{16}$/, id) || !isTime(joinedAt) || !isTime(writtenAt) || !isCount(sequence))
    return undefined;
  if (listed.length !== asArray(parts).length || listed.length > MAX_PARTS) return undefined;
  if (new Set(listed.map(({ digest }) => digest)).size < listed.length) return undefined;
  if (sumBy(listed, ({ sizeBytes }) => sizeBytes) > MAX_MACHINE_BYTES) return undefined;
  const { named, accounts, login } = asObject(owner) ?? {};
  return {
    id,
    label: foreignText(label) || id.slice(0, 8),
    owner: {
      named: foreignText(named) || undefined,
      accounts: asArray(accounts).slice(0, MAX_PARTS).map(foreignText),
      login: foreignText(login) || undefined,
    },
    subscribed: subscribed === true,
    joinedAt,
    writtenAt,
    sequence,
    parts: listed,
  };
}

function parseCalls(listed: readonly unknown[], columns: Buffer): SharedCalls[] | undefined {
  // A copy, since a forged length can leave the rows unaligned.
  const bytes = columns.byteOffset % 4 === 0 ? columns : new Uint8Array(columns);
  const calls: SharedCalls[] = [];
  let at = 0;
  for (const entry of listed) {
    const { session, project, client, texts, rows } = asObject(entry) ?? {};
    if (!isCount(rows) || at + rows * ROW_WORDS * 4 > bytes.length) return undefined;
    const words = new Uint32Array(bytes.buffer, bytes.byteOffset + at, rows * ROW_WORDS);
    const table = { texts: asArray(texts).map(foreignText), words };
    for (let row = 0; row < rows; row++) if (!isTime(rowTime(table, row))) return undefined;
    at += words.byteLength;
    calls.push({
      session: foreignText(session),
      // A path would be looked up on this machine.
      project: foreignText(project).replace(/[/\\]/g, " "),
      client: foreignText(client),
      table,
    });
  }
  return at === bytes.length ? calls : undefined;
}

/** Throws a LaganError that names `file` and says what is wrong with it. */
export function parseShare(bytes: Buffer, file: string): ShareFile {
  const damaged = new LaganError(
    `${file} is ${bytes.length === 0 ? "empty" : "incomplete or damaged"}, as when it is still being synced.`,
  );
  const [name, version, digest] = parseHeader(bytes);
  if (name !== SHARE.name) throw damaged;
  refuseNewer(SHARE, version, file);
  const stored = bytes.subarray(HEADER_BYTES);
  const body = digest === sha256Hex(stored) && upgrade(SHARE, Number(version), stored, file);
  if (!body) throw damaged;
  const { json, columns } = unpack(body);
  const fields = asObject(parseJson(json));
  const calls = fields && parseCalls(asArray(fields.calls), columns);
  const head = parseHead(fields?.head);
  if (!calls || (fields.head !== undefined && !head)) throw damaged;
  return { head, calls, readings: asArray(fields.readings), savings: asArray(fields.savings), digest, bytes };
}
