// What lagan needs from a client, such as Claude Code or Codex. Each has a folder here, whose client.ts exports one
// descriptor of the type `Client`, and registry.ts lists them. The rest of lagan knows a client by nothing else.
//
// The least that works is a name, a way to find its sessions, and two ways to read one:
//
//   export const toy: Client = {
//     name: "toy",
//     files: { folders: () => [toyFolder], depth: 0, classify: (name) => …, sessionId: (file) => … },
//     reading: { scan, open },
//   };
//
// `scan` is the fast path. It runs over every file, and returns the billed requests, from which the reports on cost are
// made. `open` is the slow path, for one session. It gives the window, which is all that a request sends, as a
// conversation of blocks with their sizes in tokens. Everything else is optional, and a command that needs a member
// passes over the clients that lack it. test/clients/toy-client.test.ts has a whole client. One that keeps a plain list
// of messages gets `reading`, forks included, from translated/client.ts.
import type { JsonObject } from "../base/json.ts";
import type { ModelTable } from "../core/billing/models.ts";
import type { Reading } from "../core/billing/readings.ts";
import type { Call, Ttl } from "../core/billing/usage.ts";
import type { Block, Conversation } from "../core/conversation/conversation.ts";
import type { Weighed } from "../core/conversation/weights.ts";
import type { Cut } from "../core/cut/cut.ts";
import type { Summariser, SummaryEvidence, SummarySettings } from "../core/cut/summary.ts";
import type { RecordedCut, Timeline } from "../core/replay/timeline.ts";
import type { Recording } from "../recordings/recordings.ts";
import type { Batch, Origin } from "../store/billing/call-records.ts";
import type { EarlierCuts } from "../store/content/earlier-cuts.ts";
import type { LedgerEntry } from "../store/content/ledger.ts";
import type { Program } from "../system/programs.ts";
import type { ContextAudit } from "./context-events.ts";
import type { Diet } from "./diet.ts";
import type { Extensible } from "./extension.ts";
import type { Forking } from "./forking.ts";
import type { Launcher } from "./launcher.ts";
import type { Levers } from "./levers.ts";
import type { MakeReceiver } from "./moving.ts";
import type { Offers, ToolHistory } from "./offers.ts";
import type { PassageRequest, PassagesRead } from "./passages.ts";
import type { ProxiedClient } from "./sender.ts";
import type { Check } from "./setup/checks.ts";
import type { Installer } from "./setup/installer.ts";
import type { SessionFacts, WindowSummary } from "./summary.ts";

/** What a file holds: one session, one subagent, billed requests with no conversation, or many sessions. */
export type FileRole = "session" | "agent" | "log" | "database";

/** What tells whether a session has changed. */
export interface FileState extends Readonly<Record<"size" | "mtimeMs" | "ctimeMs" | "ino", number>> {
  /** For a client that keeps titles in another file: this session's, which may be empty, and when that file changed. */
  readonly named?: { readonly title: string; readonly changedAt: number } | undefined;
}

/**
 * Every command that reads sessions loads every descriptor, so a capability that only a few commands need is a function
 * that imports it.
 */
export interface Client {
  /** What `--client` takes, and reports show. */
  readonly name: string;
  /** The command that starts it, and its title in messages. */
  readonly program?: Program;
  /** Set for the default client: the one that a command acts on without `--client`. */
  readonly isUsual?: true;
  /** Set if its files are a second view of other clients' sessions, as the proxy's recordings are. */
  readonly observes?: true;
  readonly files: Files;
  readonly reading: SessionReader;
  /** For a client whose files show how much of a subscription is used. */
  readonly quota?: {
    /** What the provider said of the quota, each time that the file records it. With `lastBytes`, its end is enough. */
    readReadings(file: string, lastBytes?: number): Reading[];
    /** A key for the sign-in that the session ran under, which a reading holds as its `folder`. */
    signInFolder?(file: string): string | undefined;
    /** When the session last heard from the provider. */
    repliedAt?(file: string): number | undefined;
  };
  /** How the proxy knows its requests, and when it summarises. */
  readonly sender?: ProxiedClient;
  /** Starts it behind the proxy. */
  readonly launcher?: () => Promise<Launcher>;
  /** For a client whose hooks reach lagan by calling a tool of lagan's MCP server. The answer is sent as JSON. */
  readonly hook?: { readonly tool: string; answer(call: HookCall): Promise<object> };
  /** For a client that loads a module of lagan's into its own process, which then does the cutting. */
  readonly extension?: () => Promise<Extensible>;
  /** Takes in a session that is moved from another client. */
  readonly receiver?: () => Promise<MakeReceiver>;
  /** For `install`, `uninstall` and `run`. */
  readonly setup?: {
    /** False if installing adds only recall. The client's autopilot is then the proxy. */
    readonly cuts: boolean;
    /** Its plugin can refresh the cache, through the client's own model call. */
    readonly keepsWarm?: true;
    readonly installer: () => Promise<Installer>;
  };
  readonly settings?: ClientSettings;
  /** The commands that advice shows for changing its model, its effort or its cache. */
  readonly levers?: Levers;
  /** For `diet`, which shrinks the tools and listings that every request carries. */
  readonly diet?: () => Promise<Diet>;
  readonly health?: () => Promise<Health>;
  /** Writes the made-up sessions of `--demo`, and returns their folder and a store for them. */
  readonly samples?: (now: number) => Promise<{ readonly root: string; readonly home: string }>;
}

