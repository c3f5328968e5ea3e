// Splices edits into a request's own bytes. The same edits always give the same bytes.
import { JsonBytes } from "../base/json-spans.ts";
import { editedMessages, NO_MARKING, type Edits } from "./message-edits.ts";
import { listKeyOf, loadedTools, toolName, valueOf, type Field, type Request } from "./request.ts";

const COMMA = Buffer.from(",");

/** Those of the named tools that the request can do without: loaded, and not forced. */
export function droppableTools(request: Request, drops: (name: string) => boolean): readonly Field[] {
  const loaded = loadedTools(request);
  const named = loaded.filter((tool) => drops(toolName(tool)));
  if (named.length === 0) return named;
  const choice = JSON.stringify(valueOf(request, "tool_choice") ?? "");
  const free = named.filter((tool) => !choice.includes(`"${toolName(tool)}"`));
  return free.length < loaded.length ? free : [];
}

/** A tool that the history refers to cannot be removed. Deferring it keeps it out of the prefix just as well. */
function deferTool({ bytes }: Field): Buffer {
  const json = new JsonBytes(bytes.toString("latin1"));
  for (const key of ["cache_control", "defer_loading"]) json.remove([key]);
  return Buffer.from(`${json.edited().slice(0, -1)},"defer_loading":true}`, "latin1");
}

/** The body with the edits made, in parts; undefined if none applies. */
export function rewrite(
  body: Buffer,
  request: Request,
  edits: Edits,
  marking = NO_MARKING,
): Buffer[] | undefined {
  const dropped = new Set<unknown>(
    edits.tools.size > 0 ? droppableTools(request, (name) => edits.tools.has(name)) : [],
  );
  const referred = new Set(dropped.size > 0 ? request.messages.flatMap(({ references }) => references) : []);
  const listKey = listKeyOf(request.format);
  const parts: Buffer[] = [];
  const forms = editedMessages(request, edits, marking);
  // Once a message is left out or added, the commas are written anew.
  const relisted = forms.some((form) => form && form.length !== 1);
  let at = 0;
  let index = 0;
  let keptTools = 0;
  let inTools = false;
  let keptMessages = 0;
  for (const { key, start, end, item } of request.places) {
    if (key === "tools" && dropped.size > 0 && "value" in item) {
      if (!inTools) parts.push(body.subarray(at, start));
      const form = dropped.has(item) ? referred.has(toolName(item)) && deferTool(item) : item.bytes;
      if (form) parts.push(...(keptTools++ > 0 ? [COMMA] : []), form);
      at = end;
      inTools = true;
    } else if (key === listKey && "blocks" in item) {
      const form = forms[index++];
      if (!form && !relisted) continue;
      if (!relisted || index === 1) parts.push(body.subarray(at, start));
      for (const bytes of form ?? [item.bytes])
        parts.push(...(relisted && keptMessages++ > 0 ? [COMMA] : []), bytes);
      at = end;
    }
  }
  return parts.length > 0 ? [...parts, body.subarray(at)] : undefined;
}
