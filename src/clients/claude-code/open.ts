// A transcript as an `OpenSession`. The file is read once, by whichever method is called first.
import { valueAt } from "../../base/json.ts";
import { Warnings } from "../../base/warnings.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import { billedPrefix } from "../../core/conversation/weights.ts";
import { withFile } from "../../system/files.ts";
import type { OpenSession, OpenWindow } from "../client.ts";
import { withRefresh } from "../summary.ts";
import { lastRefreshAt } from "./model-calls.ts";
import { forkingOf } from "./fork/forking.ts";
import { auditContext, readForAudit } from "./transcript/audit.ts";
import { eras } from "./transcript/chain.ts";
import { activityIn } from "./transcript/activity.ts";
import { RemovalList } from "./transcript/removals.ts";
import { readReplayable } from "./transcript/replayable.ts";
import { RowBytes } from "./transcript/row-bytes.ts";
import { isMessage } from "./transcript/rows.ts";
import { conversationOn, hintsFor, type Session, sessionOf, summaryOf } from "./transcript/session.ts";
import { readTranscript, type Transcript } from "./transcript/transcript.ts";

export function openWindow(session: Session): OpenWindow {
  const { id, conversation, window, branch, transcript } = session;
  const { file, rows, prefix, title, cwd = "", forkNote, warnings } = transcript;
  function read({ source, path }: Block): unknown {
    const { raw } = withFile(file, (fd) => new RowBytes(file, fd).read(rows[source]!));
    return valueAt(JSON.parse(Buffer.from(raw, "latin1").toString()), path);
  }
  return {
    conversation,
    window,
    facts: { id, path: file, title, project: cwd, forkOf: forkNote?.sourceId ?? null },
    summary: withRefresh(summaryOf(session), branch.sidechain ? undefined : lastRefreshAt(file)),
    warnings: warnings.list(),
    read,
    prefix,
    partial: branch.partial,
    summaryEvidence: transcript.summaryEvidence,
  };
}

export function openTranscript(file: string, models: ModelTable, willAudit: boolean): OpenSession {
  const removals = willAudit ? new RemovalList() : undefined;
  const known: { transcript?: Transcript; session?: Session } = {};
  const transcript = (): Transcript => (known.transcript ??= readTranscript(file, removals?.see));
  const session = (): Session => (known.session ??= sessionOf(transcript(), models, true));
  /** Following the rows' links warns of the broken ones, which `session` does once for all. */
  const unwarned = (): Transcript => ({ ...transcript(), warnings: new Warnings(file) });
  return {
    window: () => openWindow(session()),
    *eras() {
      for (const branch of eras(unwarned())) {
        const { conversation } = conversationOn(branch, transcript(), models);
        const hints = hintsFor(transcript(), branch, conversation);
        yield { conversation, prefixTokens: hints.prefixTokens ?? billedPrefix(conversation) ?? 0 };
      }
    },
    replay(counts, cuts) {
      // A replay needs more of each record than a row keeps, so it reads the file itself.
      const { session: end, eras: timeline, waitingCuts } = readReplayable(file, models, counts, cuts);
      const { rows, warnings, summaryEvidence: evidence } = end.transcript;
      known.session ??= end;
      const messages = rows.filter((row) => isMessage(row) && !row.sidechain).length;
      return { timeline, waitingCuts, evidence, messages, warnings: warnings.list(), end };
    },
    forking(cutByProxy, earlier) {
      const source = cutByProxy ? sessionOf(readTranscript(file), models, true, true) : session();
      return forkingOf(source, openWindow(source), models, earlier);
    },
    audit: () =>
      auditContext(
        removals ? { transcript: session().transcript, removals: removals.list() } : readForAudit(file),
        models,
      ),
    activity: (since) => activityIn(file, since),
  };
}
