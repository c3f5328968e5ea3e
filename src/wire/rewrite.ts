// Splices edits into a request's own bytes. The same edits always give the same bytes.
import { JsonBytes } from "../base/json-spans.ts";
import { editedMessages, NO_MARKING, type WireEdits } from "./message-edits.ts";
import {
  loadedTools,
  toolName,
  readFieldValue,
  type RequestField,
  type PlacedItem,
  type WireRequest,
} from "./request.ts";

const COMMA = Buffer.from(",");

/** Those of the named tools that the request can do without: loaded, and not forced. */
export function droppableTools(
  request: WireRequest,
  drops: (name: string) => boolean,
): readonly RequestField[] {
  const loaded = loadedTools(request);
  const named = loaded.filter((tool) => drops(toolName(tool)));
  if (named.length === 0) return named;
  const choice = JSON.stringify(readFieldValue(request, "tool_choice") ?? "");
  const free = named.filter((tool) => !choice.includes(`"${toolName(tool)}"`));
  return free.length < loaded.length ? free : [];
}

/** A tool that the history refers to cannot be removed. Deferring it keeps it out of the prefix just as well. */
function deferTool({ bytes }: RequestField): Buffer {
  const json = new JsonBytes(bytes.toString("latin1"));
  for (const key of ["cache_control", "defer_loading"]) json.remove([key]);
  return Buffer.from(`${json.edited().slice(0, -1)},"defer_loading":true}`, "latin1");
}

/** The body with the edits made, in parts; undefined if none applies. */
export function rewrite(
  body: Buffer,
  request: WireRequest,
  edits: WireEdits,
  marking = NO_MARKING,
): Buffer[] | undefined {
  const dropped = new Set(
    edits.tools.size > 0 ? droppableTools(request, (name) => edits.tools.has(name)) : [],
  );
  const referred = new Set(dropped.size > 0 ? request.messages.flatMap(({ references }) => references) : []);
  const standIns = editedMessages(request, edits, marking);
  // Once a message is left out or added, the whole list is written anew, with its commas.
  const isRelisted = standIns.some((each) => each && each.length !== 1);
  const parts: Buffer[] = [];
  // How much of the body has been dealt with.
  let at = 0;
  // The list that is being written anew, and whether it has an element yet.
  let list: { key: string; isEmpty: boolean } | undefined;

  /** Writes `elements` in the place of one element of a list. */
  function replace(
    { key, start, end }: PlacedItem,
    elements: readonly Buffer[],
    continuesList: boolean,
  ): void {
    if (!continuesList || list?.key !== key) {
      parts.push(body.subarray(at, start));
      list = { key, isEmpty: true };
    }
    for (const bytes of elements) {
      if (!list.isEmpty) parts.push(COMMA);
      parts.push(bytes);
      list.isEmpty = false;
    }
    at = end;
  }

  let index = 0;
  for (const place of request.places) {
    const { key, item } = place;
    if ("blocks" in item) {
      const elements = standIns[index++];
      if (elements || isRelisted) replace(place, elements ?? [item.bytes], isRelisted);
    } else if (key === "tools" && dropped.size > 0) {
      if (!dropped.has(item)) replace(place, [item.bytes], true);
      else replace(place, referred.has(toolName(item)) ? [deferTool(item)] : [], true);
    }
  }
  return parts.length > 0 ? [...parts, body.subarray(at)] : undefined;
}
