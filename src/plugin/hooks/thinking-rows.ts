// Finds the thinking in the client's list of rows, which does not name it.
import type { JsonObject } from "../../base/json.ts";
import { isFromModel } from "../../core/conversation/conversation.ts";
import type { ListedRow } from "./host.ts";
import type { View } from "./view.ts";

export const isSilent = ({ role, text, toolUses }: ListedRow): boolean =>
  role === "assistant" && text === "" && toolUses.length === 0;

const isThinking = ({ type }: JsonObject): boolean => type === "thinking" || type === "redacted_thinking";
const isShown = ({ type }: JsonObject): boolean => type === "text" || type === "tool_use";

/**
 * The rows that hold thinking. A compaction also renews the system prompt and tools, which can unbind
 * even the thinking before the first edit, so all of it goes. The list shows thinking only as a row with
 * nothing in it, or not at all where a whole response is one row.
 */
export function thinkingRows(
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
