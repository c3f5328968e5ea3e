// Shows the core's guard a tool call of Claude Code's, with the window and the files that it asks for.
import { asString, type JsonObject } from "../../base/json.ts";
import { RECALL_TOOL } from "../../clients/setup/plugin-setup.ts";
import { PointerGuard } from "../../core/cut/guard.ts";
import type { ApiMessage, Host } from "./host.ts";

const guard = new PointerGuard(RECALL_TOOL);

/** The client's list already has the response that makes the call, which is no source of pointers. */
async function windowBefore(
  $: Host,
  agentId: string | undefined,
  callId: unknown,
): Promise<readonly ApiMessage[] | undefined> {
  const messages = await $.session.messages(agentId === undefined ? { as: "api" } : { as: "api", agentId });
  if ("deny" in messages) return undefined;
  const own = messages.findLastIndex(
    ({ content }) =>
      typeof content !== "string" && content.some(({ id }) => id !== undefined && id === callId),
  );
  return own < 0 ? messages : messages.slice(0, own);
}

/** `event` is the call's input, with the client's own fields among it. */
export async function refusalOf($: Host, event: JsonObject): Promise<string | undefined> {
  const { tool, tool_use_id: callId, agentId, ...input } = event;
  const agent = `${await $.session.id()} ${asString(agentId) ?? ""}`;
  return guard.refusalOf(
    { agent, tool: String(tool), input },
    {
      readWindow: () => windowBefore($, asString(agentId), callId).catch(() => undefined),
      readFile: (file) => $.fs.read(file).catch(() => undefined),
    },
  );
}