/** What the user has set in a client whose sessions do not say when it summarises. */
export interface ClientSettings {
  /** When it summarises, if it is started with these arguments. */
  summary(args: readonly string[]): SummarySettings;
  /** The feature flags that make it clear or shorten results. `named` are the folders of `--dir`, if it was given. */
  flags(named: readonly string[] | undefined): ClientFlags | undefined;
  /** How the user pays, where the client's settings show that. */
  payment(): "subscription" | "api" | undefined;
  /** The id of the account that is signed in. It is no credential, and none is opened for it. */
  user(): string | undefined;
}

export interface ClientFlags {
  readonly file: string;
  readonly flags: JsonObject;
}

/** What `doctor` says of the client itself. */
export interface Health {
  /** Starts the client to ask for its version. Undefined if it does not run. */
  version(): string | undefined;
  /** `mayStart` is false in unattended mode, where `version` was not asked for. */
  versionCheck(files: readonly ScannedFile[], version: string | undefined, mayStart: boolean): Check;
  settingsChecks(): Check[];
}

export interface HookCall {
  /** lagan's own folder. */
  readonly home: string;
  /** The id of the session that the call is made for. */
  readonly caller: string | undefined;
  readonly input: JsonObject;
}

/** Finds a client's sessions, and tells what is known of one without reading it through. */
export interface Files {
  /** The folders to look for sessions in. `home` is lagan's own folder. */
  folders(home: string): string[];
  /** The folders that are all its own, settings included. Unattended mode writes nothing there. */
  ownFolders?(): string[];
  /** The environment variable in which it gives the session's id to the commands that the model runs. */
  readonly sessionVariable?: string;
  /** How many levels of folders can lie between one of `folders` and a session's file. */
  readonly depth: number;
  /** Goes by the name alone. Undefined for a file that is not this client's. */
  classify(fileName: string): FileRole | undefined;
  /** For a file whose name could be any client's, and whose place shows that it is this one's. */
  claims?(file: string): boolean;
  sessionId(file: string): string;
  /** For a file that is named as a session's is, but says inside that it is a subagent's. */
  isAgent?(file: string): boolean;
  /** A database's sessions, each by a path that begins with the database's. Those paths are no files. */
  contents?(database: string): string[];
  /** For a session whose changes the file's own size and times do not show. Throws if there is no such session. */
  readState?(file: string): FileState;
  /** False for a compressed file or a database, whose text `search` cannot look for in its bytes. */
  isPlain?(file: string): boolean;
  /** The JSON key from which every passage of a plain file gets its time. With it, `search` can pass over old files. */
  readonly timeKey?: string;
  /** A snapshot keeps a file's bytes without its name. If they open as this client's do, gives a name that `classify` knows. */
  nameOfCopy?(id: string, opening: string): string | undefined;
  /** Other files or folders that hold the session's requests, such as its subagents'. */
  relatedPaths?(file: string): string[];
  /** The files that hold the earlier part of this one's conversation. It is not whole if one of them has gone. */
  goesOnFrom?(file: string): { readonly found: readonly string[]; readonly isWhole: boolean };
  /** False for a file that is named as a session's could be, but is something else. */
  isSession?(file: string): boolean;
  /** A key that is the same for two copies of one conversation. Undefined for a file that holds none. */
  conversationKey?(file: string): string | undefined;
  /** For a client that can have several files for one session: the highest rank is the current one. Compared in order. */
  rank?(file: string): readonly number[];
  /** The folder that the session runs in, by its own records. */
  workingFolder?(file: string): string | undefined;
  /** Whether the file lies where the client keeps that folder's sessions. */
  isFiledUnder?(file: string, folder: string): boolean;
  /** The time of the last message, in epoch milliseconds. Without it, the file's own time counts. */
  lastActiveAt?(file: string): number;
  /** Plain files that hold results of the session's tools. */
  savedOutputs?(file: string): string[];
  /** For a subagent's file: what the client noted of its task, and the file of the subagent that started it. */
  describeAgent?(file: string): { readonly task?: string | undefined; readonly parent?: string | undefined };
  /** When a session that the proxy knows only by its id was last answered, and so whether its cache can be warm. */
  lastAnsweredAt?(sessionId: string, roots: readonly string[]): number | undefined;
}

