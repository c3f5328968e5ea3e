// Reads one of opencode's sessions as a `Translated`, from its database or from an export.
import { LaganError } from "../../base/errors.ts";
import { JsonBytes } from "../../base/json-spans.ts";
import { asString, parseJson, valueAt } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import { Warnings } from "../../base/warnings.ts";
import { readWhole } from "../../system/files.ts";
import {
  forkNoteIn,
  nativeOf,
  nativesIn,
  type Translated,
  type Native,
  type Piece,
  type ReadOptions,
  type Request,
  type Stretch,
} from "../translated/session.ts";
import { keepSpelling, spellingWithin } from "../translated/spelling.ts";
import { exportBytes, forkOf } from "./copies.ts";
import { databaseOf, exportOf, sessionsIn, type Export } from "./database.ts";
import { createdAt, infoOf, isSummary, modelOf, piecesOf, requestIn } from "./messages.ts";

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
  const database = databaseOf(file);
  if (database && !bytes) return exportOf(database, opencodeId(file), skim);
  const whole = bytes ?? readWhole(file);
  const { info, messages } = nativeOf(parseJson(whole.toString().trim()));
  if (!info || !Array.isArray(messages))
    throw new LaganError(`Cannot read ${file}: it is not an export of opencode's.`);
  const session = { info: nativeOf(info), messages: nativesIn(messages) };
  if (!skim) keepSpellings(session, whole);
  return session;
}

/** The session at the top of a subagent's line. */
export function rootOf(file: string, parent: string): string {
  const database = databaseOf(file);
  const line = new Set([parent]);
  for (const id of line) line.add((database && sessionsIn(database).get(id)?.parent) || id);
  return [...line].at(-1)!;
}

/** A compaction that 2.x copied from 1.x has lost its tokens, so of two rows with one id the 1.x row counts. */
function requestsIn({ messages, twin = [] }: Export): Request[] {
  const both = [...messages, ...twin].toSorted((a, b) => Number(Boolean(a.info)) - Number(Boolean(b.info)));
  const rows = [...new Map(both.map((message) => [infoOf(message).id, message])).values()];
  let model = "";
  return rows
    .toSorted((a, b) => createdAt(a) - createdAt(b))
    .flatMap((message) => requestIn(message, (model = modelOf(infoOf(message)) ?? model)) ?? []);
}

function stretchesOf(messages: readonly Native[], made: readonly Piece[][]): Stretch[] {
  const stretches: Stretch[] = [{ pieces: [], kept: 0 }];
  for (const [i, message] of messages.entries()) {
    if (!isSummary(message)) {
      stretches.at(-1)!.pieces.push(...made[i]!);
      continue;
    }
    const tail = nativesIn(messages[i - 1]?.parts).find(({ type }) => type === "compaction")?.tail_start_id;
    const from = tail === undefined ? -1 : messages.findIndex((each) => infoOf(each).id === tail);
    const pieces = [...made[i]!, ...made.slice(from < 0 ? i : from, i).flat()];
    stretches.push({ pieces, kept: pieces.length, compactedAt: createdAt(message) });
  }
  return stretches;
}

export function readOpencodeSession(file: string, options: ReadOptions = {}): Translated {
  const session = load(file, options);
  const warnings = new Warnings(file);
  const { info, messages } = session;
  const project = asString(info.directory ?? valueAt(info, ["location", "directory"])) ?? "";
  const made = messages.map((message, i) => {
    const pieces = piecesOf(message, i + 1, project);
    if (!pieces)
      warnings.once(
        i + 1,
        `lagan does not know messages of the type "${headline(String(message.type ?? infoOf(message).role), 40)}"; they are left as they are`,
      );
    return pieces ?? [];
  });
  const parent = asString(info.parentID);
  const infos = messages.map(infoOf);
  const type = asString(infos.find(({ agent }) => agent)?.agent) ?? "subagent";
  const requests = requestsIn(session);
  return {
    file,
    id: opencodeId(file) || String(info.id),
    agent: parent === undefined ? undefined : { session: rootOf(file, parent), type },
    title: headline(asString(info.title) ?? "", 120),
    project,
    version: messages.at(-1)?.info ? "1" : "2",
    note: forkNoteIn(valueAt(info, ["metadata", "lagan"])),
    model: infos.map(modelOf).findLast(Boolean) ?? "",
    activeAt: Math.max(createdAt(messages.at(-1) ?? {}), requests.at(-1)?.endedAt ?? 0),
    requests,
    pieces: made.flat(),
    stretches: stretchesOf(messages, made),
    warnings: warnings.list(),
    copyBefore: (prompt) => exportBytes({ info, messages: messages.slice(0, prompt && prompt.line - 1) }),
    spelledInput: ({ part, line }) => spellingWithin(messages.slice(line - 1, line), part.input),
    forkBytes: (fork) => forkOf(session, fork),
  };
}
