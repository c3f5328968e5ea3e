// Starts sessions in another client from a snapshot or a session. As with any fork, the content is stored first, then
// the ledger names it, and only then does the new session appear.
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { toLatin1Bytes } from "../../base/json-spans.ts";
import { withoutLoneSurrogates } from "../../base/json-strings.ts";
import type { Client } from "../../clients/client.ts";
import type { Fork, Resume } from "../../clients/forking.ts";
import type { Receiver, MakeReceiver } from "../../clients/moving.ts";
import { chosenClient } from "../../clients/registry.ts";
import { recallCommand } from "../../clients/setup/recall-command.ts";
import { SMALL_WINDOW } from "../../core/billing/models.ts";
import { measure } from "../../core/conversation/tokens.ts";
import { FULL_MARGIN_TOKENS } from "../../core/cut/summary.ts";
import type { HistoryEntry } from "../../core/move/entries.ts";
import { leftOutToFit } from "../../core/move/fitting.ts";
import { moveText } from "../../core/move/move-text.ts";
import { clientName } from "../../sessions/find.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { appendToLedger } from "../../store/content/ledger.ts";
import { PackReader, PackWriter } from "../../store/content/packs.ts";
import { scratchFolder } from "../../store/home.ts";
import { sha256Hex, type Content } from "../../system/content.ts";
import { DraftFile } from "../../system/drafts.ts";
import { makePrivateFolder } from "../../system/files.ts";
import { isInstalled } from "../../system/programs.ts";
import {
  focusNote,
  chooseBranchNames,
  warnIfStale,
  type BranchPlace,
  type TypedRequest,
} from "../snapshots/branches.ts";
import type { OpenSnapshot } from "../snapshots/opening.ts";
import { PastReader, type Happening } from "./past.ts";
import { storeHistory, type StoredHistory } from "./storing.ts";

/** No cut can shorten the history later, so it leaves the rest of the window to the work. */
const HISTORY_SHARE = 0.75;
/** A result names the file that has the rest of it within this many bytes. */
const NAMES_FILE_WITHIN = 1000;

interface MoveTarget {
  readonly client: Client;
  readonly receiverFor: MakeReceiver;
  /** What it will be started with. */
  readonly args: readonly string[];
}

interface MoveDestination extends Fork {
  readonly name: string;
  readonly resume: Resume;
  readonly tokens: number;
  readonly leftOut: ReadonlySet<HistoryEntry>;
}

export interface Moved extends Pick<OpenSnapshot, "snapshot"> {
  readonly from: Client;
  readonly to: Client;
  readonly receiver: Receiver;
  readonly history: StoredHistory;
  readonly sessions: readonly MoveDestination[];
  readonly tokensBefore: number;
  readonly dryRun: boolean;
  readonly warnings: readonly string[];
}

export const clientTitle = ({ program, name }: Client): string => program?.title ?? name;
export const sourceClient = ({ forking }: OpenSnapshot): Client =>
  chosenClient(clientName(forking.source.facts.path));

/** A client moves a large result to a file, which it deletes with the session. That file becomes part of the result. */
function* withSavedOutputs(
  past: Iterable<Happening>,
  { snapshot, read }: OpenSnapshot,
): Generator<Happening> {
  const files = snapshot.files.filter((file) => file.path.includes("/") && !file.path.endsWith(".jsonl"));
  for (const happening of past) {
    if (happening.kind !== "call" || happening.results.length !== 1 || files.length === 0) {
      yield happening;
      continue;
    }
    const result = happening.results[0]!;
    const opening = result.bytes.toString("utf8", 0, NAMES_FILE_WITHIN).replaceAll("\\", "/");
    const saved = files.find((file) => opening.includes(file.path));
    const bytes = saved && Buffer.concat(Array.from(read(saved), (chunk) => Buffer.from(chunk)));
    yield bytes ? { ...happening, results: [result, { kind: "text", bytes }] } : happening;
  }
}

/** The most that a history may weigh, in the estimator's units. */
function historyRoom({ model, thresholdTokens, prefixTokens }: Receiver): number {
  const fullTokens = Number.isFinite(thresholdTokens)
    ? thresholdTokens
    : (model.windowTokens ?? SMALL_WINDOW) - FULL_MARGIN_TOKENS;
  return ((fullTokens - prefixTokens) * HISTORY_SHARE) / model.tokenScale;
}

/** Calls `record` once the file is whole, and before the client can see it. */
function publish(home: string, fork: Fork, text: string, record: () => void): void {
  const folder = fork.install ? scratchFolder(home) : path.dirname(fork.path);
  makePrivateFolder(folder);
  const draft = new DraftFile(folder);
  try {
    draft.write(withoutLoneSurrogates(toLatin1Bytes(text)), "latin1");
    draft.finish();
    record();
    if (fork.install) fork.install(draft.path);
    else if (!draft.publish(fork.path))
      throw new LaganError(`${fork.path} already exists, and lagan never overwrites a file.`, "refused");
  } finally {
    draft.discard();
  }
}

