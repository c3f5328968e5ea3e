// opencode as a `Client`. Its sessions are rows of one database, which only opencode itself ever writes.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { localFolder } from "../../system/files.ts";
import { askProgram } from "../../system/programs.ts";
import type { Client, FileState } from "../client.ts";
import { extendedBy } from "../setup/installer.ts";
import { statFile, translatedReader } from "../translated/client.ts";
import type { ClientDialect } from "../translated/dialect.ts";
import { idStamp, idTicks } from "./copies.ts";
import {
  databasePath,
  databases,
  isDatabase,
  listSessions,
  usualDatabase,
  type SessionRow,
} from "./database.ts";
import { isSecondVersion, OPENCODE, opencodeFolder } from "./program.ts";
import { opencodeId, readOpencodeSession, findRootId } from "./session.ts";
import { clearsResults, opencodeSummariser } from "./summary-settings.ts";

const PRUNES =
  "opencode would clear logs, since its compaction.prune is on, so this fork has only pointers. Turn that off to fold.";

const findListing = (file: string): SessionRow | undefined => {
  const database = databasePath(file);
  return database === undefined ? undefined : listSessions(database).get(opencodeId(file));
};

function readState(file: string): FileState {
  const state = databasePath(file) ? findListing(file) : statFile(file);
  if (state) return state;
  throw new LaganError(`Cannot read ${file}: there is no such session.`);
}

const findParentId = (file: string): string | undefined =>
  unlessFault(() =>
    databasePath(file) ? findListing(file)?.parent : readOpencodeSession(file).agent?.session,
  );

const contents = (database: string): string[] =>
  Array.from(listSessions(database).keys(), (id) => `${database}#${id}`);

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
  askProgram(OPENCODE, args, cwd, { ...process.env, OPENCODE_DB: database });
}

const dialect: ClientDialect = {
  program: OPENCODE,
  summariser: opencodeSummariser,
  whyNoLogs: (session) => (clearsResults(session) ? PRUNES : undefined),
  read: readOpencodeSession,
  sessionId: opencodeId,
  // A session's id begins with its time inverted, so that the newest sorts first.
  newId: (hex, at) => `ses_${idStamp(~(idTicks(at) + BigInt(`0x${hex.slice(-3)}`)))}${hex.slice(0, 14)}`,
  // In a database's folder a fork goes into that database, and anywhere else it is an export.
  place(id, folder, source) {
    const own = (source && databasePath(source.file)) ?? usualDatabase();
    const database = [own, path.join(folder, "opencode.db")].find(
      (each) => path.dirname(each) === folder && (each === own || fs.existsSync(each)),
    );
    if (database === undefined) return { path: path.join(folder, `${id}.json`) };
    return { path: `${database}#${id}`, install: (exported) => importInto(database, exported) };
  },
  chooseFolder: (_, beside) => path.dirname(beside ?? usualDatabase()),
  resumeArgs: (id) => ["-s", id],
};

export const opencode: Client = {
  name: "opencode",
  program: OPENCODE,
  files: {
    folders: databases,
    ownFolders: () => [opencodeFolder("CONFIG"), opencodeFolder("DATA")],
    depth: 3,
    classify(name) {
      if (isDatabase(name)) return "database";
      return /#ses_\w+$|^ses_\w+\.json$/.test(name) ? "session" : undefined;
    },
    contents,
    readState,
    // A backup that goes no further loses to the database that opencode uses, and an export to any database.
    rank: (file) => [
      unlessFault(() => findListing(file))?.mtimeMs ?? 0,
      Number(databasePath(file) === usualDatabase()),
      readState(file).size,
    ],
    isAgent: (file) => findParentId(file) !== undefined,
    isPlain: (file) => databasePath(file) === undefined,
    nameOfCopy: (id, opening) =>
      opening.startsWith('{"info":') ? `${id.startsWith("ses_") ? id : "ses_copy"}.json` : undefined,
    relatedPaths(file) {
      const database = databasePath(file);
      const all = database ? contents(database) : [];
      return all.filter(
        (each) => findParentId(each) && findRootId(each, findParentId(each)!) === opencodeId(file),
      );
    },
    describeAgent(file) {
      const parent = `${databasePath(file)}#${findParentId(file)}`;
      return { parent: findParentId(parent) && parent };
    },
    workingFolder: (file) => findListing(file)?.folder ?? readOpencodeSession(file).project,
    sessionId: opencodeId,
  },
  sender: { userAgent: /^opencode/i, summariser: opencodeSummariser },
  launcher: async () => (await import("./launcher.ts")).launcher,
  // Its `--model` needs the provider too, which a bill does not keep.
  levers: { instructionsFile: "~/.config/opencode/AGENTS.md" },
  ...extendedBy("opencode", async () => (await import("./extension.ts")).opencodeExtension),
  receiver: async () => (await import("./receiving.ts")).opencodeReceiver(dialect),
  reading: translatedReader(dialect, readState),
};
