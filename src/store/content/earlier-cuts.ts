// What a new cut needs to know of a session's earlier ones. Nothing is opened until something is asked.
import { once } from "../../base/remember.ts";
import type { Carrier } from "../../core/cut/cleared.ts";
import type { ReadStored } from "../../core/cut/old-cuts.ts";
import { heldIds, isMove, readLedger, entrySessionId, type LedgerEntry } from "./ledger.ts";
import { PackReader } from "./packs.ts";

export interface EarlierCuts {
  readonly read: ReadStored;
  /** The ids of all that the ledger keeps for a session itself. */
  heldIds(sessionId: string): Set<string>;
  /** The files that a session was forked from, nearest first. They may be gone. */
  listSources(sessionId: string): string[];
  /** The logs made in a session and in its sources, oldest first, and whether the client is known to clear them. */
  listLogs(sessionId: string): { readonly carriers: readonly Carrier[]; readonly cleared: boolean };
}

export function earlierCuts(home: string): EarlierCuts {
  const packs = once(() => new PackReader(home));
  const ledger = once(() => readLedger(home).entries);
  /** The entries of the session and of all that it was forked from, latest first. */
  function listLineage(sessionId: string): LedgerEntry[] {
    const sessions = new Set([sessionId]);
    return ledger()
      .toReversed()
      .filter((entry) => {
        // What came before a move is another client's.
        if (!sessions.has(entrySessionId(entry)) || isMove(entry)) return false;
        if (entry.kind === "fork") sessions.add(entry.sourceId);
        return true;
      });
  }
  return {
    read(id) {
      const content = packs().find(id);
      return content?.kind === "text" ? content.bytes.toString() : undefined;
    },
    heldIds: (sessionId) =>
      new Set(ledger().flatMap((entry) => (entrySessionId(entry) === sessionId ? heldIds(entry) : []))),
    listSources: (sessionId) =>
      listLineage(sessionId).flatMap((entry) => (entry.kind === "fork" && entry.sourcePath) || []),
    listLogs(sessionId) {
      const entries = listLineage(sessionId);
      return {
        carriers: entries.toReversed().flatMap(({ carriers = [] }) => carriers),
        cleared: entries.some(({ logsCleared }) => logsCleared),
      };
    },
  };
}