/** What the user must do before resuming. Throws if the session can be written only through a client that is not there. */
function checkTarget(
  to: Client,
  receiver: Receiver,
  fork: Fork,
  { out }: BranchPlace,
  dryRun: boolean,
): string[] {
  const absent = to.program && !isInstalled(to.program) && `"${to.program.command}" is not on the PATH`;
  if (absent && fork.install && !dryRun)
    throw new LaganError(
      `Only ${clientTitle(to)} can add a session to its database, and ${absent}. Install it, or pass --out for a file to import.`,
      "refused",
    );
  const isElsewhere = out !== undefined && out !== receiver.folder;
  return [
    ...(absent ? [`${absent}. Install ${clientTitle(to)} to resume the session.`] : []),
    ...(isElsewhere && receiver.ifElsewhere ? [receiver.ifElsewhere] : []),
  ];
}

/**
 * Stores a snapshot's history, and writes one session in the target client for each name that was asked for. The caller
 * holds the store's lease. A dry run finds the same ids and writes nothing.
 */
export function writeMove(
  { models, program }: Workspace,
  open: OpenSnapshot,
  { client: to, receiverFor, args }: MoveTarget,
  request: TypedRequest,
  place: BranchPlace,
): Moved {
  const { home, snapshot, forking } = open;
  const { dryRun } = request;
  const { project } = place;
  const from = sourceClient(open);
  const names = chooseBranchNames(open, request);
  const receiver = receiverFor(project, models, args);
  const folder = place.out ?? receiver.folder;
  const forks = names.map(() => receiver.newSession(folder));
  const warnings = checkTarget(to, receiver, forks[0]!, place, dryRun);
  if (!dryRun) {
    request.checkFolder(folder);
    makePrivateFolder(folder);
  }

  const reader = new PastReader(new PackReader(home));
  const pack = dryRun ? undefined : new PackWriter(home);
  try {
    const put = (content: Content): string => pack?.put(content) ?? sha256Hex(content.bytes);
    const history = forking.withHistory((blocks) =>
      storeHistory(withSavedOutputs(reader.read(blocks), open), put, forking.source.conversation.model),
    );
    pack?.commit(forks[0]!.id);
    const { entries, ids, calls } = history;
    const own = new Set(ids);
    const inherited = snapshot.pointers.filter((id) => !own.has(id));
    const command = recallCommand(program, home);
    const isRelocated = snapshot.project !== "" && snapshot.project !== project;

    const sessions = forks.map((fork, i): MoveDestination => {
      const name = names[i]!;
      const textWithout = moveText({
        entries,
        ids,
        state: calls.state(),
        from: clientTitle(from),
        notes: isRelocated ? [`The project was in ${snapshot.project} and is now in ${project}.`] : [],
        howToRecall: receiver.recallAdvice(command),
        howToSearch: `run \`${command(`--grep RE --session ${fork.id}`)}\``,
      });
      const leftOut = leftOutToFit(entries, textWithout, historyRoom(receiver));
      const text = textWithout(leftOut);
      const closing = focusNote(request, i);
      const tokens =
        receiver.prefixTokens + Math.round(measure(text + closing).units * receiver.model.tokenScale);
      const arrival = {
        name: request.names ? name : snapshot.title || name,
        cwd: project,
        closing,
        history: text,
        caption: `Moved from ${clientTitle(from)} by lagan. The model has the history.`,
        sourceId: snapshot.sessionId,
        tokens,
      };
      const record = (): void => {
        appendToLedger(home, {
          kind: "fork",
          at: new Date().toISOString(),
          sourceId: snapshot.sessionId,
          sourcePath: snapshot.sourcePath ?? "",
          forkId: fork.id,
          forkPath: fork.path,
          level: "max",
          model: receiver.model.id,
          // The source would never have gone on in this client, so there is no saving to be counted.
          tokensBefore: tokens,
          tokensAfter: tokens,
          contentTokens: 0,
          ids: [...own],
          inherited: inherited.length > 0 ? inherited : undefined,
          branch: { name, snapshot: snapshot.id },
          move: { from: from.name, to: to.name },
          project,
        });
        pack?.markRecorded();
      };
      if (!dryRun) publish(home, fork, receiver.text(fork, arrival), record);
      return { ...fork, name, resume: receiver.resume(fork), tokens, leftOut };
    });

    const { facts, window, warnings: found } = forking.source;
    warnings.push(...found.map((warning) => warning.replace(facts.path, snapshot.name)));
    warnings.push(...warnIfStale(snapshot, project));
    if (reader.missing > 0)
      warnings.push(
        `Some of what was cut from the session earlier is no longer in ${home}, so some calls are missing.`,
      );
    const tokensBefore = window.totalTokens;
    return { snapshot, from, to, receiver, history, sessions, tokensBefore, dryRun, warnings };
  } finally {
    pack?.discard();
  }
}
