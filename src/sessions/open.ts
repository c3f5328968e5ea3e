// Opens one session from every file that shows it: its client's own, and the proxy's recording.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../base/errors.ts";
import type { OpenSession, RecordedSession } from "../clients/client.ts";
import type { Forking } from "../clients/forking.ts";
import type { Offers } from "../clients/offers.ts";
import { identifyClient } from "../clients/registry.ts";
import type { ModelTable } from "../core/billing/models.ts";
import type { Reading } from "../core/billing/readings.ts";
import { recordedCall } from "../recordings/eras.ts";
import { Recording } from "../recordings/recordings.ts";
import { earlierCuts } from "../store/content/earlier-cuts.ts";
import { readLedger, type LedgerEntry } from "../store/content/ledger.ts";
import { recordingFile } from "../store/home.ts";
import { isFolder } from "../system/files.ts";
import { isObserved, isThere, listBilledFiles, sessionId } from "./find.ts";

/** The recording of a session, if the proxy made one. */
export function findRecording(home: string, file: string): string | undefined {
  const recording = isObserved(file) ? file : recordingFile(home, sessionId(file));
  return fs.existsSync(recording) ? recording : undefined;
}

/** Every file or folder that can hold a session's requests. */
export function listSessionPaths(home: string, file: string): string[] {
  const recording = findRecording(home, file);
  return [
    file,
    ...(identifyClient(file).files.relatedPaths?.(file) ?? []),
    ...(recording ? [recording] : []),
  ];
}

/** The same, with each folder's files in its place. */
export function listSessionFiles(home: string, file: string): string[] {
  const paths = listSessionPaths(home, file).filter((each) => isThere(each));
  const inFolders = listBilledFiles(paths.filter(isFolder)).files;
  return [...new Set([...paths.filter((each) => !isFolder(each)), ...inFolders])];
}

/** A client's own file does not show the proxy's edits, so a session that has some is read from its recording. */
export function preferRecordings(home: string, files: readonly string[]): string[] {
  const recordings = files.map((file) => findRecording(home, file));
  if (!recordings.some(Boolean)) return [...files];
  const edited = new Set(
    readLedger(home).entries.flatMap((entry) => (entry.kind === "proxy" ? entry.sessionId : [])),
  );
  return files.map((file, i) => (edited.has(sessionId(file)) && recordings[i]) || file);
}

export const openFile = (file: string, models: ModelTable, willAudit = false): OpenSession =>
  identifyClient(file).reading.open(file, models, willAudit);

export const openRecording = (recording: Recording, models: ModelTable): RecordedSession =>
  identifyClient(recording.file).reading.openRecording!(recording, models);

/** What the model got, which is `own` unless the proxy edited the session's requests. */
export function openAsSent(home: string, file: string, own: OpenSession, models: ModelTable): OpenSession {
  const [sent = file] = preferRecordings(home, [file]);
  if (sent === file) return own;
  const recording = Recording.read(sent);
  const recorded = openRecording(recording, models);
  return {
    ...recorded,
    window() {
      const window = own.window();
      const last = recordedCall(recording);
      // Once the session has gone on without the proxy, the client's file is right again.
      const current = last.body && last.id === window.conversation.calls.findLast(Boolean)?.id;
      return current ? recorded.window() : window;
    },
  };
}

/** The file in which a ledger entry's cut can be seen to have taken effect. */
export function fileOfCut(home: string, entry: LedgerEntry): string {
  if (entry.kind === "proxy") return recordingFile(home, entry.sessionId);
  if (entry.kind === "fork") return entry.forkPath;
  return fileOfAgent(entry.transcriptPath, entry.agentId);
}

/** The file of a conversation that the plugin names by its session's transcript and, if it is a subagent's, its id. */
export function fileOfAgent(transcriptPath: string, agentId: string | undefined): string {
  if (!agentId) return transcriptPath;
  return path.join(transcriptPath.replace(/\.jsonl$/i, ""), "subagents", `agent-${agentId}.jsonl`);
}

/** Opens a session in order to fork or snapshot it, or refuses if no client can resume it. `home` has the proxy's cuts. */
export function openForking(file: string, models: ModelTable, home?: string): Forking {
  const isEditedByProxy = home !== undefined && preferRecordings(home, [file])[0] !== file;
  const earlier = home === undefined ? undefined : earlierCuts(home);
  const forking = openFile(file, models).forking?.(isEditedByProxy, earlier);
  if (forking) return forking;
  const why = isObserved(file)
    ? 'is known only from the proxy, and has no transcript. "lagan serve --optimize" cuts it as it runs.'
    : `belongs to ${identifyClient(file).name}, which cannot resume a fork.`;
  throw new LaganError(`Session ${sessionId(file)} ${why}`, "refused");
}

/** Why a request that was billed to the main agent of this file can be in none of its eras. */
export const whyNotShown = (file: string): string =>
  isObserved(file) ? "body not recorded" : "rewound or rewritten";

export const readQuotaReadings = (file: string): Reading[] =>
  identifyClient(file).quota?.readReadings(file) ?? [];

export const readFileOffers = (file: string): Offers | undefined =>
  identifyClient(file).reading.readOffers?.(file);
