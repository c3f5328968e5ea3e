// What every command works in: lagan's folder, its config, and the transcripts to read.
import { refuseWriteInClientFolder } from "./unattended.ts";
import { isFolder } from "../store/files.ts";
import { readSession, type Session } from "../claude-code/session.ts";
import { tuneFor } from "./engine.ts";
import fs from "node:fs";
import path from "node:path";
import { defaultRoots, findSession, oldestFirst, listSessions, ofProject } from "../claude-code/locate.ts";
import { LaganError } from "../core/errors.ts";
import { modelTable, type ModelTable } from "../core/models.ts";
import { readConfig, type Config } from "../store/config.ts";
import { absolutePath, laganHome } from "../store/home.ts";
import type { CommonOptions, SessionOptions } from "./options.ts";
import { notice } from "./terminal.ts";

export interface Workspace {
  readonly home: string;
  readonly config: Config;
  readonly models: ModelTable;
  /** The `projects` folders to read. */
  readonly roots: readonly string[];
  readonly demo: boolean;
  readonly now: number;
}

export async function openWorkspace(options: CommonOptions, loadConfig = readConfig): Promise<Workspace> {
  const now = Date.now();
  if (options.demo) {
    const { prepareDemo } = await import("../claude-code/samples/demo.ts");
    const { root, home } = prepareDemo(now);
    notice("These are made-up sample sessions, not yours.");
    return { home, config: {}, models: modelTable(), roots: [root], demo: true, now };
  }
  const home = laganHome(options.home);
refuseWriteInClientFolder(options, home);
  const config = await loadConfig(home);
  const named = options.dir?.map((dir) => absolutePath(dir));
  for (const dir of named ?? []) {
    if (!isFolder(dir)) throw new LaganError(`--dir ${dir} is not a folder.`);
  }
  const configured = process.env.CLAUDE_CONFIG_DIR
    ? undefined
    : config.dirs?.map((dir) => absolutePath(dir, home));
  const roots = named ?? configured ?? defaultRoots();
  return { home, config, models: modelTable(config.models), roots, demo: false, now };
}

/** With no session named, a command that only reads may look beyond the current project; one that writes may not. */
export function chooseSession(
  workspace: Workspace,
  wanted: string | undefined,
  options: SessionOptions,
  use: "read" | "write",
): string {
  const { roots, demo } = workspace;
  if (wanted !== undefined && options.latest)
    throw new LaganError("Name a session or pass --latest, not both.", "usage");
  if (wanted !== undefined) return findSession(wanted, roots);
  const { files, faults } = listSessions(roots);
  const own = options.latest || demo ? files : ofProject(files, process.cwd());
  const latest = oldestFirst(own.length > 0 ? own : files).at(-1);
  if (latest === undefined) {
    throw new LaganError(
      faults[0] ?? `No sessions in ${roots.join(" or ")}. Pass --dir with a projects folder, or try --demo.`,
    );
  }
  if (own.length > 0) return latest;
  const here = `${path.basename(process.cwd())} has no sessions`;
  if (use === "write")
    throw new LaganError(
      `${here}. Name one from "lagan sessions", or pass --latest for the latest of any project.`,
    );
  notice(`${here}; this is the latest of any project.`);
  return latest;
}

export function openSession(...choice: Parameters<typeof chooseSession>): Session {
  const file = chooseSession(...choice);
  tuneFor(fs.existsSync(file) ? fs.statSync(file).size : 0);
  return readSession(file, choice[0].models);
}
