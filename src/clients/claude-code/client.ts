// Claude Code as a `Client`: one JSON-lines transcript for each session, in a folder for each project.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { shellWord } from "../../system/shell-words.ts";
import type { Client } from "../client.ts";
import { scanTranscript } from "./billing/scan.ts";
import { readFlags } from "./client-state.ts";
import {
  classifyFile,
  findWorkingFolder,
  isFiledUnder,
  isNamedAsTranscript,
  readOpening,
} from "./identify.ts";
import { readLastAnswerTime, readLastMessageTime, readLastReplyTime } from "./last-answer.ts";
import { CLAUDE_CODE } from "./launch.ts";
import { appRoots, clientFolders, defaultRoots, listMatchingFiles, sessionId, sideFolder } from "./locate.ts";
import { readOffers } from "./offers.ts";
import { openTranscript } from "./open.ts";
import { readPassages } from "./passages.ts";
import { readPayment, signedInUser } from "./plan.ts";
import { hashConfigFolder, readRefusals } from "./quota.ts";
import { describeAgent } from "./subagents.ts";
import { readSummarySettings } from "./summary-settings.ts";
import { readToolHistory } from "./tool-history.ts";

export const claudeCode: Client = {
  name: "claude-code",
  program: CLAUDE_CODE,
  isUsual: true,
  files: {
    folders: () => [...defaultRoots(), ...appRoots()],
    ownFolders: clientFolders,
    sessionVariable: "CLAUDE_CODE_SESSION_ID",
    depth: 1,
    timeKey: "timestamp",
    classify: classifyFile,
    sessionId,
    relatedPaths: (file) => [sideFolder(file)],
    conversationKey: (file) => readOpening(file).firstUuid,
    isSession: (file) => isNamedAsTranscript(file) || readOpening(file).firstUuid !== undefined,
    workingFolder: findWorkingFolder,
    isFiledUnder,
    lastActiveAt: readLastMessageTime,
    lastAnsweredAt: readLastAnswerTime,
    savedOutputs: (file) =>
      unlessFault(() => listMatchingFiles(path.join(sideFolder(file), "tool-results"), /\.(?:txt|json)$/)) ??
      [],
    describeAgent,
  },
  reading: {
    scan: scanTranscript,
    open: openTranscript,
    passages: readPassages,
    readOffers,
    toolHistory: readToolHistory,
  },
  quota: { readReadings: readRefusals, signInFolder: hashConfigFolder, repliedAt: readLastReplyTime },
  receiver: async () => (await import("./fork/receiving.ts")).receiver,
  launcher: async () => (await import("./launcher.ts")).launcher,
  setup: {
    cuts: true,
    keepsWarm: true,
    installer: async () => (await import("./setup/installer.ts")).installer,
  },
  settings: {
    summary: readSummarySettings,
    flags: readFlags,
    payment: readPayment,
    user: signedInUser,
  },
  // test/reports/advice/settings.e2e.test.ts holds these to the real client.
  levers: {
    withModel: (model) => `claude --model ${shellWord(model)}`,
    withEffort: (effort) => `claude --effort ${effort}`,
    withLifetime: (ttl, agents) =>
      `CLAUDE_CODE_${agents === "main" ? "" : "SUBAGENT_"}PROMPT_CACHE_TTL=${ttl} claude`,
    cheaperSubagents: { model: "claude-sonnet-5-6", command: "CLAUDE_CODE_SUBAGENT_MODEL=sonnet claude" },
    lightRun: "claude -p --effort low",
    instructionsFile: "~/.claude/CLAUDE.md",
  },
  diet: async () => (await import("./setup/diet.ts")).diet,
  health: async () => (await import("./health.ts")).health,
  samples: async (now) => (await import("./samples/demo.ts")).prepareDemo(now),
};
