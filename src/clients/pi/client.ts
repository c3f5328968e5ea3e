// pi as a `Client`: one file for each session, in a folder for each project.
import path from "node:path";
import { asString } from "../../base/json.ts";
import { isFolder } from "../../system/files.ts";
import { shellWord } from "../../system/shell-words.ts";
import type { Client } from "../client.ts";
import { extendedBy } from "../setup/installer.ts";
import { statFile, translatedReader } from "../translated/client.ts";
import { timedUuid, timeInUuid, type ClientDialect } from "../translated/dialect.ts";
import { firstRecord } from "../translated/records.ts";
import {
  idInName,
  piHome,
  parentAgentFile,
  piSessionId,
  sessionAbove,
  chooseSessionFolder,
  sessionFolders,
} from "./files.ts";
import { readPiSession } from "./session.ts";
import { piSummariser } from "./summary-settings.ts";

const PI = { command: "pi", title: "pi" };

const isChild = (file: string): boolean => sessionAbove(file) !== undefined;

const dialect: ClientDialect = {
  program: PI,
  summariser: piSummariser,
  read: readPiSession,
  sessionId: piSessionId,
  newId: timedUuid,
  place: (id, folder) => ({
    path: path.join(folder, `${timeInUuid(id).replace(/[:.]/g, "-")}_${id}.jsonl`),
  }),
  // A subagent's folder is no place for a session that is to be resumed.
  chooseFolder: (project, beside) =>
    beside && !sessionAbove(beside) ? path.dirname(beside) : chooseSessionFolder(project),
  resumeArgs: (_, file) => ["--session", file],
};

export const pi: Client = {
  name: "pi",
  program: PI,
  files: {
    folders: sessionFolders,
    ownFolders: () => [piHome()],
    depth: 3,
    timeKey: "timestamp",
    classify: (name) => (idInName(name) ? "session" : undefined),
    claims: isChild,
    isAgent: isChild,
    relatedPaths: (file) => [file.replace(/\.jsonl$/i, "")].filter(isFolder),
    describeAgent: (file) => ({ parent: parentAgentFile(file) }),
    // pi only adds to a file. Of two of one size, the later is the copy.
    rank(file) {
      const { size, ctimeMs } = statFile(file);
      return [size, -ctimeMs];
    },
    nameOfCopy: (id, opening) =>
      opening.startsWith('{"type":"session",') ? `0000-00-00T00Z_${id}.jsonl` : undefined,
    workingFolder: (file) => asString(firstRecord(file).cwd),
    sessionId: piSessionId,
  },
  sender: { userAgent: /^pi(?: |$)/, summariser: piSummariser },
  levers: {
    withModel: (model) => `pi --model ${shellWord(model)}`,
    withEffort: (effort) => `pi --thinking ${effort}`,
    instructionsFile: "~/.pi/agent/AGENTS.md",
  },
  ...extendedBy("pi", async () => (await import("./extension.ts")).piExtension),
  receiver: async () => (await import("./receiving.ts")).piReceiver(dialect),
  reading: translatedReader(dialect),
};
