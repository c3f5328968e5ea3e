// lagan 0.1 took tool rounds out of a transcript in a way that a later cut has to undo, which core/cut/unfold.ts plans.
// This gives it the chain in its terms, and on demand the conversations from before those cuts.
import { unlessFault } from "../../../base/errors.ts";
import { textBytes } from "../../../base/json-strings.ts";
import { asObject, asString, valueAt } from "../../../base/json.ts";
import { once } from "../../../base/remember.ts";
import { OLD_INDEX_LABEL, findOldIndex } from "../../../core/cut/old-cuts.ts";
import { ID_CHARS } from "../../../core/cut/pointer.ts";
import { unfold, type SourceRow, type ResponsePart, type Unfolding } from "../../../core/cut/unfold.ts";
import type { EarlierCuts } from "../../../store/content/earlier-cuts.ts";
import { sha256Hex } from "../../../system/content.ts";
import { sessionId } from "../locate.ts";
import { listEras, type Chain } from "./chain.ts";
import { withRowBytes, type RowBytes } from "./row-bytes.ts";
import type { Row } from "./rows.ts";
import { readTranscript, type Transcript } from "./transcript.ts";

function readEntry(row: Row, bytes: RowBytes, responses: ReadonlyMap<unknown, string>): SourceRow {
  const { blocks, uuid: key = "" } = row;
  const record = once(() => bytes.parse(row));
  if (row.response || blocks.some(({ kind }) => kind === "call")) {
    const parts = blocks.flatMap(({ kind, form, path, call }): ResponsePart[] => {
      if (kind === "reply" && form === "text") return [asString(valueAt(record(), path)) ?? ""];
      if (kind !== "call") return [];
      return [
        { id: call!.id, name: call!.name, input: asObject(valueAt(record(), [...path, "input"])) ?? {} },
      ];
    });
    const id = responses.get(blocks.find(({ call }) => call)?.call?.id) ?? row.response?.id ?? key;
    const stop = id === row.response?.id && asString(valueAt(record(), ["message", "stop_reason"]));
    // A server tool's blocks cannot go into a log, so their response must not count as stranded.
    const isOpaque = blocks.some(({ form }) => form === "opaque");
    const known = isOpaque || stop ? { calledTools: !isOpaque && stop === "tool_use" } : {};
    return { key, kind: "response", id, parts, ...known };
  }
  const ids = blocks.flatMap(({ kind, toolUseId }) => (kind === "result" ? toolUseId! : []));
  if (ids.length > 0) return { key, kind: "results", ids };
  const prompt = blocks.findLast(({ kind }) => kind === "prompt");
  const block =
    blocks.findLast(({ kind, form }) => kind === "prompt" && form === "text") ??
    blocks.find(({ label }) => label === OLD_INDEX_LABEL) ??
    prompt;
  const text = (): string => asString(valueAt(record(), block!.path)) ?? "";
  if (prompt) return { key, kind: "prompt", text: text(), midTurn: row.kind === "note" };
  const index = block !== undefined && findOldIndex(text());
  return index ? { key, kind: "index", text: index } : { key, kind: "note", opens: row.kind === "user" };
}

function readEntries({ file, rows }: Transcript, chain: Chain): SourceRow[] {
  // A call's row that a plugin built anew no longer names its response. The row that it was built from does.
  const responses = new Map<string, string>();
  for (const { response, blocks } of rows.toReversed())
    for (const { kind, call } of blocks)
      if (response && kind === "call") responses.set(call!.id, response.id);
  return withRowBytes(file, (bytes) => chain.rows.map((row) => readEntry(row, bytes, responses)));
}

/** `session` is the id under which the ledger has the transcript's cuts, if that is not its file's name. */
export function unfoldChain(
  transcript: Transcript,
  chain: Chain,
  earlier: EarlierCuts,
  folds: boolean,
  session = sessionId(transcript.file),
): Unfolding | undefined {
  const newestErasFirst = (each: Transcript): (() => SourceRow[])[] =>
    listEras(each)
      .toReversed()
      .map((era) => once(() => readEntries(each, era)));
  // A plugin's cut leaves the conversation as it was earlier in the same file, and a fork leaves it in its source.
  const files = once(() => [
    once(() => newestErasFirst(transcript).slice(1)),
    ...earlier
      .listSources(session)
      .map((file) => once(() => unlessFault(() => newestErasFirst(readTranscript(file))) ?? [])),
  ]);
  function* originals(): Generator<SourceRow[]> {
    for (const file of files()) for (const era of file()) yield era();
  }
  const pointerId = (text: string): string => sha256Hex(textBytes(text)).slice(0, ID_CHARS);
  return unfold(readEntries(transcript, chain), { read: earlier.read, idOf: pointerId, originals }, folds);
}
