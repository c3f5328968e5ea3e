// The recall tool, as the model is shown it in Claude Code, pi and opencode.
import { asCount, asString, type JsonObject } from "../../base/json.ts";
import type { Operations } from "../contract.ts";

export const RECALL_SPEC = {
  name: "recall",
  description:
    "Gets back what lagan took out of this conversation, as it was then. Give ids, a file's path, or only a pattern to search all of it.",
  inputSchema: {
    type: "object",
    properties: {
      id: { type: "string", description: "One or several" },
      path: { type: "string", description: "Its latest cut copy" },
      lines: { type: "string", description: "Such as 10-40" },
      pattern: { type: "string", description: "A regex, in any case" },
      offset: { type: "number", description: "To go on after a partial answer" },
    },
  },
  isDeferred: false,
  isReadOnly: true,
  isConcurrencySafe: true,
};

/** A call of the tool, in any client, as the helper takes it. */
export function recallRequest(
  sessionId: string,
  { id, ids, path, lines, pattern, offset }: JsonObject,
): Operations["recall"][0] {
  return {
    id: [id, ids]
      .flat()
      .flatMap((each) => asString(each) ?? [])
      .join(" "),
    sessionId,
    path: asString(path),
    lines: asString(lines),
    pattern: asString(pattern),
    offset: asCount(offset),
  };
}
