// What every report works in: lagan's folder, its config, and the transcripts to read.
import fs from "node:fs";
import { shellWord } from "../clients/claude-code/commands.ts";
import { sessionId } from "../clients/claude-code/transcript/session.ts";
import { LaganError } from "../base/errors.ts";
import type { ModelTable } from "../core/billing/models.ts";
import type { Config } from "../store/config.ts";
import { readLedger } from "../store/content/ledger.ts";
import { isRecording } from "../clients/recorded/recordings.ts";
import { recordingFile } from "../store/home.ts";

export interface Workspace {
  readonly home: string;
  readonly config: Config;
  readonly models: ModelTable;
  /** The `projects` folders to read. */
  readonly roots: readonly string[];
  /** Those, and the proxy's recordings unless `--dir` was given. */
  readonly sources: readonly string[];
  readonly demo: boolean;
  /** The flags with which another command would work in the same place. */
  readonly flags: readonly string[];
  /** The file that starts this program, and its version. */
  readonly program: string;
  readonly version: string;
  readonly now: number;
}

export function commandIn({ flags }: Workspace, ...args: readonly string[]): string {
  return ["lagan", ...args, ...flags].map(shellWord).join(" ");
}

/** The recording of a session, if the proxy made one. */
export function recordingOf({ home }: Workspace, file: string): string | undefined {
  const recording = isRecording(file) ? file : recordingFile(home, sessionId(file));
  return fs.existsSync(recording) ? recording : undefined;
}

/** Every place that can hold a session's calls. Its subagents and side calls are in a folder of the same name. */
export function sourcesOf(workspace: Workspace, file: string): string[] {
  const recorded = recordingOf(workspace, file);
  return [file, file.replace(/\.jsonl$/, ""), ...(recorded ? [recorded] : [])];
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
