// Which lagan this is and where it reads, for the dashboard's heading and the commands that it shows.
import { CLIENTS, USUAL_CLIENT } from "../clients/registry.ts";
import { userAutopilotCommand } from "../sessions/client-in-use.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { shellWord } from "../system/shell-words.ts";
import { defineReport } from "./report.ts";

interface About extends Pick<Workspace, "version" | "demo" | "roots"> {
  readonly flags: string;
  /** The name of the client whose sessions need no label. */
  readonly usualClient: string;
  /** The title of each client that lagan reads. */
  readonly clients: readonly string[];
  readonly autopilotCommand: string;
}

export const about = defineReport({
  query: {},
  stamp: () => "",
  run: (_, { workspace }): About => ({
    version: workspace.version,
    demo: workspace.demo,
    roots: workspace.roots,
    flags: workspace.flags.map(shellWord).join(" "),
    usualClient: USUAL_CLIENT.name,
    clients: CLIENTS.flatMap(({ name, program, observes }) => (observes ? [] : (program?.title ?? name))),
    autopilotCommand: userAutopilotCommand(workspace),
  }),
});
