// What a trim of one session would come to at each level.
import { summarise, type SessionSummary } from "../../clients/summary.ts";
import { LEVELS } from "../../core/cut/rules.ts";
import { planWithFlags } from "../../sessions/choices.ts";
import { sessionId } from "../../sessions/find.ts";
import { openForking } from "../../sessions/open.ts";
import { spellCommand } from "../../sessions/workspace.ts";
import { defineReport, SESSION_FILE, windowStamp } from "../report.ts";
import { trimOutlook, type TrimOutlook } from "./trim.ts";

interface TrimLevels {
  readonly session: SessionSummary;
  readonly levels: readonly (TrimOutlook & { readonly command: string })[];
}

export const trims = defineReport({
  query: { file: SESSION_FILE },
  stamp: windowStamp,
  run({ file }, { workspace }): TrimLevels {
    const id = sessionId(file);
    // An id that starts with a dash would be taken for a flag.
    const isFound = !id.startsWith("-") && workspace.sources.some((folder) => file.startsWith(folder));
    const forking = openForking(file, workspace.models, workspace.home);
    const levels = LEVELS.map((level) => ({
      ...trimOutlook(forking, planWithFlags(workspace, forking, { level }), workspace.now),
      command: spellCommand(workspace, "trim", isFound ? id : file, "--level", level),
    }));
    return { session: summarise(forking.source, workspace.now), levels };
  },
});
