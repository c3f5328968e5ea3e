// opencode as a `Client`. Its sessions are rows of one database, which only opencode itself ever writes.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { attempt, localFolder } from "../../system/files.ts";
import { ask } from "../../system/programs.ts";
import type { Client, FileState } from "../client.ts";
import { extendedBy } from "../setup/installer.ts";
import { translatedReader } from "../translated/client.ts";
import type { Dialect } from "../translated/forking.ts";
import {
  databaseOf,
  databases,
  isDatabase,
  sessionsIn,
  usualDatabase,
  configFolder,
  dataFolder,
  type Listed,
} from "./database.ts";
import { isSecondVersion, OPENCODE } from "./program.ts";
import { opencodeId, readOpencodeSession, rootOf } from "./session.ts";
import { clearsResults, opencodeSummariser } from "./summary-settings.ts";

const PRUNES =
  "opencode would clear logs, since its compaction.prune is on, so this fork has only pointers. Turn that off to fold.";

const listed = (file: string): Listed | undefined => {
  const database = databaseOf(file);
  return database === undefined ? undefined : sessionsIn(database).get(opencodeId(file));
};

function stateOf(file: string): FileState {
  const state = databaseOf(file) ? listed(file) : attempt(`read ${file}`, () => fs.statSync(file));
  if (state) return state;
  throw new LaganError(`Cannot read ${file}: there is no such session.`);
}

const parentOf = (file: string): string | undefined =>
  unlessFault(() => (databaseOf(file) ? listed(file)?.parent : readOpencodeSession(file).agent?.session));

const contents = (database: string): string[] =>
  Array.from(sessionsIn(database).keys(), (id) => `${database}#${id}`);

function importInto(database: string, exported: string): void {
  const { version, project } = readOpencodeSession(exported, { skim: true });
  const isSecond = version === "2";
  if (isSecond !== isSecondVersion())
    throw new LaganError(
      `The session is in the form of opencode ${isSecond ? 2 : 1}.x, and the one on the PATH is not. Open it there once, or pass --out.`,
      "refused",
    );
  const cwd = localFolder(project);
  const args = isSecond ? ["session", "import", "--standalone", exported] : ["import", exported];
  ask(OPENCODE, args, cwd, { ...process.env, OPENCODE_DB: database });
}

const dialect: Dialect = {
  program: OPENCODE,
  summariser: opencodeSummariser,
  whyNoLogs: (session) => (clearsResults(session) ? PRUNES : undefined),
  read: readOpencodeSession,
  sessionId: opencodeId,
  // Its ids begin with a time that counts down.
  newId: (hex, at) =>
    `ses_${(~(BigInt(Math.floor(at)) * 4096n + BigInt(`0x${hex.slice(-3)}`)) & 0xffffffffffffn).toString(16).padStart(12, "0")}${hex.slice(0, 14)}`,
  // In a database's folder a fork goes into that database, and anywhere else it is an export.
  place(id, folder, source) {
    const own = (source && databaseOf(source.file)) ?? usualDatabase();
    const database = [own, path.join(folder, "opencode.db")].find(
      (each) => path.dirname(each) === folder && (each === own || fs.existsSync(each)),
    );
    if (database === undefined) return { path: path.join(folder, `${id}.json`) };
    return { path: `${database}#${id}`, install: (exported) => importInto(database, exported) };
  },
  folderFor: (_, beside) => path.dirname(beside ?? usualDatabase()),
  resumeArgs: (id) => ["-s", id],
};

export const opencode: Client = {
  name: "opencode",
  program: OPENCODE,
  files: {
    folders: databases,
    ownFolders: () => [configFolder(), dataFolder()],
    depth: 3,
    roleOf: (name) =>
      isDatabase(name) ? "database" : /#ses_\w+$|^ses_\w+\.json$/.test(name) ? "session" : undefined,
    contents,
    stateOf,
    // A backup that goes no further loses to the database that opencode uses, and an export to any database.
    rankOf: (file) => [
      unlessFault(() => listed(file))?.mtimeMs ?? 0,
      Number(databaseOf(file) === usualDatabase()),
      stateOf(file).size,
    ],
    isAgent: (file) => parentOf(file) !== undefined,
    isPlain: (file) => databaseOf(file) === undefined,
    nameOfCopy: (id, opening) =>
      opening.startsWith('{"info":') ? `${id.startsWith("ses_") ? id : "ses_copy"}.json` : undefined,
    relatedPaths(file) {
      const database = databaseOf(file);
      return (database ? contents(database) : []).filter(
        (each) => parentOf(each) && rootOf(each, parentOf(each)!) === opencodeId(file),
      );
    },
    describeAgent(file) {
      const parent = `${databaseOf(file)}#${parentOf(file)}`;
      return { parent: parentOf(parent) && parent };
    },
    folderOf: (file) => listed(file)?.folder ?? readOpencodeSession(file).project,
    sessionId: opencodeId,
  },
  sender: { userAgent: /^opencode/i, summariser: opencodeSummariser },
  launcher: async () => (await import("./launcher.ts")).launcher,
  // Its `--model` needs the provider too, which a bill does not keep.
  levers: { instructionsFile: "~/.config/opencode/AGENTS.md" },
  ...extendedBy("opencode", async () => (await import("./extension.ts")).opencodeExtension),
  receiver: async () => (await import("./receiving.ts")).opencodeReceiver(dialect),
  reading: translatedReader(dialect, stateOf),
};
