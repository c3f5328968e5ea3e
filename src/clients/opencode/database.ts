// Reads opencode's SQLite file, and only its sessions' tables: others hold the user's credentials.
// A session in it goes by the path `DATABASE#ID`.
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { groupBy } from "../../base/lists.ts";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { asCount, asString, parseJson } from "../../base/json.ts";
import { fileStamp, listFolder } from "../../system/files.ts";
import type { FileState } from "../client.ts";
import { asNative, type Native } from "../translated/session.ts";
import { opencodeFolder } from "./program.ts";

interface Database {
  prepare(sql: string): { all(...values: string[]): Native[] };
  close(): void;
}

/** As `opencode export` prints it. A 1.x message has `info` and `parts`, and a 2.x one a `type`. */
export interface Export {
  readonly info: Native;
  readonly messages: readonly Native[];
  /** If 1.x and 2.x both have the session in their tables: the messages of the one that is not shown. */
  readonly twin?: readonly Native[];
}

/** Only for showing progress, and for judging whether a session is too large to replay in passing. */
const USUAL_MESSAGE_BYTES = 8000;

export const isDatabase = (name: string): boolean =>
  /^opencode[\w.-]*\.db$/i.test(name) || name === path.basename(process.env.OPENCODE_DB ?? "");
/** Undefined for a path that is no session in a database. */
export const databasePath = (file: string): string | undefined => /^(.+)#ses_\w+$/.exec(file)?.[1];
export const usualDatabase = (): string =>
  path.resolve(opencodeFolder("DATA"), process.env.OPENCODE_DB || "opencode.db");

/** Each release channel has a database of its own. */
export function databases(): string[] {
  if (process.env.OPENCODE_DB) return [usualDatabase()];
  const folder = opencodeFolder("DATA");
  const entries = unlessFault(() => listFolder(folder)) ?? [];
  return entries.flatMap(({ name }) => (isDatabase(name) ? path.join(folder, name) : []));
}

function connect(file: string): Database {
  // Loading it prints a warning that means nothing to lagan's user.
  const { emitWarning } = process as { emitWarning: unknown };
  Object.assign(process, { emitWarning: () => undefined });
  const sqlite = process.getBuiltinModule?.("node:sqlite") as
    | { DatabaseSync: new (file: string, options: object) => Database }
    | undefined;
  Object.assign(process, { emitWarning });
  if (!sqlite)
    throw new LaganError(
      `opencode's sessions need Node 22.13 or later, and this is ${process.versions.node}.`,
      "refused",
    );
  // With no -wal file beside it, nobody has the database open. It is then opened as immutable, or SQLite would
  // create one.
  return new sqlite.DatabaseSync(
    fs.existsSync(`${file}-wal`) ? file : `${pathToFileURL(file).href}?immutable=1`,
    { readOnly: true },
  );
}

/** Runs a query, and gives no rows if the database lacks that table. */
type RunQuery = (table: string, sql: string, ...values: string[]) => Native[];

function withDatabase<T>(file: string, work: (query: RunQuery) => T): T {
  let database: Database | undefined;
  try {
    database = connect(file);
    const names = database.prepare("select name from sqlite_master").all();
    const tables = new Set(names.map(({ name }) => name));
    if (!tables.has("session") && !tables.has("session_v2"))
      throw new LaganError(`Cannot read ${file}: it has none of the tables that lagan knows.`);
    return work((table, sql, ...values) => (tables.has(table) ? database!.prepare(sql).all(...values) : []));
  } catch (error) {
    if (error instanceof Error && "errcode" in error)
      throw new LaganError(`Cannot read ${file}: ${error.message}.`);
    throw error;
  } finally {
    database?.close();
  }
}

export interface SessionRow extends FileState {
  readonly parent: string | undefined;
  readonly folder: string;
}

/** The tables of sessions and of their messages, in 1.x and then in 2.x. */
const TABLES = [
  ["session", "message"],
  ["session_v2", "session_message"],
] as const;
const listings = new Map<string, { stamp: string; sessions: Map<string, SessionRow> }>();

/** By id. The database is read again only when it has changed. */
export function listSessions(file: string): ReadonlyMap<string, SessionRow> {
  const stamp = fileStamp(file) + fileStamp(`${file}-wal`);
  if (listings.get(file)?.stamp === stamp) return listings.get(file)!.sessions;
  const sessions = new Map<string, SessionRow>();
  withDatabase(file, (query) => {
    for (const [table, messages] of TABLES) {
      const sql = `select s.id, s.parent_id, s.directory, max(s.time_updated, max(m.time_updated)) as at, count(*) as count from ${table} s join ${messages} m on m.session_id = s.id group by s.id`;
      for (const { id, parent_id, directory, at, count } of query(table, sql)) {
        const twin = sessions.get(String(id));
        const mtimeMs = Math.max(asCount(at), twin?.mtimeMs ?? 0);
        const size = asCount(count) * USUAL_MESSAGE_BYTES + (twin?.size ?? 0);
        const state = { size, mtimeMs, ctimeMs: mtimeMs, ino: 0 };
        sessions.set(String(id), { ...state, parent: asString(parent_id), folder: String(directory) });
      }
    }
  });
  listings.set(file, { stamp, sessions });
  return sessions;
}

const parseData = ({ data }: Native): Native => asNative(parseJson(String(data)));

/** With `skim`, a 1.x session comes without its parts, which are most of its bytes. */
export function readExport(file: string, id: string, skim: boolean): Export {
  return withDatabase(file, (query) => {
    const select = (columns: string, table: string, order: string): Native[] =>
      query(table, `select ${columns} from ${table} where session_id = ? order by ${order}`, id);
    const [first, second] = TABLES.map(
      ([table]) => query(table, `select * from ${table} where id = ?`, id)[0],
    );
    const partRows = first && !skim ? select("id, message_id, data", "part", "id") : [];
    const parts = groupBy(partRows, (row) => row.message_id);
    const older = select("id, data", "message", "time_created, id").map((row) => ({
      info: { ...parseData(row), id: row.id, sessionID: id },
      parts: (parts.get(row.id) ?? []).map((part) => ({
        ...parseData(part),
        id: part.id,
        sessionID: id,
        messageID: row.id,
      })),
    }));
    const newerRows = second ? select("id, type, data", "session_message", "seq") : [];
    const newer = newerRows.map((row) => ({ ...parseData(row), id: row.id, type: row.type }));
    // 2.x copies a 1.x session under the same ids, and either may have gone on with it.
    const isNewer = second !== undefined && asCount(second.time_updated) >= asCount(first?.time_updated);
    const row = isNewer ? second : first;
    if (!row) throw new LaganError(`${file} has no session ${id}.`);
    const { slug, directory, version, title, project_id: projectID } = row;
    const info = {
      id,
      projectID,
      parentID: row.parent_id ?? undefined,
      title,
      time: { created: row.time_created, updated: row.time_updated },
      metadata: parseJson(String(row.metadata)) ?? undefined,
      ...(isNewer ? { location: { directory } } : { slug, directory, version }),
    };
    return isNewer ? { info, messages: newer, twin: older } : { info, messages: older, twin: newer };
  });
}
