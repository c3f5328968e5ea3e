import { serveTools } from "../../mcp/server.ts";
import { projectHere } from "../../sessions/projects.ts";
import type { Flags } from "../table/index.ts";
import { openWorkspace } from "../workspace.ts";

export async function mcpCommand(flags: Flags<"mcp">): Promise<void> {
  const everywhere = flags.all || flags.dir || flags.demo;
  serveTools(await openWorkspace(flags), everywhere ? undefined : projectHere());
}
