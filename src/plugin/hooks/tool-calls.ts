// The hooks for tool calls: the write guard, which refuses a call that would copy a pointer into a file, and recall.
import { asString, type JsonObject } from "../../base/json.ts";
import { RECALL_TOOL } from "../../clients/setup/plugin-setup.ts";
import type { Conversation } from "../../core/conversation/conversation.ts";
import { changesFile } from "../../core/conversation/tools.ts";
import { mentionsMark, PointerGuard } from "../../core/cut/guard.ts";
import type { RecallReply } from "../contract.ts";
import { findAgent, readMessages, type Agent } from "./agent.ts";
import type { ApiMessage, Host, Next } from "./host.ts";
import { askHelper, currentSettings, describeFault, identifySession, needsRecallTool } from "./settings.ts";
import { recallRequest } from "./tools.ts";

const guard = new PointerGuard(RECALL_TOOL);

/** The models, 4.x and older, on which the client refuses to edit a file that has not been read. */
const MUST_READ_FIRST = /^claude-(?:3-|[a-z]+-4(?:-|$))/;

/** After a cut the client forgets which files were read. `onToolCall` reads them again, out of the model's sight. */
export function noteKnownFiles({ forgottenFiles }: Agent, { blocks, model }: Conversation): void {
  if (!MUST_READ_FIRST.test(model.id)) return;
  for (const { kind, call, outcome } of blocks)
    if (kind === "result" && outcome !== "error" && call && (call.family === "Read" || changesFile(call)))
      forgottenFiles.add(call.target);
}

/** The client's messages already include the response that makes the call. The model did not see that one. */
async function readWindowBefore($: Host, agent: Agent, callId: unknown): Promise<readonly ApiMessage[]> {
  const messages = await readMessages($, agent);
  const own = messages.findLastIndex(
    ({ content }) =>
      typeof content !== "string" && content.some(({ id }) => id !== undefined && id === callId),
  );
  return own < 0 ? messages : messages.slice(0, own);
}

/** `event` is the call's input, with the client's own fields among it. */
export async function onToolCall($: Host, event: JsonObject, next: Next): Promise<unknown> {
  const { tool, tool_use_id: callId, agentId, ...input } = event;
  const agent = findAgent(asString(agentId));
  // Only before an Edit, whose old text must match anyway. A Write would overwrite a change that nobody has seen.
  // If the read fails, the client refuses the edit as it would have, and says why.
  if (tool === "Edit" && agent.forgottenFiles.has(String(input.file_path)))
    await $.tool.call({ tool: "Read", file_path: input.file_path, limit: 1 }).catch(() => undefined);

  if (!mentionsMark(event)) return next(event);
  const settings = await currentSettings($);
  if (settings.unattended && !needsRecallTool(settings)) return next(event);
  const deny = await guard.checkCall(
    { agent: `${await $.session.id()} ${agent.agentId ?? ""}`, tool: String(tool), input },
    {
      readWindow: () => readWindowBefore($, agent, callId).catch(() => undefined),
      readFile: (file) => $.fs.read(file).catch(() => undefined),
    },
  );
  return deny === undefined ? next(event) : { deny };
}

/** `input` has the fields of the recall tool. */
export async function recall($: Host, input: JsonObject): Promise<RecallReply> {
  const { sessionId, transcriptPath } = await identifySession($);
  return askHelper($, "recall", { ...recallRequest(sessionId, input), transcriptPath });
}

export async function onRecall($: Host, event: JsonObject): Promise<unknown> {
  try {
    const { text, image } = await recall($, event);
    if (!image) return { result: text };
    const picture = {
      type: "image",
      source: { type: "base64", media_type: image.mediaType, data: image.base64 },
    };
    return { result: text || "(an image)", content: text ? [{ type: "text", text }, picture] : [picture] };
  } catch (error) {
    return { deny: describeFault(error) };
  }
}
