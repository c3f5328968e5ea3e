import { contextReport } from "../../reports/context.ts";
import type { SessionOptions } from "../options.ts";
import { print, printJson, warn } from "../terminal.ts";
import { contextView } from "../views/context.ts";
import { openSession, openWorkspace } from "../workspace.ts";

export interface ContextOptions extends SessionOptions {
  readonly depth?: number;
}

export async function context(wanted: string | undefined, options: ContextOptions): Promise<void> {
  const workspace = await openWorkspace(options);
  const session = openSession(workspace, wanted, options, "read");
  const report = contextReport(session, workspace.now, options.depth ?? (options.json ? Infinity : 2));
  warn(report.warnings);
  if (options.json) printJson(report);
  else print(contextView(report, workspace.now));
}
