// Applies a cut to the client's list of rows. A row that is not touched keeps its handle, and with it
// everything that the list does not show.
import { isFromModel, isMedia, type Block } from "../../core/conversation/conversation.ts";
import type { Cut } from "../../core/cut/cut.ts";
import { asObject, asString, valueAt, withValueAt, type JsonObject } from "../../base/json.ts";
import { BEFORE_TOOL } from "../../core/cut/reach.ts";
import type { Piece } from "../contract.ts";
import type { ListedRow } from "./host.ts";
import { isReport } from "../../core/conversation/tools.ts";
import { asNote } from "../../core/cut/index-text.ts";
import { INDEX, indexIn } from "../../core/cut/pointer.ts";
import { foldedRows } from "./folding.ts";
import { textOf, valueOf, type View } from "./view.ts";

export function pieceOf(view: View, block: Block): Piece {
  const value = valueOf(view, block);
  if (typeof value === "string") return { text: value };
  if (block.kind === "call") return { text: JSON.stringify(asObject(value)?.input ?? {}) };
  if (block.chars === 0 && !isMedia(block)) return { text: "" };
  const source = asObject(asObject(value)?.source);
  const data = asString(source?.data);
  if (data === undefined) throw new Error("a block to cut has no content");
  return source?.type === "text" ? { text: data } : { base64: data };
}

/** A rebuilt result is text alone, so a step must stay whole if some other part of it would be left. */
export function stepsWithUncutMedia({ conversation }: View, cut: Cut): Set<number> {
  const replaced = new Set(cut.replacements.map(({ block }) => block));
  const stuck = conversation.blocks.filter(
    (block) => block.kind === "result" && (isMedia(block) || block.form === "opaque") && !replaced.has(block),
  );
  return new Set(stuck.map(({ step }) => step));
}

const isNotification = (block: Block): boolean => block.kind === "injected" && isReport(block);

interface Edits {
  /** The new text of each rebuilt result, and the new input of each rebuilt call, by tool use id. */
  readonly results: Map<string, string>;
  readonly inputs: Map<string, JsonObject>;
  /** The steps whose results are rebuilt, and so lose what the client attached to them. */
  readonly touched: Set<number>;
}

function editsOf(view: View, pointers: ReadonlyMap<Block, string>): Edits {
  const touched = new Set<number>();
  const edits: Edits = { results: new Map(), inputs: new Map(), touched };
  for (const [block, pointer] of pointers) {
    if (isNotification(block)) continue;
    if (block.kind !== "input" || !block.call) {
      touched.add(block.step);
      continue;
    }
    const input =
      edits.inputs.get(block.call.id) ?? valueAt(view.contents[block.source], block.path.slice(0, 2));
    edits.inputs.set(block.call.id, asObject(withValueAt(input, block.path.slice(2), pointer)) ?? {});
  }
  // The list does not say which row an attachment follows, so all of a step's results are rebuilt, and its attachments put back.
  let lastId: string | undefined;
  for (const block of view.conversation.blocks) {
    if (block.kind === "call") lastId = undefined;
    if (!touched.has(block.step)) continue;
    if (block.kind === "result") lastId = block.toolUseId;
    else if (
      block.kind !== "injected" ||
      block.label === BEFORE_TOOL ||
      block.label === INDEX ||
      (block.label === "reminder" && !pointers.has(block))
    )
      continue;
    if (lastId === undefined) continue;
    const text = pointers.get(block) ?? asString(valueOf(view, block)) ?? "";
    const before = edits.results.get(lastId);
    edits.results.set(lastId, before === undefined ? text : `${before}\n${text}`);
  }
  return edits;
}

const isSilent = ({ role, text, toolUses }: ListedRow): boolean =>
  role === "assistant" && text === "" && toolUses.length === 0;

const isThinking = ({ type }: JsonObject): boolean => type === "thinking" || type === "redacted_thinking";
const isShown = ({ type }: JsonObject): boolean => type === "text" || type === "tool_use";

/**
 * The rows that hold thinking. A compaction also renews the system prompt and tools, which can unbind
 * even the thinking before the first edit, so all of it goes. The list shows thinking only as a row with
 * nothing in it, or not at all where a whole response is one row.
 */
