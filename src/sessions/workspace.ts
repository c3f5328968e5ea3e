// Where a run of lagan works: its own folder, its config, and the folders that hold sessions.
import fs from "node:fs";
import { CLIENTS, USUAL_CLIENT } from "../clients/registry.ts";
import type { ModelTable } from "../core/billing/models.ts";
import type { Config } from "../store/config.ts";
import { absolutePath } from "../store/home.ts";
import type { Sharing } from "../store/shared/sharing.ts";
import { shellWord } from "../system/shell-words.ts";

export interface Workspace {
  readonly home: string;
  readonly config: Config;
  readonly models: ModelTable;
  /** The usual client's folders, or those that the user named in their place. */
  readonly roots: readonly string[];
  /** Every folder that is searched for sessions, of any client. */
  readonly sources: readonly string[];
  /** What `--client` chose. */
  readonly client?: string | undefined;
  readonly demo: boolean;
  /** The folder that other machines share. Never with `--dir` or `--demo`. */
  readonly sharing?: Sharing | undefined;
  /** The flags with which another command would work in the same place. */
  readonly flags: readonly string[];
  /** The file that starts this program, and its version. */
  readonly program: string;
  readonly version: string;
  readonly now: number;
}

type Folders = Pick<Workspace, "roots" | "sources">;

/** `named` is what `--dir` gave, and then nothing else is read. A server also watches folders that are not there yet. */
export function foldersToRead(
  home: string,
  config: Config,
  named: readonly string[] | undefined,
  live = false,
): Folders {
  if (named) return { roots: named, sources: named };
  const configured = process.env.CLAUDE_CONFIG_DIR ? undefined : config.dirs;
  const roots = configured?.map((dir) => absolutePath(dir, home)) ?? USUAL_CLIENT.files.folders(home);
  const others = CLIENTS.filter(({ isUsual }) => !isUsual).flatMap(({ files, observes }) =>
    files.folders(home).filter((folder) => observes || live || fs.existsSync(folder)),
  );
  return { roots, sources: [...roots, ...others] };
}

/** A lagan command, as it must be typed to work in the same place as this run. */
export function spellCommand({ flags }: Workspace, ...args: readonly string[]): string {
  return ["lagan", ...args, ...flags].map(shellWord).join(" ");
}
