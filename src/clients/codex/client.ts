// Codex as a `Client`: one rollout for each session and each subagent.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asString } from "../../base/json.ts";
import { parseEpochMs } from "../../base/time.ts";
import { withFile } from "../../system/files.ts";
import { fromLastLine } from "../../system/lines.ts";
import { shellWord } from "../../system/shell-words.ts";
import type { Client, FileState } from "../client.ts";
import { statFile, translatedReader } from "../translated/client.ts";
import { timedUuid, timeInUuid, type ClientDialect } from "../translated/dialect.ts";
import {
  parseAgent,
  codexHome,
  goesOnFrom,
  readMeta,
  rolloutFolders,
  threadId,
  rolloutsAround,
  isCompressed,
  revertTime,
  rolloutId,
  readUnpacked,
} from "./files.ts";
import { HOOK_TOOL } from "./hook.ts";
import { codexSession, lastAnsweredInCodex } from "./lookup.ts";
import { readThreadName } from "./names.ts";
import { readRollout } from "./rollout.ts";
import { codexSummariser } from "./summary-settings.ts";
import { maxLogChars } from "./truncation.ts";

const CODEX = { command: "codex", title: "Codex" };

const readAgent = (file: string): ReturnType<typeof parseAgent> =>
  unlessFault(() => parseAgent(readMeta(file)));

function readFileState(file: string): FileState {
  const { size, mtimeMs, ctimeMs, ino } = statFile(file);
  return { size, mtimeMs, ctimeMs, ino, named: readThreadName(file) };
}

const parseTimestamp = (line: string): number | undefined =>
  parseEpochMs(/"timestamp":"([^"]+)"/.exec(line)?.[1]) || undefined;

function readLastActivity(file: string): number {
  const whole = readUnpacked(file);
  if (whole) return parseTimestamp(whole.toString("utf8", whole.lastIndexOf("\n", -2) + 1)) ?? 0;
  return withFile(file, (fd, size) => fromLastLine(fd, size, parseTimestamp)) ?? 0;
}

const dialect: ClientDialect = {
  program: CODEX,
  summariser: codexSummariser,
  read: readRollout,
  maxLogChars,
  sessionId: threadId,
  newId: timedUuid,
  place: (id, folder) => ({
    path: path.join(folder, `rollout-${timeInUuid(id).slice(0, 19).replaceAll(":", "-")}-${id}.jsonl`),
  }),
  // An archived session cannot be resumed.
  chooseFolder: (_, beside) =>
    beside && !beside.includes("archived_sessions")
      ? path.dirname(beside)
      : path.join(codexHome(), "sessions", ...new Date().toISOString().slice(0, 10).split("-")),
  resumeArgs: (id) => ["resume", id],
};

export const codex: Client = {
  name: "codex",
  program: CODEX,
  files: {
    folders: () => rolloutFolders(),
    ownFolders: () => [codexHome()],
    depth: 5,
    timeKey: "timestamp",
    classify: (name) => (threadId(name) ? "session" : undefined),
    isAgent: (file) => readAgent(file) !== undefined,
    // A thread that has gone back has its earlier text in other files.
    isPlain: (file) => !isCompressed(file) && revertTime(file) === 0,
    nameOfCopy: (id, opening) =>
      opening.includes('"type":"session_meta"') ? `rollout-copy-${id}.jsonl` : undefined,
    // Ids begin with the time, and a subagent begins after its session.
    relatedPaths: (file) =>
      rolloutsAround(file).filter((each) =>
        threadId(each) === threadId(file)
          ? rolloutId(each) !== rolloutId(file)
          : threadId(each) > threadId(file) && readAgent(each)?.session === threadId(file),
      ),
    describeAgent: (file) => ({
      parent: rolloutsAround(file).find(
        (each) => threadId(each) === readAgent(file)?.parent && readAgent(each),
      ),
    }),
    goesOnFrom,
    workingFolder: (file) => asString(readMeta(file).cwd),
    lastActiveAt: readLastActivity,
    readState: readFileState,
    // A copy that ends at the same time loses to a file that Codex can resume, and then to the older file.
    rank: (file) => [
      revertTime(file),
      readLastActivity(file),
      Number(/[/\\]sessions[/\\]/.test(file)),
      -readFileState(file).ctimeMs,
    ],
    sessionId: threadId,
    lastAnsweredAt: lastAnsweredInCodex,
  },
  quota: { readReadings: (file) => readRollout(file, { skim: true }).readings?.() ?? [] },
  sender: {
    userAgent: /^codex/i,
    summariser: codexSummariser,
    // Codex shortens a result to 10,000 tokens, so this is four of the longest.
    largeStepTokens: 40_000,
    // Without this, on models before GPT-5.6, Codex adds all earlier turns' reasoning to its count of the window, even
    // that of folded responses. Sending it assumes that such reasoning is not in those models' windows.
    replyHeaders: { "x-reasoning-included": "true" },
    readFacts(id) {
      const { windowTokens, provider } = codexSession(id) ?? {};
      return { windowTokens, provider };
    },
  },
  hook: { tool: HOOK_TOOL, answer: async (call) => (await import("./guarding.ts")).answerHook(call) },
  levers: {
    withModel: (model) => `codex --model ${shellWord(model)}`,
    withEffort: (effort) => `codex -c model_reasoning_effort=${effort}`,
    lightRun: "codex exec -c model_reasoning_effort=low",
    instructionsFile: "~/.codex/AGENTS.md",
  },
  launcher: async () => (await import("./launcher.ts")).launcher,
  setup: { cuts: false, installer: async () => (await import("./installer.ts")).installer },
  receiver: async () => (await import("./receiving.ts")).codexReceiver(dialect),
  reading: translatedReader(dialect, readFileState),
};
