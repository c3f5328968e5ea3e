// `mcp`.
import { serveTools } from "../../mcp/server.ts";
import { projectHere } from "../../sessions/projects.ts";
import type { CommonOptions } from "../options.ts";
import { openWorkspace } from "../workspace.ts";

export async function mcp(options: CommonOptions & { readonly all?: boolean }): Promise<void> {
  const everywhere = options.all || options.dir || options.demo;
  serveTools(await openWorkspace(options), everywhere ? undefined : projectHere());
}