export interface SessionReader {
  /** Given `earlier`, the last scan of the same file, it may return only the requests that were added since. */
  scan(file: string, earlier: ScannedFile | undefined): Scan;
  /** `willAudit` says that `audit` will be called, so that one reading of the file can serve that too. */
  open(file: string, models: ModelTable, willAudit: boolean): OpenSession;
  /** For a client whose files are recordings: opens one that has been read already. */
  openRecording?(recording: Recording, models: ModelTable): RecordedSession;
  /** Goes through all of the file's text, for `search`. Without this, only the present window is searched. */
  passages?(file: string, request: PassageRequest): PassagesRead;
  /** The tools, skills and instructions that the session was offered, and which of them it used. */
  readOffers?(file: string): Offers;
  /** Which tools the sessions under these folders have ever called. */
  readonly toolHistory?: (roots: readonly string[]) => ToolHistory;
}

/** What lagan's index of files keeps about one of them, as JSON. */
export interface ScannedFile {
  /** Whose requests they are, and which of the file's bytes were read. */
  readonly origin: Origin;
  /** From `formatStamp`. While it holds, the file is not scanned again. */
  readonly stamp: string;
  /** The id of the session that lagan forked this one from. */
  readonly forkOf: string | null;
  readonly warnings: readonly string[];
  /** Absent for a subagent's file, or one with no conversation. */
  readonly summary: WindowSummary | undefined;
  /** For a log: when the cache of its session's main conversation was last refreshed. */
  readonly refreshedAt?: number | undefined;
  /** Set for a file that turned out to be none of the client's own. Reports leave it out. */
  readonly foreign?: true;
  /** Whatever the client needs to scan only the part that is added later. */
  readonly bookmark?: unknown;
}

export interface Scan {
  readonly file: ScannedFile;
  /** The billed requests in the bytes that `file.origin` says were read. */
  readonly batch: Batch;
}

export interface OpenSession {
  /** The window as the model last got it. */
  window(): OpenWindow;
  /** The window's size, with no blocks, for a recording that may lack the text. */
  outline?(): OpenWindow;
  /** The conversation as it stood before each compaction, oldest first, and then as it stands now. `all` adds subagents'. */
  eras(agents: "main" | "all"): Iterable<WeighedEra>;
  /**
   * The session's requests in order, for the simulator.
   * `counts` is asked once about each request; it is false for one that another session has already counted.
   * Given one agent's `cuts` from the ledger, it gives that agent's timeline, with those that took effect.
   */
  replay(counts: (call: Call) => boolean, cuts?: readonly LedgerEntry[]): SessionReplay;
  /**
   * Absent where the client cannot resume a session that lagan wrote. `cutByProxy` says that its bills are for less than
   * the file holds. `earlier` is what the store has of its past cuts.
   */
  forking?(cutByProxy: boolean, earlier?: EarlierCuts): Forking;
  /** What the client, or the provider, took out of the window. */
  audit?(): ContextAudit;
  /** What the main conversation went through from this time on. */
  activity?(since: number): Activity;
}

export interface RecordedSession extends OpenSession {
  /** The window of its nth request, from 1. */
  request(number: number): OpenWindow;
}

/** Counts by which sessions that were cut are compared with those that were left alone. */
export interface Activity {
  readonly prompts: number;
  readonly summaries: number;
  readonly toolErrors: number;
  readonly interruptions: number;
  /** Turns that the model ended with a reply, having called no tool. */
  readonly turnsWithoutCalls: number;
}

export interface PlannedCut {
  readonly session: Weighed;
  readonly cut: Cut;
  /** The size of the next request without the cut, and with it. */
  readonly tokensBefore: number;
  readonly tokensAfter: number;
}

/** The system prompt and each tool definition, in the token estimator's units. */
export interface RecordedPrefix {
  readonly systemUnits: number;
  readonly tools: readonly { readonly name: string; readonly units: number }[];
}

export interface OpenWindow extends Weighed {
  readonly facts: SessionFacts;
  readonly summary: WindowSummary;
  readonly warnings: readonly string[];
  /** The JSON value that a block stands for. */
  read(block: Block): unknown;
  readonly prefix?: RecordedPrefix | undefined;
  /** Set if `prefix` is known to list everything that was sent before the messages. */
  readonly prefixIsWhole?: boolean;
  /** Set if the model had earlier history that the file lacks. */
  readonly partial?: boolean;
  /** What the session shows of when its client summarises. */
  readonly summaryEvidence?: SummaryEvidence;
}

export interface WeighedEra {
  readonly conversation: Conversation;
  readonly prefixTokens: number;
  /** Set if only its requests' figures were kept, so that the conversation has no blocks. */
  readonly figuresOnly?: true;
}

export interface SessionReplay {
  readonly timeline: Timeline;
  /** The plugin's cuts that the record shows, and that no request has followed yet. */
  readonly waitingCuts?: readonly RecordedCut[];
  /** How many messages its main conversation has had. */
  readonly messages: number;
  readonly warnings: readonly string[];
  /** When and how its client summarises. Absent for Claude Code, where the user's settings and `evidence` say. */
  readonly summariser?: Summariser | undefined;
  readonly evidence?: SummaryEvidence;
  /** Set for a client whose autopilot can edit any block: whether it cuts inside a turn. */
  readonly autopilot?: { readonly midTurn: boolean };
  /** The session as it ended; undefined when there is nothing to replay. */
  readonly end: (Weighed & { readonly ttl: Ttl }) | undefined;
}
