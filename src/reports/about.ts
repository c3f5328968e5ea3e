// Which lagan this is and where it reads, for the dashboard's heading and the commands that it shows.
import type { Workspace } from "../sessions/workspace.ts";
import { shellWord } from "../system/shell-words.ts";
import type { Report } from "./report.ts";

interface About extends Pick<Workspace, "version" | "demo" | "roots"> {
  readonly flags: string;
}

export const about: Report<object, About> = {
  query: {},
  stamp: () => "",
  run: (_, { workspace: { version, demo, roots, flags } }) => ({
    version,
    demo,
    roots,
    flags: flags.map(shellWord).join(" "),
  }),
};
