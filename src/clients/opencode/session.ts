// Reads one of opencode's sessions as a `Translated`, from its database or from an export.
import { LaganError } from "../../base/errors.ts";
import { JsonBytes } from "../../base/json-spans.ts";
import { asString, parseJson, valueAt } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import { Warnings } from "../../base/warnings.ts";
import { readWhole } from "../../system/files.ts";
import { warnUnknown } from "../translated/records.ts";
import {
  asNative,
  asNatives,
  parseSourceNote,
  type ApiRequest,
  type MessagePiece,
  type Native,
  type PieceEra,
  type ReadOptions,
  type Translated,
} from "../translated/session.ts";
import { keepSpelling } from "../translated/spelling.ts";
import { exportBytes, spellFork } from "./copies.ts";
import { databasePath, readExport, listSessions, type Export } from "./database.ts";
import {
  creationTime,
  messageInfo,
  isSummary,
  modelName,
  translateMessage,
  parseRequest,
} from "./messages.ts";

/** Empty for a path that is neither a session in a database nor an export. */
export const opencodeId = (file: string): string =>
  /(?:#|^|[/\\])(ses_\w+)(?:\.json)?$/.exec(file)?.[1] ?? "";

function keepSpellings({ messages }: Export, whole: Buffer): void {
  const json = new JsonBytes(whole.toString("latin1", whole.indexOf("{")));
  for (const [i, message] of messages.entries()) {
    const span = json.find(["messages", i]);
    if (span) keepSpelling(message, json.raw.slice(span.start, span.end));
  }
}

function load(file: string, { bytes, skim = false }: ReadOptions): Export {
  const database = databasePath(file);
  if (database && !bytes) return readExport(database, opencodeId(file), skim);
  const whole = bytes ?? readWhole(file);
  const { info, messages } = asNative(parseJson(whole.toString().trim()));
  if (!info || !Array.isArray(messages))
    throw new LaganError(`Cannot read ${file}: it is not an export of opencode's.`);
  const session = { info: asNative(info), messages: asNatives(messages) };
  if (!skim) keepSpellings(session, whole);
  return session;
}

/** The session that a subagent works for: its parent's parent, and so on to the top. */
export function findRootId(file: string, parent: string): string {
  const database = databasePath(file);
  const line = new Set([parent]);
  // The loop also visits the ids that it adds, and ends when one has no parent or comes round again.
  for (const id of line) line.add((database && listSessions(database).get(id)?.parent) || id);
  return [...line].at(-1)!;
}

/** A compaction that 2.x copied from 1.x has lost its tokens, so of two rows with one id the 1.x row counts. */
function listRequests({ messages, twin = [] }: Export): ApiRequest[] {
  const both = [...messages, ...twin].toSorted((a, b) => Number(Boolean(a.info)) - Number(Boolean(b.info)));
  const rows = [...new Map(both.map((message) => [messageInfo(message).id, message])).values()];
  let model = "";
  return rows
    .toSorted((a, b) => creationTime(a) - creationTime(b))
    .flatMap((message) => {
      model = modelName(messageInfo(message)) ?? model;
      return parseRequest(message, model) ?? [];
    });
}

function splitEras(messages: readonly Native[], made: readonly MessagePiece[][]): PieceEra[] {
  const eras: PieceEra[] = [{ pieces: [], kept: 0 }];
  for (const [i, message] of messages.entries()) {
    if (!isSummary(message)) {
      eras.at(-1)!.pieces.push(...made[i]!);
      continue;
    }
    // In 1.x, the message that asked for the summary names the first message that is kept.
    const tail = asNatives(messages[i - 1]?.parts).find(({ type }) => type === "compaction")?.tail_start_id;
    const from = tail === undefined ? -1 : messages.findIndex((each) => messageInfo(each).id === tail);
    const pieces = [...made[i]!, ...made.slice(from < 0 ? i : from, i).flat()];
    eras.push({ pieces, kept: pieces.length, compactedAt: creationTime(message) });
  }
  return eras;
}

export function readOpencodeSession(file: string, options: ReadOptions = {}): Translated {
  const session = load(file, options);
  const warnings = new Warnings(file);
  const { info, messages } = session;
  const project = asString(info.directory ?? valueAt(info, ["location", "directory"])) ?? "";
  const made = messages.map((message, i) => {
    const pieces = translateMessage(message, i + 1, project);
    if (!pieces) warnUnknown(warnings, i + 1, "messages", message.type ?? messageInfo(message).role);
    return pieces ?? [];
  });
  const parent = asString(info.parentID);
  const infos = messages.map(messageInfo);
  const type = asString(infos.find(({ agent }) => agent)?.agent) ?? "subagent";
  const requests = listRequests(session);
  return {
    file,
    id: opencodeId(file) || String(info.id),
    agent: parent === undefined ? undefined : { session: findRootId(file, parent), type },
    title: headline(asString(info.title) ?? "", 120),
    project,
    version: messages.at(-1)?.info ? "1" : "2",
    note: parseSourceNote(valueAt(info, ["metadata", "lagan"])),
    model: infos.map(modelName).findLast(Boolean) ?? "",
    activeAt: Math.max(creationTime(messages.at(-1) ?? {}), requests.at(-1)?.endedAt ?? 0),
    requests,
    pieces: made.flat(),
    eras: splitEras(messages, made),
    warnings: warnings.list(),
    copyBefore: (prompt) => exportBytes({ info, messages: messages.slice(0, prompt && prompt.line - 1) }),
    records: messages,
    forkBytes: (fork) => spellFork(session, fork),
  };
}
