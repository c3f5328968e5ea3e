// The hook through which Codex shows the pointer guard each tool call, also those inside a script.
//
// It calls a tool of lagan's MCP server that the model is not offered. So no process starts for a call, and the
// definition has no path in it. That matters because Codex runs a hook only while the user trusts that exact
// definition: changing a byte of it turns the guard off until each user has reviewed it again.
import { valueAt } from "../../base/json.ts";

export const HOOK_TOOL = "codex_hook";

const INPUT = '{ tool = "${tool_name}", input = "${tool_input}", cwd = "${cwd}" }';

/** The one setting of its entry in `hooks.PreToolUse`, as TOML. */
export const HOOK_SETTING = `hooks = [{ type = "mcp_tool", server = "lagan", tool = "${HOOK_TOOL}", timeout = 10, input = ${INPUT} }]`;

/** Whether an entry of `hooks.PreToolUse` is lagan's. */
export const isGuardHook = (entry: unknown): boolean => valueAt(entry, ["hooks", 0, "tool"]) === HOOK_TOOL;
