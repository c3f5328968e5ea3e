// All that a report can ask about the user's sessions, whichever client wrote them.
import fs from "node:fs";
import { ALL_TIME, Calendar } from "../base/calendar.ts";
import { LaganError, unlessFault } from "../base/errors.ts";
import { sumBy } from "../base/lists.ts";
import { once, rememberLast } from "../base/remember.ts";
import { headline } from "../base/text.ts";
import type { OpenSession, OpenWindow } from "../clients/client.ts";
import type { ContextAudit } from "../clients/context-events.ts";
import { chosenClient, identifyClient } from "../clients/registry.ts";
import { readLedger } from "../store/content/ledger.ts";
import { callsFolder, holdoutFile, ledgerFile, readingsFile, settingsChangesFile } from "../store/home.ts";
import { fileStamp, realPath } from "../system/files.ts";
import { shortHash } from "../wire/canonical.ts";
import { loadHistory, loneRecordings, type History } from "./billing/history.ts";
import type { Progress } from "./billing/scan-queue.ts";
import { Spending } from "./billing/spending.ts";
import {
  beginsWith,
  isObserved,
  isThere,
  listBilledFiles,
  listSessions,
  matchId,
  oldestFirst,
  fileRole,
  sessionId,
  stampOfSession,
} from "./find.ts";
import { listSessionFiles, openAsSent, openFile, listSessionPaths, findRecording } from "./open.ts";
import { Recordings } from "./recordings.ts";
import type { Workspace } from "./workspace.ts";

/** What `--since`, `--until`, `--timezone` and `--project` say, as typed. */
export interface SpendingFilter {
  readonly since?: string | undefined;
  readonly until?: string | undefined;
  readonly timezone?: string | undefined;
  readonly project?: string | undefined;
}

/** How the front end wants sessions read. */
interface ReadingOptions {
  /** Set by a server: files can change between questions, and what is unchanged is not read again. */
  readonly live?: boolean;
  /** Runs a slow job, and may show how far it is. */
  readonly track?: <T>(label: string, job: (progress: Progress) => T | Promise<T>) => Promise<T>;
  /** Told how many bytes are about to be read. */
  readonly beforeRead?: (sizeBytes: number) => void;
}

export interface OpenedViews {
  /** As its client's file shows it. */
  readonly own: OpenSession;
  /** As the model got it, which differs if the proxy edited its requests. */
  readonly sent: () => OpenSession;
  readonly window: () => OpenWindow;
}

/** The reports of one view are asked for together, and share one look at the files. */
const STAMP_LASTS_MS = 500;
/** A recording stands for a session only until its client's own file appears, and some clients go on in a new file. */
const FILE_STANDS_MS = 2000;

/** A server looks at the shared folder this often. */
const POOL_LASTS_MS = 30_000;

export class Sessions {
  /** A server sets a new one for each question, since it holds the time. */
  workspace: Workspace;
  readonly recordings: Recordings;
  readonly track: NonNullable<ReadingOptions["track"]>;
  readonly #options: ReadingOptions;
  readonly #found = new Map<string, { readonly file: string; readonly until: number }>();
  readonly #spending = rememberLast<Promise<Spending>>();
  readonly #pooled = rememberLast<Promise<Spending>>();
  readonly #opened = rememberLast<OpenedViews>();
  #openFile: string | undefined;
  #looked: { readonly at: number; readonly stamp: string } | undefined;

  constructor(workspace: Workspace, options: ReadingOptions = {}) {
    this.workspace = workspace;
    const { home, flags, sources } = workspace;
    this.recordings = new Recordings(home, flags.includes("--dir") ? sources : []);
    this.track = options.track ?? (async (_, job) => job(() => undefined));
    this.#options = options;
  }

  /** The file of a listed session. Unlike `findSession` it never takes a path, so a web page can ask. */
  withId(id: string): string {
    const known = this.#found.get(id);
    if (known && performance.now() < known.until && isThere(known.file)) return known.file;
    const { sources, client } = this.workspace;
    const { matches, exact } = matchId(id, listSessions(sources, client, id).files, sessionId);
    const isListed = exact || matches.length === 1;
    const file = isListed ? oldestFirst(matches).at(-1) : (this.#subagent(id) ?? this.#elsewhere(id));
    if (file === undefined)
      throw new LaganError(
        `There is no session "${headline(id, 60)}". If there was, its client has deleted it.`,
        "usage",
      );
    const mayMove = isObserved(file) || identifyClient(file).files.rank !== undefined;
    this.#found.set(id, { file, until: mayMove ? performance.now() + FILE_STANDS_MS : Infinity });
    return file;
  }

  /** A subagent is named by its session's id, a slash and its own. */
  #subagent(id: string): string | undefined {
    const [, session, agent] = /^([^/]+)\/([^/]+)$/.exec(id) ?? [];
    const parent = session && unlessFault(() => this.withId(session));
    if (!parent) return undefined;
    return listSessionFiles(this.workspace.home, parent).find(
      (file) => fileRole(file) === "agent" && sessionId(file) === agent,
    );
  }

