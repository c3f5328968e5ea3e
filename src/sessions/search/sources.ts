// The clients' files, as things to search.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { eachString } from "../../base/json.ts";
import type { Sieve } from "../../base/terms.ts";
import type { PassageKind, PassageRequest, PassagesRead } from "../../clients/passages.ts";
import { identifyClient, nameSnapshotCopy } from "../../clients/registry.ts";
import { modelTable } from "../../core/billing/models.ts";
import type { BlockKind } from "../../core/conversation/conversation.ts";
import { readWhole, withFile } from "../../system/files.ts";
import { fileMatches } from "../../system/sieve.ts";
import {
  isObserved,
  isPlainFile,
  listBilledFiles,
  fileRole,
  sessionId,
  statSession,
  withoutLeftovers,
  withoutSecondViews,
  type ClientChoice,
} from "../find.ts";
import { notBefore } from "./times.ts";

export interface SearchSource {
  readonly where: "session" | "subagent" | "snapshot" | "cut";
  /** A file, or a snapshot's name. */
  readonly name: string;
  /** Set for a file that its session has left behind, whose prompts are not numbered as the session's are. */
  readonly isLeftover?: boolean;
  /** Set for a file that holds one result, whose time is not known. */
  readonly isSavedOutput?: boolean;
  /** Set for a session's own file: when it was last written to. */
  readonly changedAt?: number | undefined;
  /** Set for the proxy's view of a session, which no client can resume. */
  readonly isObserved?: boolean;
  /** Quick. False if its raw bytes cannot match all of these. */
  mayHold(sieves: readonly Sieve[]): boolean;
  /** Quick. True only if all of its passages are older than this. */
  endsBefore?(time: number): boolean;
  read(request: PassageRequest): PassagesRead;
}

const KINDS: Partial<Record<BlockKind, PassageKind>> = {
  prompt: "prompt",
  reply: "reply",
  summary: "summary",
  call: "input",
  result: "result",
};

export const holdsAll = (file: string, sieves: readonly Sieve[]): boolean =>
  withFile(file, (fd) => sieves.every((sieve) => fileMatches(fd, sieve)));

function windowPassages(file: string, { visit }: PassageRequest): PassagesRead {
  const window = identifyClient(file).reading.open(file, modelTable(), false).window();
  const prompts: { at: number; text: string }[] = [];
  for (const block of window.conversation.blocks) {
    const kind = KINDS[block.kind];
    if (!kind || block.form !== "text") continue;
    const texts: string[] = [];
    eachString(window.read(block), [], (each) => texts.push(each));
    const text = texts.join("\n");
    const at = window.conversation.calls[block.step]?.at || 0;
    if (kind === "prompt") prompts.push({ at, text });
    visit({ kind, text, at, prompt: prompts.length, call: kind === "input" ? block.call : undefined });
  }
  return { ...window.facts, activeAt: window.summary.activeAt ?? 0, prompts };
}

export const readFilePassages = (file: string, request: PassageRequest): PassagesRead =>
  (identifyClient(file).reading.passages ?? windowPassages)(file, request);

/** A name by which `readFilePassages` can tell the client of a snapshot's file. Subagents' files keep their own. */
export const nameStoredFile = (file: { path: string }, session: string, bytes: Buffer): string =>
  file.path.includes("/") ? path.basename(file.path) : nameSnapshotCopy(session, bytes);

export const NO_PASSAGES: PassageRequest = { wants: () => false, visit: () => undefined };

/** When each prompt was given, in the files that a session left behind by going back. Some of them it has kept. */
export const promptTimesLeftBehind = (file: string): number[] =>
  (identifyClient(file).files.relatedPaths?.(file) ?? [])
    .filter((each) => fileRole(each) === "session" && sessionId(each) === sessionId(file))
    .flatMap((each) => readFilePassages(each, NO_PASSAGES).prompts.map(({ at }) => at));

/** A title that the client keeps elsewhere is not in the file's bytes. */
function titleHolds(file: string, sieves: readonly Sieve[]): boolean {
  const title = Buffer.from(statSession(file).named?.title ?? "").toString("latin1");
  return title !== "" && sieves.some(({ pattern }) => pattern.test(title));
}

function endsBefore(file: string, time: number): boolean {
  const { timeKey } = identifyClient(file).files;
  return timeKey !== undefined && isPlainFile(file) && !holdsAll(file, [notBefore(timeKey, time)]);
}

function savedOutput(output: string, file: string): SearchSource {
  return {
    where: "session",
    name: file,
    isSavedOutput: true,
    mayHold: (sieves) => holdsAll(output, sieves),
    read({ visit }) {
      const about = readFilePassages(file, NO_PASSAGES);
      visit({ kind: "result", text: readWhole(output).toString(), at: 0, prompt: 0 });
      return about;
    },
  };
}

export function fileSources(
  folders: readonly string[],
  client: ClientChoice,
): { sources: SearchSource[]; faults: string[]; warnings: string[] } {
  const { files, faults, warnings } = listBilledFiles(folders, client);
  const wanted = withoutSecondViews(files).filter(
    (file) => identifyClient(file).files.classify(path.basename(file)) !== "log",
  );
  const current = new Set(withoutLeftovers(wanted));
  const sources = wanted.flatMap((file): SearchSource[] => [
    {
      get where() {
        return fileRole(file) === "agent" ? "subagent" : "session";
      },
      name: file,
      get changedAt() {
        return unlessFault(() => statSession(file).mtimeMs);
      },
      isLeftover: !current.has(file),
      isObserved: isObserved(file),
      mayHold: (sieves) =>
        !identifyClient(file).reading.passages ||
        !isPlainFile(file) ||
        holdsAll(file, sieves) ||
        titleHolds(file, sieves),
      endsBefore: (time) => endsBefore(file, time),
      read: (request) => readFilePassages(file, request),
    },
    ...(identifyClient(file).files.savedOutputs?.(file) ?? []).map((output) => savedOutput(output, file)),
  ]);
  return { sources, faults, warnings };
}
