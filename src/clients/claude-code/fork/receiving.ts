// Writes a session that is moved from another client as a transcript whose history is one summary.
import { randomUUID } from "node:crypto";
import path from "node:path";
import { TYPICAL_PREFIX_TOKENS } from "../../../core/conversation/weights.ts";
import { inferSummariser } from "../../../core/cut/summary.ts";
import type { Arrival, MakeReceiver } from "../../moving.ts";
import { defaultRoots } from "../locate.ts";
import { readChosenModel, readSummarySettings } from "../summary-settings.ts";
import { FORK_RECORD } from "../transcript/rows.ts";
import { bashAdvice, planResume, sessionFolder } from "./places.ts";

/** It has no response, so the client takes the model from the user's settings. */
function formatTranscript(
  sessionId: string,
  { name, cwd, history, closing, sourceId, tokens }: Arrival,
): string {
  const user = (content: string): object => ({ type: "user", message: { role: "user", content } });
  const rows = [
    {
      type: "system",
      subtype: "compact_boundary",
      content: "History moved from another client",
      level: "info",
      compactMetadata: { trigger: "manual", preTokens: 0 },
    },
    { ...user(history), isVisibleInTranscriptOnly: true, isCompactSummary: true },
    ...(closing ? [user(closing)] : []),
  ];
  const uuids = rows.map(() => randomUUID());
  const common = { timestamp: new Date().toISOString(), entrypoint: "cli", cwd, sessionId };
  return [
    ...rows.map((row, i) => ({
      parentUuid: uuids[i - 1] ?? null,
      isSidechain: false,
      ...row,
      uuid: uuids[i],
      ...common,
    })),
    { type: "custom-title", customTitle: name, sessionId },
    { type: FORK_RECORD, v: 1, sessionId, sourceId, tokens, prefixTokens: TYPICAL_PREFIX_TOKENS },
  ]
    .map((record) => `${JSON.stringify(record)}\n`)
    .join("");
}

export const receiver: MakeReceiver = (project, models, args) => {
  const { id, windowTokens } = readChosenModel(args);
  const model = models(id);
  return {
    model,
    thresholdTokens: inferSummariser(model, readSummarySettings(args), { windowTokens }).thresholdTokens,
    prefixTokens: TYPICAL_PREFIX_TOKENS,
    folder: sessionFolder(project, defaultRoots(), null),
    recallAdvice: bashAdvice,
    newSession(folder) {
      const own = randomUUID();
      return { id: own, path: path.join(folder, `${own}.jsonl`), existed: false };
    },
    text: (fork, arrival) => formatTranscript(fork.id, arrival),
    resume: (fork) => planResume(fork.id, fork.path, project),
  };
};
