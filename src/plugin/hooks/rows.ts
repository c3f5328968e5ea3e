// The client's own list of a conversation, which is what a plugin is given in a compaction, and what it answers with.
//
// A row is a prompt, some tool results, or a part of a response. It shows only its text, calls and results. The rest
// hangs on its `handle`: thinking, images, and the notes that the client attached after it, such as a reminder, a
// nested CLAUDE.md or a message typed mid-turn. A row that is handed back with its handle stays exactly as it was.
// To change a row it must be "built anew", without the handle, and all that hung on that is lost.
import type { JsonObject } from "../../base/json.ts";
import { isFromModel } from "../../core/conversation/conversation.ts";
import type { ListedRow } from "./host.ts";
import type { WindowView } from "./view.ts";

export const hasResults = (row: ListedRow | undefined): boolean => Boolean(row?.toolResults?.length);

/** Whether this is a row of the model's that shows nothing: it holds thinking, or a server tool's block. */
export const isSilent = ({ role, text, toolUses }: ListedRow): boolean =>
  role === "assistant" && text === "" && toolUses.length === 0;

/** A row with only what it shows. `newTexts` replaces the texts of results, by their calls' ids. */
export function buildAnew(row: ListedRow, newTexts?: ReadonlyMap<string, string>): ListedRow {
  const toolUses = row.toolUses.map(({ tool_use_id, tool, input }) => ({ tool_use_id, tool, input }));
  const toolResults = row.toolResults?.map(({ tool_use_id, text, isError }) => ({
    tool_use_id,
    isError,
    text: newTexts?.get(tool_use_id) ?? text,
  }));
  return { role: row.role, text: row.text, toolUses, ...(toolResults && { toolResults }) };
}

const isThinking = ({ type }: JsonObject): boolean => type === "thinking" || type === "redacted_thinking";
const isShown = ({ type }: JsonObject): boolean => type === "text" || type === "tool_use";

/**
 * Finds the rows that hold thinking, which the list does not name. A compaction also renews the system prompt and
 * tools, which can invalidate even the thinking before the first edit, so all of it must go.
 * `firstEdit` is the index of the first row that the cut changes.
 */
export function findThinkingRows(
  rows: readonly ListedRow[],
  view: WindowView,
  firstEdit: number,
): Set<ListedRow> {
  const sources = new Set(view.conversation.blocks.filter(isFromModel).map(({ source }) => source));
  const responses = [...sources].map((source) => view.contents[source]!);
  const unshown = responses.flat().filter((part) => !isShown(part));
  const silent = rows.filter(isSilent);
  // Usually each part that is not shown has a silent row of its own, and the two pair off in order.
  if (silent.length === unshown.length) return new Set(silent.filter((_, i) => isThinking(unshown[i]!)));
  // If they do not, a server tool's row cannot be told from thinking, except that none lies after the first edit.
  const found = new Set(unshown.every(isThinking) ? silent : rows.slice(firstEdit).filter(isSilent));
  if (silent.length > unshown.length) return found;

  // With too few silent rows, some responses are one row, which hides its thinking behind its first text or call.
  const shown = responses.flatMap((parts) =>
    parts.filter(isShown).map((part, i) => ({
      key: part.id ?? part.text,
      followsThinking: i === 0 && parts.some(isThinking),
    })),
  );
  let next = 0;
  for (const [i, row] of rows.entries()) {
    if (row.role !== "assistant" || isSilent(row)) continue;
    const at = shown.findIndex(
      ({ key }, j) => j >= next && key === (row.text || row.toolUses[0]?.tool_use_id),
    );
    if (at < 0) continue;
    next = at + 1;
    const followsSilentRow = i > 0 && isSilent(rows[i - 1]!);
    if (shown[at]!.followsThinking && !followsSilentRow) found.add(row);
  }
  return found;
}
