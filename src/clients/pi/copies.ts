// Writes a fork of one of pi's sessions: the entries that are sent, as one straight chain.
import { asCount } from "../../base/json.ts";
import { timeInUuid } from "../translated/forking.ts";
import { nativeOf, type Native, type NewFork } from "../translated/session.ts";
import { linesOf } from "../translated/spelling.ts";

const NOTHING = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const NO_USAGE = { ...NOTHING, totalTokens: 0, cost: { ...NOTHING, total: 0 } };

function unbilled(entry: Native): Native {
  if (entry.type === "message") return { ...entry, message: unbilled(nativeOf(entry.message)) };
  return entry.usage ? { ...entry, usage: NO_USAGE } : entry;
}

/**
 * Another branch could leave from a round that is folded, or from a result whose log tells what came after it. So only
 * the present one is kept, as in pi's own forks. The session's name holds on every branch.
 */
function keptOf(entries: readonly Native[], path: readonly Native[], gone: NewFork["gone"]): Native[] {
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
  return {
    ...summary,
    ...(id === undefined ? { firstKeptEntryIndex: at + 1 } : { firstKeptEntryId: kept[at]?.id }),
  };
}

/** `entries` are all the file's, from its header, and `path` those from the root to the last. */
export function forkOf(
  file: string,
  entries: readonly Native[],
  path: readonly Native[],
  { id, note, start, gone }: NewFork,
): Buffer {
  const [header] = entries;
  const hasIds = header?.version !== undefined;
  const timestamp = timeInUuid(id);
  const kept = keptOf(entries, path, gone);
  const records = kept.map((entry) =>
    unbilled(entry.type === "compaction" ? withFirstKept(entry, entries, kept) : entry),
  );
  const append = (entry: Native): void =>
    void records.push({ ...entry, ...(hasIds && { id: id.slice(-7) + (records.length % 10) }), timestamp });
  if (start) append({ type: "session_info", name: start.name });
  if (start?.closing)
    append({
      type: "message",
      message: { role: "user", content: start.closing, timestamp: Date.parse(timestamp) },
    });
  return linesOf([
    { ...header, id, timestamp, ...(start ? { cwd: start.cwd } : { parentSession: file }), lagan: note },
    ...records.map((entry, i) => (hasIds ? { ...entry, parentId: records[i - 1]?.id ?? null } : entry)),
  ]);
}
