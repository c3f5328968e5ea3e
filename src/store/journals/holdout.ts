// Which sessions are in the holdout's two groups. A session joins one when it reaches its first cut, and stays there.
import { createHash } from "node:crypto";
import { onlyHolds, readLedger, sessionIdOf } from "../content/ledger.ts";
import { withLease } from "../content/leases.ts";
import { defineFormat } from "../formats/format.ts";
import { appendToJournal, readJournal, removeFromJournal, type JournalFormat } from "../formats/journal.ts";
import { holdoutFile } from "../home.ts";

export type Group = "cut" | "held-out";

export interface Member {
  readonly at: string;
  readonly sessionId: string;
  readonly group: Group;
  /** Absent for a session that the proxy enrolled. */
  readonly transcriptPath?: string | undefined;
}

const HOLDOUT: JournalFormat = {
  ...defineFormat({ name: "lagan-holdout", version: 1 }),
  isEntry: ({ at, sessionId, group }) =>
    typeof sessionId === "string" && Date.parse(String(at)) > 0 && (group === "cut" || group === "held-out"),
};

/** By a hash, so that every process agrees and nobody chooses. */
export function groupOf(sessionId: string, share: number): Group {
  return createHash("sha256").update(sessionId).digest().readUInt32BE() / 2 ** 32 < share
    ? "held-out"
    : "cut";
}

/** By session id. */
export function readMembers(home: string): Map<string, Member> {
  const { entries } = readJournal<Member>(holdoutFile(home), HOLDOUT);
  return new Map(entries.toReversed().map((member) => [member.sessionId, member]));
}

/** Asked before a cut. A session that was cut before the holdout began is in no group, and goes on being cut. */
export function isHeldOut(home: string, session: Omit<Member, "group">, share: number): boolean {
  const known = readMembers(home).get(session.sessionId);
  if (known) return known.group === "held-out";
  const cuts = readLedger(home).entries.filter(
    (entry) => entry.kind !== "arrival" && entry.ids.length > 0 && !onlyHolds(entry),
  );
  if (cuts.some((entry) => sessionIdOf(entry) === session.sessionId)) return false;
  const member = { ...session, group: groupOf(session.sessionId, share) };
  withLease(home, "write", () => appendToJournal(holdoutFile(home), HOLDOUT, [member]));
  return member.group === "held-out";
}

/** The caller holds the sweep's lease. */
export function forgetMembers(home: string, sessions: ReadonlySet<string>): void {
  removeFromJournal<Member>(holdoutFile(home), HOLDOUT, ({ sessionId }) => sessions.has(sessionId));
}
