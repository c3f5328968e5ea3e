// Reads opencode's SQLite file, and only its sessions' tables: others hold the user's credentials.
// A session in it goes by the path `DATABASE#ID`.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { asCount, asString, parseJson } from "../../base/json.ts";
import { fileStamp, listFolder } from "../../system/files.ts";
import type { FileState } from "../client.ts";
import { nativeOf, type Native } from "../translated/session.ts";

interface Database {
  prepare(sql: string): { all(...values: string[]): Native[] };
  close(): void;
}

/** As `opencode export` prints it. A 1.x message has `info` and `parts`, and a 2.x one a `type`. */
export interface Export {
  readonly info: Native;
  readonly messages: readonly Native[];
  /** The other version's copy of the session. */
  readonly twin?: readonly Native[];
}

/** Only for showing progress, and for judging whether a session is too large to replay in passing. */
const USUAL_MESSAGE_BYTES = 8000;

export const isDatabase = (name: string): boolean =>
  /^opencode[\w.-]*\.db$/i.test(name) || name === path.basename(process.env.OPENCODE_DB ?? "");
export const databaseOf = (file: string): string | undefined => /^(.+)#ses_\w+$/.exec(file)?.[1];
export const configFolder = (): string =>
  path.join(process.env.XDG_CONFIG_HOME || path.join(os.homedir(), ".config"), "opencode");
export const dataFolder = (): string =>
  path.join(process.env.XDG_DATA_HOME || path.join(os.homedir(), ".local", "share"), "opencode");
export const usualDatabase = (): string =>
  path.resolve(dataFolder(), process.env.OPENCODE_DB || "opencode.db");

/** Each release channel has its own. */
export function databases(): string[] {
  const names = (unlessFault(() => listFolder(dataFolder())) ?? [])
    .map(({ name }) => name)
    .filter(isDatabase);
  return process.env.OPENCODE_DB ? [usualDatabase()] : names.map((name) => path.join(dataFolder(), name));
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
  // With no log beside it nobody has it open, and SQLite would otherwise leave one there.
  return new sqlite.DatabaseSync(
    fs.existsSync(`${file}-wal`) ? file : `${pathToFileURL(file).href}?immutable=1`,
    { readOnly: true },
  );
}

function withDatabase<T>(
  file: string,
  work: (rows: (table: string, sql: string, ...values: string[]) => Native[]) => T,
): T {
  let database: Database | undefined;
  try {
    const open = (database = connect(file));
    const tables = new Set(
      open
        .prepare("select name from sqlite_master")
        .all()
        .map(({ name }) => name),
    );
    if (!tables.has("session") && !tables.has("session_v2"))
      throw new LaganError(`Cannot read ${file}: it has none of the tables that lagan knows.`);
    return work((table, sql, ...values) => (tables.has(table) ? open.prepare(sql).all(...values) : []));
  } catch (error) {
    if (error instanceof Error && "errcode" in error)
      throw new LaganError(`Cannot read ${file}: ${error.message}.`);
    throw error;
  } finally {
    database?.close();
  }
}

export interface Listed extends FileState {
  readonly parent: string | undefined;
  readonly folder: string;
}

const TABLES = [
  ["session", "message"],
  ["session_v2", "session_message"],
] as const;
const listings = new Map<string, { stamp: string; sessions: Map<string, Listed> }>();

export function sessionsIn(file: string): ReadonlyMap<string, Listed> {
  const stamp = fileStamp(file) + fileStamp(`${file}-wal`);
  if (listings.get(file)?.stamp === stamp) return listings.get(file)!.sessions;
  const sessions = new Map<string, Listed>();
  withDatabase(file, (rows) => {
    for (const [table, messages] of TABLES) {
      const sql = `select s.id, s.parent_id, s.directory, max(s.time_updated, max(m.time_updated)) as at, count(*) as count from ${table} s join ${messages} m on m.session_id = s.id group by s.id`;
      for (const { id, parent_id, directory, at, count } of rows(table, sql)) {
        const twin = sessions.get(String(id));
        const mtimeMs = Math.max(asCount(at), twin?.mtimeMs ?? 0);
        const size = asCount(count) * USUAL_MESSAGE_BYTES + (twin?.size ?? 0);
        sessions.set(String(id), {
          size,
          mtimeMs,
          ctimeMs: mtimeMs,
          ino: 0,
          parent: asString(parent_id),
          folder: String(directory),
        });
      }
    }
  });
  listings.set(file, { stamp, sessions });
  return sessions;
}

const dataOf = ({ data }: Native): Native => nativeOf(parseJson(String(data)));

/** With `skim`, a 1.x session comes without its parts, which are most of its bytes. */
export function exportOf(file: string, id: string, skim: boolean): Export {
  return withDatabase(file, (rows) => {
    const [first, second] = TABLES.map(
      ([table]) => rows(table, `select * from ${table} where id = ?`, id)[0],
    );
    const parts = new Map<unknown, Native[]>();
    for (const row of first && !skim
      ? rows("part", "select id, message_id, data from part where session_id = ? order by id", id)
      : []) {
      const part = { ...dataOf(row), id: row.id, sessionID: id, messageID: row.message_id };
      if (!parts.get(row.message_id)?.push(part)) parts.set(row.message_id, [part]);
    }
    const older = rows(
      "message",
      "select id, data from message where session_id = ? order by time_created, id",
      id,
    ).map((row) => ({
      info: { ...dataOf(row), id: row.id, sessionID: id },
      parts: parts.get(row.id) ?? [],
    }));
    const newer = (
      second
        ? rows(
            "session_message",
            "select id, type, data from session_message where session_id = ? order by seq",
            id,
          )
        : []
    ).map((row) => ({ ...dataOf(row), id: row.id, type: row.type }));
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