  /** A fork that was written to a folder of the user's, or a recording that lies outside the folders being read. */
  #elsewhere(id: string): string | undefined {
    const forks = readLedger(this.workspace.home).entries.flatMap((entry) =>
      entry.kind === "fork" && entry.forkId === id ? entry.forkPath : [],
    );
    return forks.findLast(isThere) ?? this.recordings.list(id)[0]?.file;
  }

  /** Changes with anything that the reports on all sessions read, or with a request or a cut of the one in `file`. */
  stamp(file?: string): string {
    const { home } = this.workspace;
    if (file !== undefined) return stampOfFiles(home, listSessionPaths(home, file));
    const journals = [readingsFile, holdoutFile, settingsChangesFile].map((locate) => locate(home));
    return [this.#billStamp(), ...journals.map(fileStamp)].join();
  }

  /** The folder of calls is in it because erasing a session whose transcript is gone changes nothing else. */
  #billStamp(): string {
    const { home, sources } = this.workspace;
    if (!this.#looked || performance.now() - this.#looked.at > STAMP_LASTS_MS) {
      const stamp = `${stampOfFiles(home, sources)} ${fileStamp(callsFolder(home))}`;
      this.#looked = { stamp, at: performance.now() };
    }
    return this.#looked.stamp;
  }

  /** Makes the next `stamp` look at the files again, for a result that will not be refreshed. */
  forgetStamp(): void {
    this.#looked = undefined;
  }

  /** Changes whenever the window of the session in `file` does. */
  windowStamp(file: string): string {
    return `${file} ${stampOfSession(file)} ${fileStamp(findRecording(this.workspace.home, file))}`;
  }

  async #allTime(roots: readonly string[], client?: string): Promise<Spending> {
    const { home, models } = this.workspace;
    // It takes every client's files to tell which calls only the proxy saw.
    const isProxy = chosenClient(client).observes;
    const source = {
      home,
      roots,
      client: isProxy ? undefined : client,
      beforeScan: this.#options.beforeRead,
    };
    const history = await this.track("Reading transcripts", (progress) =>
      loadHistory({ ...source, progress }),
    );
    const scope = { models, calendar: new Calendar(), range: ALL_TIME, client };
    return new Spending(isProxy ? { ...history, files: loneRecordings(history) } : history, scope);
  }

  /** The billed requests of every session, or of the one in `file` and its subagents. */
  async spending({ since, until, timezone, project }: SpendingFilter = {}, file?: string): Promise<Spending> {
    const { home, sources, client, now } = this.workspace;
    const calendar = new Calendar(timezone);
    const range = await calendar.range(since, until, now);
    const all =
      file === undefined
        ? this.#spending(this.#options.live ? this.#billStamp() : "", () => this.#allTime(sources, client))
        : this.#allTime(listSessionPaths(home, file));
    return (await all).narrowed({ calendar, range, project });
  }

  /** The same for every machine that uses the shared folder. Its history, and so every transcript, is this one's. */
  async pooled(filter: SpendingFilter = {}): Promise<Spending> {
    const local = await this.spending(filter);
    const { workspace } = this;
    const { sharing } = workspace;
    if (!sharing) return local;
    const key = this.#options.live ? `${this.stamp()} ${Math.floor(workspace.now / POOL_LASTS_MS)}` : "";
    const all = this.#pooled(key, async () =>
      (await import("./machines/pool.ts")).pooledSpending(workspace, sharing, local),
    );
    return (await all).narrowed(local.scope);
  }

  /** For limits and budgets: the user's own machines, and not a teammate's. */
  async ownSpending(filter: SpendingFilter = {}): Promise<Spending> {
    return (await this.pooled(filter)).narrowed({ ownOnly: true });
  }

  /** The history of the sessions whose id begins so. The others' files are not opened. */
  async loadHistoryById(idStart: string): Promise<History> {
    const { sources, client } = this.workspace;
    const { files } = listBilledFiles(sources, client);
    return (await this.#allTime(files.filter((file) => beginsWith(sessionId(file), idStart)))).history;
  }

  /** Tells the front end that these files are about to be read whole. */
  willRead(files: readonly string[]): void {
    this.#options.beforeRead?.(
      sumBy(files, (file) => fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0),
    );
  }

  /** Undefined if the file's client has no audit. A session that is open already is not read again. */
  audit(file: string): ContextAudit | undefined {
    const open = this.#openFile !== undefined && realPath(this.#openFile) === file;
    return (open ? this.open(this.#openFile!).own : openFile(file, this.workspace.models)).audit?.();
  }

  /** The last session that was opened stays open, for the next report on it. */
  open(file: string): OpenedViews {
    const { home, models } = this.workspace;
    this.#openFile = file;
    return this.#opened(this.windowStamp(file), () => {
      this.willRead([file]);
      const own = openFile(file, models, this.#options.live);
      const sent = once(() => openAsSent(home, file, own, models));
      return { own, sent, window: once(() => sent().window()) };
    });
  }
}

function stampOfFiles(home: string, roots: readonly string[]): string {
  return shortHash([ledgerFile(home), ...listBilledFiles(roots).files].map(stampOfSession).join());
}
