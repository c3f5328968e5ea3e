// Claude Code as a `Client`: one JSON-lines transcript for each session, in a folder for each project.
import { readFlags, stateFile } from "./client-state.ts";
import { passagesOf, savedOutputsOf } from "./passages.ts";
import { offersIn } from "./offers.ts";
import * as quota from "./quota.ts";
import { withFile } from "../../system/files.ts";
import { fromLastLine } from "../../system/lines.ts";
import { shellWord } from "../../system/shell-words.ts";
import type { Client } from "../client.ts";
import { scanTranscript } from "./billing/scan.ts";
import { folderOf, identify, isFiledUnder, isNamedAsTranscript, roleOf } from "./identify.ts";
import { lastAnsweredAt } from "./last-answer.ts";
import { CLAUDE_CODE } from "./launch.ts";
import { appRoots, defaultRoots, clientFolders } from "./locate.ts";
import { openTranscript } from "./open.ts";
import { readPayment, signedInUser } from "./plan.ts";
import { describeAgent } from "./subagents.ts";
import { readSummarySettings } from "./summary-settings.ts";
import { readToolHistory } from "./tool-history.ts";
import { sessionId } from "./transcript/session.ts";

function messageTimestamp(line: string): string | undefined {
  if (!/"type": ?"(?:user|assistant)"/.test(line)) return undefined;
  return [...line.matchAll(/"timestamp": ?"([^"]+)"/g)].at(-1)?.[1];
}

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
    roleOf,
    sessionId,
    relatedPaths: (file) => [file.replace(/\.jsonl$/i, "")],
    conversationIn: (file) => identify(file).firstUuid,
    isSession: (file) => isNamedAsTranscript(file) || identify(file).firstUuid !== undefined,
    folderOf,
    isFiledUnder,
    lastActiveAt: (file) =>
      withFile(file, (fd, sizeBytes) => Date.parse(fromLastLine(fd, sizeBytes, messageTimestamp) ?? "") || 0),
    lastAnsweredAt: (id, roots) => lastAnsweredAt(roots, id),
    savedOutputs: savedOutputsOf,
    describeAgent,
  },
  reading: {
    scan: scanTranscript,
    open: openTranscript,
    passages: passagesOf,
    offersIn,
    toolHistory: readToolHistory,
  },
  quota,
  receiver: async () => (await import("./fork/receiving.ts")).receiver,
  launcher: async () => (await import("./launcher.ts")).launcher,
  setup: {
    cuts: true,
    keepsWarm: true,
    installer: async () => (await import("./setup/installer.ts")).installer,
  },
  settings: {
    summary: readSummarySettings,
    flags(named) {
      const file = stateFile(named);
      return file === undefined ? undefined : readFlags(file);
    },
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
