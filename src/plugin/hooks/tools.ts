// What the model gets: a tool to recall with.
import { asCount, asString, type JsonObject } from "../../base/json.ts";
import type { Operations } from "../contract.ts";
import type { Host } from "./host.ts";
import { askHelper, type Settings } from "./settings.ts";

export const RECALL_SPEC = {
  name: "recall",
  description:
    "Gets back what lagan took out of this conversation, as it was then. Give ids from pointers or an index, or only a pattern to search all of it.",
  inputSchema: {
    type: "object",
    properties: {
      id: { type: "string", description: "One id, or several with spaces between" },
      lines: { type: "string", description: "Only these lines, such as 10-40" },
      pattern: { type: "string", description: "Only lines that match this regular expression" },
      offset: { type: "number", description: "Go on from here after a partial answer" },
    },
  },
  isDeferred: false,
  isReadOnly: true,
  isConcurrencySafe: true,
};

export async function recall(
  $: Host,
  { id, ids, lines, pattern, offset }: JsonObject,
  { setup }: Settings,
): Promise<Operations["recall"][1]> {
  return askHelper($, setup, "recall", {
    id: [id, ids]
      .flat()
      .flatMap((each) => asString(each) ?? [])
      .join(" "),
    sessionId: await $.session.id(),
    lines: asString(lines),
    pattern: asString(pattern),
    offset: asCount(offset),
  });
}
