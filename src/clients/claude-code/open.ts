// A transcript as an `OpenSession`. The file is read once, by whichever method is called first.
import { valueAt } from "../../base/json.ts";
import { once } from "../../base/remember.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { billedPrefix } from "../../core/conversation/weights.ts";
import type { OpenSession, OpenWindow } from "../client.ts";
import { withRefresh } from "../summary.ts";
import { makeForking } from "./fork/forking.ts";
import { readLastRefreshTime } from "./model-calls.ts";
import { countActivity } from "./transcript/activity.ts";
import { auditContext } from "./transcript/audit.ts";
import { listEras } from "./transcript/chain.ts";
import { RemovalList } from "./transcript/removals.ts";
import { readReplayable } from "./transcript/replayable.ts";
import { withRowBytes } from "./transcript/row-bytes.ts";
import { isMessage } from "./transcript/rows.ts";
import {
  buildSession,
  findWindowHints,
  summariseSession,
  weighChain,
  type Session,
} from "./transcript/session.ts";
import { readTranscript } from "./transcript/transcript.ts";

export function openWindow(session: Session): OpenWindow {
  const { id, conversation, window, branch, transcript } = session;
  const { file, rows, prefix, title, cwd = "", forkNote, warnings, summaryEvidence } = transcript;
  return {
    conversation,
    window,
    facts: { id, path: file, title, project: cwd, forkOf: forkNote?.sourceId ?? null },
    summary: withRefresh(summariseSession(session), branch.sidechain ? undefined : readLastRefreshTime(file)),
    warnings: warnings.list(),
    read: ({ source, path }) => withRowBytes(file, (bytes) => valueAt(bytes.parse(rows[source]!), path)),
    prefix,
    partial: branch.partial,
    summaryEvidence,
  };
}

export function openTranscript(file: string, models: ModelTable, willAudit: boolean): OpenSession {
  const removals = willAudit ? new RemovalList() : undefined;
  const transcript = once(() => readTranscript(file, removals?.see));
  let replayed: Session | undefined;
  const session = once(() => replayed ?? buildSession(transcript(), models));
  return {
    window: () => openWindow(session()),
    *eras() {
      for (const chain of listEras(transcript())) {
        const { conversation } = weighChain(chain, transcript(), models);
        const hints = findWindowHints(transcript(), chain, conversation);
        yield { conversation, prefixTokens: hints.prefixTokens ?? billedPrefix(conversation) ?? 0 };
      }
    },
    replay(counts, cuts) {
      // A replay needs more of each record than a row keeps, so it reads the file itself.
      const { session: end, eras: timeline, waitingCuts } = readReplayable(file, models, counts, cuts);
      const { rows, warnings, summaryEvidence: evidence } = end.transcript;
      // That reading can serve the other methods too, but not an audit, as it collects no removals.
      if (!removals) replayed = end;
      const messages = rows.filter((row) => isMessage(row) && !row.sidechain).length;
      return { timeline, waitingCuts, evidence, messages, warnings: warnings.list(), end };
    },
    forking(cutByProxy, earlier) {
      const source = cutByProxy ? buildSession(readTranscript(file), models, true) : session();
      return makeForking(source, openWindow(source), models, earlier);
    },
    audit: () =>
      removals
        ? auditContext(transcript(), removals.list(), session, models)
        : openTranscript(file, models, true).audit!(),
    activity: (since) => countActivity(file, since),
  };
}
