// Plans forks of a Claude Code session, and brings together the parts that write, resume and snapshot it.
import { LaganError } from "../../../base/errors.ts";
import type { ModelTable } from "../../../core/billing/models.ts";
import { sumTokens, type Block } from "../../../core/conversation/conversation.ts";
import { nextRequestTokens } from "../../../core/conversation/weights.ts";
import {
  cutOptions,
  planCut,
  findThinkingAfter,
  type CutOptions,
  type RecallAdvice,
} from "../../../core/cut/cut.ts";
import type { EarlierCuts } from "../../../store/content/earlier-cuts.ts";
import type { OpenWindow } from "../../client.ts";
import type { Forking, ForkPlan } from "../../forking.ts";
import { withRowBytes } from "../transcript/row-bytes.ts";
import type { Session } from "../transcript/session.ts";
import { planBranchFiles } from "./branch-files.ts";
import { contentReader } from "./contents.ts";
import { readHistory } from "./history.ts";
import { bashAdvice, forkPlaces, planResume, sessionFolder } from "./places.ts";
import { restoreSession, type RestoredSession } from "./restore.ts";
import { snapshotSource } from "./snapshot-files.ts";
import { copyTasks } from "./task-list.ts";
import { writeFork } from "./write.ts";

/** Leaving out an orphaned result or mending a broken link edits the history, so later thinking must go too. */
function thinkingAfterRepairs({ branch, conversation, orphans }: Session): Block[] {
  if (!branch.firstBreak && orphans.size === 0) return [];
  const first = branch.rows.findIndex(
    (row) => row === branch.firstBreak || row.blocks.some((block) => orphans.has(block)),
  );
  const later = first < 0 ? [] : branch.rows.slice(first).flatMap(({ blocks }) => blocks);
  const next = later.find((block) => !orphans.has(block));
  return findThinkingAfter(conversation.blocks, next);
}

/** The session that a plan's blocks belong to. */
const plannedSession = (plan: ForkPlan, session: Session): Session =>
  (plan.restored as RestoredSession | undefined)?.session ?? session;

/** Plans a cut of the session as mended by restore.ts, and writes nothing. Without `earlier`, nothing is mended. */
export function planFork(
  session: Session,
  chosen: CutOptions,
  advice: RecallAdvice,
  earlier?: EarlierCuts,
): ForkPlan {
  const { conversation, window, branch } = session;
  const restored = earlier && restoreSession(session, chosen, advice, earlier);
  const options = restored?.logsCleared ? { ...chosen, fold: undefined } : chosen;
  const planned = restored?.session ?? session;
  let cut = planCut(planned.conversation, options, advice);
  const thinking = cut.replacements.length > 0 || restored?.unfolded ? thinkingAfterRepairs(planned) : [];
  if (thinking.length > cut.droppedThinking.length) {
    const freedTokens = cut.freedTokens + sumTokens(thinking) - sumTokens(cut.droppedThinking);
    cut = { ...cut, droppedThinking: thinking, freedTokens };
  }
  if (restored) {
    const { blocks, addedTokens, unfolded } = restored;
    // The cache is lost from the first block that is mended or cut, and what was put back is no saving.
    const firsts = new Set([cut.firstEdit, unfolded && planned.branch.firstBreak?.blocks[0]]);
    cut = {
      ...cut,
      firstEdit: blocks.find((block) => firsts.has(block)),
      freedTokens: cut.freedTokens - addedTokens,
      contentTokens: cut.contentTokens - addedTokens,
    };
  }
  // History that is missing from the file is not sent on resume, and is not lagan's saving.
  const tokensBefore =
    nextRequestTokens(conversation, window) - (branch.partial ? window.unattributedTokens : 0);
  const tokensAfter = tokensBefore - cut.freedTokens;
  return { session, options, advice, cut, tokensBefore, tokensAfter, ...(restored && { restored }) };
}

export function makeForking(
  session: Session,
  source: OpenWindow,
  models: ModelTable,
  earlier?: EarlierCuts,
): Forking {
  const { id, branch, transcript } = session;
  const { file } = transcript;
  return {
    source,
    recallAdvice: bashAdvice,
    plan: (options, advice) => planFork(session, options, advice, earlier),
    findLine: (block, plan) => plannedSession(plan, session).transcript.rows[block.source]!.line,
    withWriter(plan, work) {
      if (branch.sidechain)
        throw new LaganError(
          `${file} is a subagent's transcript, which Claude Code cannot resume. Trim its parent session.`,
          "refused",
        );
      if (branch.rows.length === 0) return undefined;
      const planned = plannedSession(plan, session);
      return withRowBytes(file, (bytes) =>
        work({
          blockContent: contentReader(planned, bytes),
          places: (out) => forkPlaces(session, plan, out),
          write: (fork, edits, start, write) =>
            writeFork(planned, bytes, { id: fork.id, plan, edits, start }, write),
        }),
      );
    },
    withHistory(work) {
      const mended = earlier && restoreSession(session, cutOptions({}), () => "", earlier)?.session;
      return withRowBytes(file, (bytes) => work(readHistory(session, mended ?? session, bytes)));
    },
    copyState: (fork) => copyTasks(file, fork.path),
    resume: (fork, project = transcript.cwd) => planResume(fork?.id ?? id, fork?.path ?? file, project),
    snapshotSource: (lastPrompt) => snapshotSource(session, lastPrompt, models),
    sessionFolder,
    branchFiles: planBranchFiles,
  };
}
