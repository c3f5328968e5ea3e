// After any compaction that a plugin answers, the client forgets which files were read, and on 4.x models
// refuses to edit one until it is read again. lagan reads it out of the model's sight, which costs no request.
import { asString, type JsonObject } from "../../base/json.ts";
import type { Conversation } from "../../core/conversation/conversation.ts";
import { changesFile } from "../../core/conversation/tools.ts";
import type { Agent } from "./agent.ts";
import type { Host } from "./host.ts";

const MUST_READ_FIRST = /^claude-(?:3-|[a-z]+-4(?:-|$))/;

export function noteFilesKnown({ forgottenFiles }: Agent, { blocks, model }: Conversation): void {
  if (!MUST_READ_FIRST.test(model.id)) return;
  for (const { kind, call, outcome } of blocks)
    if (kind === "result" && outcome !== "error" && call && (call.family === "Read" || changesFile(call)))
      forgottenFiles.add(call.target);
}

/** Only before an Edit, whose old text must match anyway. A Write would overwrite a change that nobody has seen. */
export async function readAgain($: Host, { forgottenFiles }: Agent, call: JsonObject): Promise<void> {
  const file = asString(call.file_path);
  if (call.tool !== "Edit" || file === undefined || !forgottenFiles.has(file)) return;
  // If this fails, the client refuses the edit as it would have, and says why.
  await $.tool.call({ tool: "Read", file_path: file, limit: 1 }).catch(() => undefined);
}