function thinkingRows(
  rows: readonly ListedRow[],
  { conversation, contents }: View,
  firstEdit: number,
): Set<ListedRow> {
  const responses = [
    ...new Set(conversation.blocks.filter(isFromModel).map(({ source }) => contents[source]!)),
  ];
  const unshown = responses.flat().filter((block) => !isShown(block));
  const silent = rows.filter(isSilent);
  if (silent.length === unshown.length) return new Set(silent.filter((_, i) => isThinking(unshown[i]!)));
  // A server tool's row looks the same, and none lies after the first edit.
  const found = new Set(unshown.every(isThinking) ? silent : rows.slice(firstEdit).filter(isSilent));
  if (silent.length > unshown.length) return found;

  const shown = responses.flatMap((content) =>
    content.filter(isShown).map((block, i) => ({
      key: block.id ?? block.text,
      opensThought: i === 0 && content.some(isThinking),
    })),
  );
  let cursor = 0;
  for (const [i, row] of rows.entries()) {
    if (row.role !== "assistant" || isSilent(row)) continue;
    const at = shown.findIndex(
      ({ key }, j) => j >= cursor && key === (row.text || row.toolUses[0]?.tool_use_id),
    );
    if (at < 0) continue;
    cursor = at + 1;
    if (shown[at]!.opensThought && !(rows[i - 1] && isSilent(rows[i - 1]!))) found.add(row);
  }
  return found;
}

export interface Rebuilt {
  readonly rows: ListedRow[];
  /** Earlier indexes that went with the row that they followed, and must be sent again as they were. */
  readonly lostIndexes: string[];
}

export function rebuild(
  rows: readonly ListedRow[],
  view: View,
  cut: Cut,
  pointers: ReadonlyMap<Block, string>,
): Rebuilt {
  const { results, inputs, touched } = editsOf(view, pointers);
  const fold = foldedRows(rows, view, cut);
  const notifications = [...pointers].filter(([block]) => isNotification(block));
  const notificationIn = ({ role, text }: ListedRow): string | undefined =>
    role === "user" && text.startsWith("<task-notification>")
      ? notifications.find(([block]) => textOf(view, block).includes(text.trim()))?.[1]
      : undefined;
  const editsIn = (row: ListedRow): number =>
    (row.toolResults?.filter(({ tool_use_id: id }) => results.has(id)).length ?? 0) +
    row.toolUses.filter(({ tool_use_id: id }) => inputs.has(id)).length;
  const isFolded = ({ tool_use_id: id }: { tool_use_id: string }): boolean => fold.calls.has(id);
  const thinking = thinkingRows(
    rows,
    view,
    rows.findIndex((row) => editsIn(row) > 0 || row.toolUses.some(isFolded)),
  );
  let applied = 0;
  const rebuilt = rows.flatMap((row): ListedRow[] => {
    if (isSilent(row)) return thinking.has(row) ? [] : [row];
    const notification = notificationIn(row);
    if (notification) return [{ role: "user", text: notification, toolUses: [] }];
    if (row.toolResults?.some(({ tool_use_id: id }) => fold.carriers.has(id))) return [row];
    if (row.toolUses.some(isFolded) || row.toolResults?.some(isFolded)) {
      applied += row.toolUses.length;
      return row.text === "" || row.toolResults?.every(({ text }) => text === row.text)
        ? []
        : [{ role: row.role, text: row.text, toolUses: [] }];
    }
    if (editsIn(row) === 0 && !thinking.has(row) && !fold.shedding.has(row)) return [row];
    applied += editsIn(row);
    const toolUses = row.toolUses.map(({ tool_use_id, tool, input }) => ({
      tool_use_id,
      tool,
      input: inputs.get(tool_use_id) ?? input,
    }));
    const toolResults = row.toolResults?.map(({ tool_use_id, text, isError }) => ({
      tool_use_id,
      isError,
      text: results.get(tool_use_id) ?? text,
    }));
    return [{ role: row.role, text: row.text, toolUses, ...(toolResults && { toolResults }) }];
  });
  if (applied !== results.size + inputs.size + fold.calls.size)
    throw new Error("the client's list and its API view disagree");
  const lostIndexes = view.conversation.blocks
    .filter((block) => block.label === INDEX && !cut.index?.earlier.includes(block))
    .filter(({ step }) => touched.has(step) || fold.emptied.has(step))
    .map((block) => asNote(indexIn(textOf(view, block))!));
  return { rows: rebuilt, lostIndexes };
}
