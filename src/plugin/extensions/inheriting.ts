// A fork in pi or opencode is sent with its parent's cuts, which its own file does not show. So it gets a ledger
// entry of its own, as a fork does in the proxy: recall finds the content by it, and the parent's deletion leaves
// that content.
import { splitPassages, PlacedFinder } from "../../clients/passages.ts";
import type { MessagePiece } from "../../clients/translated/session.ts";
import { folderOfSession } from "../../sessions/find.ts";
import { earlierCuts } from "../../store/content/earlier-cuts.ts";
import { collectStoredIds } from "../../store/content/keeping.ts";
import { withLease } from "../../store/content/leases.ts";
import { appendToLedger, type PluginEntry } from "../../store/content/ledger.ts";
import { PackReader } from "../../store/content/packs.ts";

/** `pieces` are the conversation as it will be sent. Writes nothing if the session has taken over nothing new. */
export function recordInherited(
  home: string,
  session: Pick<PluginEntry, "sessionId" | "transcriptPath" | "edits" | "undone" | "repeats">,
  pieces: readonly MessagePiece[],
): void {
  const finder = new PlacedFinder();
  for (const { part, role } of pieces)
    for (const passage of splitPassages([part], () => (role.kind === "prompt" ? "prompt" : "reply")))
      finder.see(passage);
  if (finder.placed.length === 0) return;
  const held = earlierCuts(home).heldIds(session.sessionId);
  const foreign = finder.placed.filter(({ id }) => !held.has(id));
  const hasCuts = Boolean(session.repeats?.length);
  if (foreign.length === 0 && !hasCuts) return;
  withLease(home, "write", () => {
    const ids = [...collectStoredIds(new PackReader(home), foreign)];
    if (ids.length === 0 && !hasCuts) return;
    appendToLedger(home, {
      ...session,
      kind: "plugin",
      at: new Date().toISOString(),
      reason: "inherited",
      afterUuid: "",
      tokensBefore: 0,
      tokensAfter: 0,
      contentTokens: 0,
      ids,
      project: folderOfSession(session.transcriptPath),
    });
  });
}
