// Which sessions are in the holdout's two groups. A session joins one when it reaches its first cut, and stays there.
import { createHash } from "node:crypto";
import { withLease } from "../content/leases.ts";
import { onlyHolds, readLedger, entrySessionId } from "../content/ledger.ts";
import { Journal } from "../formats/journal.ts";
import { holdoutFile } from "../home.ts";

export type Group = "cut" | "held-out";

export interface Member {
  readonly at: string;
  readonly sessionId: string;
  readonly group: Group;
  /** Absent for a session that the proxy enrolled. */
  readonly transcriptPath?: string | undefined;
}

const HOLDOUT = new Journal<Member>({
  name: "lagan-holdout",
  version: 1,
  isEntry: ({ at, sessionId, group }) =>
    typeof sessionId === "string" && Date.parse(String(at)) > 0 && (group === "cut" || group === "held-out"),
});

/** Holds out `share` of all sessions. A hash of the id decides, so every process agrees and nobody chooses. */
export function drawGroup(sessionId: string, share: number): Group {
  const draw = createHash("sha256").update(sessionId).digest().readUInt32BE() / 2 ** 32;
  return draw < share ? "held-out" : "cut";
}

/** By session id. If two processes enrolled a session at once, the first line counts. */
export function readMembers(home: string): Map<string, Member> {
  const { entries } = HOLDOUT.read(holdoutFile(home));
  return new Map(entries.toReversed().map((member) => [member.sessionId, member]));
}

/** Asked before a cut, and enrols a session that is new. A session that was cut before the holdout began is in no group, and goes on being cut. */
export function isHeldOut(home: string, session: Omit<Member, "group">, share: number): boolean {
  const known = readMembers(home).get(session.sessionId);
  if (known) return known.group === "held-out";
  const cuts = readLedger(home).entries.filter(
    (entry) => entry.kind !== "arrival" && entry.ids.length > 0 && !onlyHolds(entry),
  );
  if (cuts.some((entry) => entrySessionId(entry) === session.sessionId)) return false;
  const member = { ...session, group: drawGroup(session.sessionId, share) };
  withLease(home, "write", () => HOLDOUT.append(holdoutFile(home), [member]));
  return member.group === "held-out";
}

/** The caller holds the sweep's lease. */
export function forgetMembers(home: string, sessions: ReadonlySet<string>): void {
  HOLDOUT.remove(holdoutFile(home), ({ sessionId }) => sessions.has(sessionId));
}
