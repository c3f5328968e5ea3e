// What a trim of one session would come to at each level.
import { openWindow } from "../../clients/claude-code/open.ts";
import { readSession } from "../../clients/claude-code/transcript/session.ts";
import { type SessionSummary, summarise } from "../../clients/summary.ts";
import { LEVELS } from "../../core/cut/rules.ts";
import { planWith } from "../../sessions/choices.ts";
import { sessionId } from "../../sessions/find.ts";
import { transcriptOnly } from "../../sessions/open.ts";
import { commandIn } from "../../sessions/workspace.ts";
import { type Report, sessionFile, windowStamp } from "../report.ts";
import { trimOutlook, type TrimOutlook } from "./trim.ts";

interface TrimLevels {
  readonly session: SessionSummary;
  readonly levels: readonly (TrimOutlook & { readonly command: string })[];
}

export const trims: Report<{ readonly file: string }, TrimLevels> = {
  query: { file: sessionFile },
  stamp: windowStamp,
  run({ file }, { workspace }) {
    const id = sessionId(transcriptOnly(file));
    const session = readSession(file, workspace.models);
    const levels = LEVELS.map((level) => ({
      ...trimOutlook(planWith(workspace, session, { level }), workspace.now),
      // An id that starts with a dash would be taken for a flag.
      command: commandIn(workspace, "trim", id.startsWith("-") ? file : id, "--level", level),
    }));
    return { session: summarise(openWindow(session), workspace.now), levels };
  },
};
