// Writes a fork of one of pi's sessions: the entries that are sent, as one straight chain.
import { asCount } from "../../base/json.ts";
import { timeInUuid } from "../translated/dialect.ts";
import { asNative, type Native, type ForkSpec } from "../translated/session.ts";
import { spellLines } from "../translated/spelling.ts";
import { closingEntry } from "./messages.ts";

const NOTHING = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const NO_USAGE = { ...NOTHING, totalTokens: 0, cost: { ...NOTHING, total: 0 } };

function unbilled(entry: Native): Native {
  if (entry.type === "message") return { ...entry, message: unbilled(asNative(entry.message)) };
  return entry.usage ? { ...entry, usage: NO_USAGE } : entry;
}

/**
 * Another branch could leave from a round that is folded, or from a result whose log tells what came after it. So only
 * the present one is kept, as in pi's own forks. The session's name holds on every branch.
 */
function keptEntries(entries: readonly Native[], path: readonly Native[], gone: ForkSpec["gone"]): Native[] {
  const names = entries.filter((entry) => entry.type === "session_info" && !path.includes(entry));
  const left = path.filter(({ message }) => !gone.has(message));
  const ids = new Set(left.map(({ id }) => id));
  const kept = left.filter(({ targetId }) => targetId === undefined || ids.has(targetId));
  return names.at(-1) === entries.findLast(({ type }) => type === "session_info")
    ? [...kept, ...names.slice(-1)]
    : kept;
}

/** A summary names the first entry that it keeps. If that one has gone, the next takes its place. */
function withFirstKept(summary: Native, entries: readonly Native[], kept: readonly Native[]): Native {
  const { firstKeptEntryId: id, firstKeptEntryIndex: index } = summary;
  const from = id === undefined ? asCount(index) : entries.findIndex((entry) => entry.id === id);
  if (from < 0 || (id ?? index) === undefined) return summary;
  const later = new Set(entries.slice(from));
  const at = kept.findIndex((entry) => later.has(entry));
  // The first format counts entries, from the header.
  if (id === undefined) return { ...summary, firstKeptEntryIndex: at + 1 };
  return { ...summary, firstKeptEntryId: kept[at]?.id };
}

/** `entries` are all the file's, from its header, and `path` those from the root to the last. */
export function spellFork(
  file: string,
  entries: readonly Native[],
  path: readonly Native[],
  fork: ForkSpec,
): Buffer {
  const { id, note, start, gone } = fork;
  const [header] = entries;
  const hasIds = header?.version !== undefined;
  const timestamp = timeInUuid(id);
  const kept = keptEntries(entries, path, gone);
  const records = kept.map((entry) =>
    unbilled(entry.type === "compaction" ? withFirstKept(entry, entries, kept) : entry),
  );
  function append(entry: Native): void {
    // An entry's id has eight hex digits.
    records.push({ ...entry, ...(hasIds && { id: id.slice(-7) + (records.length % 10) }), timestamp });
  }
  if (start) append({ type: "session_info", name: start.name });
  if (start?.closing) append(closingEntry(start.closing, timestamp));
  return spellLines([
    { ...header, id, timestamp, ...(start ? { cwd: start.cwd } : { parentSession: file }), lagan: note },
    ...records.map((entry, i) => (hasIds ? { ...entry, parentId: records[i - 1]?.id ?? null } : entry)),
  ]);
}
