// Applies a cut to the client's list of rows. A row that is not touched keeps its handle, and with it
// everything that the list does not show.
import { isMedia, type Block } from "../../core/conversation.ts";
import type { Cut } from "../../core/cut.ts";
import { asObject, asString, valueAt, withValueAt, type JsonObject } from "../../core/json.ts";
import type { Piece } from "../contract.ts";
import type { ListedRow } from "./host.ts";
import type { View } from "./view.ts";

const valueOf = ({ contents }: View, block: Block): unknown => valueAt(contents[block.source], block.path);

export function pieceOf(view: View, block: Block): Piece {
  const value = valueOf(view, block);
  if (typeof value === "string") return { text: value };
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

interface Edits {
  /** The new text of each rebuilt result, and the new input of each rebuilt call, by tool use id. */
  readonly results: Map<string, string>;
  readonly inputs: Map<string, JsonObject>;
}

function editsOf(view: View, pointers: ReadonlyMap<Block, string>): Edits {
  const edits: Edits = { results: new Map(), inputs: new Map() };
  const touched = new Set<number>();
  for (const [block, pointer] of pointers) {
    if (block.kind !== "input" || !block.call) {
      touched.add(block.step);
      continue;
    }
    const input =
      edits.inputs.get(block.call.id) ?? valueAt(view.contents[block.source], block.path.slice(0, 2));
    edits.inputs.set(block.call.id, asObject(withValueAt(input, block.path.slice(2), pointer)) ?? {});
  }
  // The list does not say which row a rider follows, so all of a step's results are rebuilt, and its riders put back.
  let lastId: string | undefined;
  for (const block of view.conversation.blocks) {
    if (block.kind === "call") lastId = undefined;
    if (!touched.has(block.step)) continue;
    if (block.kind === "result") lastId = block.toolUseId;
    else if (block.kind !== "injected" || (block.label === "reminder" && !pointers.has(block))) continue;
    if (lastId === undefined) continue;
    const text = pointers.get(block) ?? asString(valueOf(view, block)) ?? "";
    const before = edits.results.get(lastId);
    edits.results.set(lastId, before === undefined ? text : `${before}\n${text}`);
  }
  return edits;
}

const isSilent = ({ role, text, toolUses }: ListedRow): boolean =>
  role === "assistant" && text === "" && toolUses.length === 0;

export function rebuild(
  rows: readonly ListedRow[],
  view: View,
  cut: Cut,
  pointers: ReadonlyMap<Block, string>,
): ListedRow[] {
  const { results, inputs } = editsOf(view, pointers);
  // What each response with thinking to drop opens with, to recognise one that the client holds as a single row.
  const thoughtful = new Set(
    cut.droppedThinking
      .map(({ source }) => view.contents[source]?.find(({ type }) => type === "text" || type === "tool_use"))
      .map((block) => block?.id ?? block?.text),
  );
  let edited = false;
  let applied = 0;
  const rebuilt = rows.flatMap((row, i): ListedRow[] => {
    if (isSilent(row)) return edited ? [] : [row];
    const answers = row.toolResults?.filter(({ tool_use_id: id }) => results.has(id)).length ?? 0;
    const calls = row.toolUses.filter(({ tool_use_id: id }) => inputs.has(id)).length;
    const hidesThinking =
      edited &&
      row.role === "assistant" &&
      rows[i - 1]?.role === "user" &&
      thoughtful.has(row.text || row.toolUses[0]?.tool_use_id);
    if (answers + calls === 0 && !hidesThinking) return [row];
    edited = true;
    applied += answers + calls;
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
  if (applied !== results.size + inputs.size) throw new Error("the client's list and its API view disagree");
  return rebuilt;
}
