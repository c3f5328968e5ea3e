// What every command works in: lagan's folder, its config, and the transcripts to read.
import { refuseWriteInClientFolder } from "./unattended.ts";
import { isFolder } from "../store/files.ts";
import { readSession, sessionId, type Session } from "../claude-code/session.ts";
import { tuneFor } from "./engine.ts";
import fs from "node:fs";
import path from "node:path";
import { defaultRoots, findSession, oldestFirst, listSessions, ofProject } from "../claude-code/locate.ts";
import { LaganError } from "../core/errors.ts";
import { modelTable, type ModelTable } from "../core/models.ts";
import { readConfig, type Config } from "../store/config.ts";
import { absolutePath, laganHome } from "../store/home.ts";
import { readLedger } from "../store/ledger.ts";
import { isRecording, recordingFile, recordingsFolder } from "../store/recordings.ts";
import type { CommonOptions, SessionOptions } from "./options.ts";
import { notice } from "./terminal.ts";

export interface Workspace {
  readonly home: string;
  readonly config: Config;
  readonly models: ModelTable;
  /** The `projects` folders to read. */
  readonly roots: readonly string[];
  /** Those, and the proxy's recordings unless `--dir` was given. */
  readonly sources: readonly string[];
  readonly demo: boolean;
  readonly now: number;
}

export async function openWorkspace(options: CommonOptions, loadConfig = readConfig): Promise<Workspace> {
  const now = Date.now();
  if (options.demo) {
    const { prepareDemo } = await import("../claude-code/samples/demo.ts");
    const { root, home } = prepareDemo(now);
    notice("These are made-up sample sessions, not yours.");
    return {
      home,
      config: {},
      models: modelTable(),
      roots: [root],
      sources: [root, recordingsFolder(home)],
      demo: true,
      now,
    };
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
  const sources = named ?? [...roots, recordingsFolder(home)];
  return { home, config, models: modelTable(config.models), roots, sources, demo: false, now };
}

/** With no session named, a command that only reads may look beyond the current project; one that writes may not. */
export function chooseSession(
  workspace: Workspace,
  wanted: string | undefined,
  options: SessionOptions,
  use: "read" | "write",
): string {
  const { roots, sources, demo } = workspace;
  if (wanted !== undefined && options.latest)
    throw new LaganError("Name a session or pass --latest, not both.", "usage");
  if (wanted !== undefined) return findSession(wanted, sources);
  const { files, faults } = listSessions(use === "read" ? sources : roots);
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

/** The recording of a session, if the proxy made one. */
export function recordingOf({ home }: Workspace, file: string): string | undefined {
  const recording = isRecording(file) ? file : recordingFile(home, sessionId(file));
  return fs.existsSync(recording) ? recording : undefined;
}

/** A transcript does not show the proxy's edits, so for each session that has some, its recording takes its place. */
export function asSent(workspace: Workspace, files: readonly string[]): string[] {
  const recorded = files.map((file) => recordingOf(workspace, file));
  if (!recorded.some(Boolean)) return [...files];
  const edited = new Set(
    readLedger(workspace.home).entries.flatMap((entry) => (entry.kind === "proxy" ? entry.sessionId : [])),
  );
  return files.map((file, i) => (edited.has(sessionId(file)) && recorded[i]) || file);
}

export function transcriptOnly(file: string): string {
  if (isRecording(file))
    throw new LaganError(
      `Session ${sessionId(file)} is known only from the proxy, and has no transcript. "lagan serve --optimize" cuts it as it runs.`,
      "refused",
    );
  return file;
}

export function loadSession({ models }: Workspace, file: string): Session {
  tuneFor(fs.existsSync(file) ? fs.statSync(file).size : 0);
  return readSession(transcriptOnly(file), models);
}
