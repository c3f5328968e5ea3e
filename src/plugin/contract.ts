// What a plugin and lagan's helper process tell each other. The hooks have no Node, so the helper does their I/O.
//
// The hooks bundle the core and decide by themselves, since a process for each prompt would cost more than the
// decision.
import type { PluginOptions, Setup } from "../clients/setup/plugin-setup.ts";
import type { TemplatePiece } from "../core/cut/edits.ts";
import type { CutOptions } from "../core/cut/cut.ts";
import type { Meter } from "../core/billing/meter.ts";
import type { Reading } from "../core/billing/readings.ts";
import type { ProbedSwitch } from "../core/cut/effort.ts";
import type { Audience } from "../core/billing/thresholds.ts";
import type { EffortStep } from "../store/journals/effort-steps.ts";
import type { HabitsChange, StoredHabits } from "../store/habits.ts";
import type { UpkeepEntry } from "../store/journals/upkeep.ts";
import type { Unfolding } from "../core/cut/unfold.ts";
import type { EarlierCuts } from "../store/content/earlier-cuts.ts";
import type { PluginEntry, RepeatableCut } from "../store/content/ledger.ts";

export type { EffortStep };

/** Exists while a `lagan serve` that cuts has this port. */
export const proxyMarkFile = (home: string, port: number): string => `${home}/serving/${port}.json`;

/** The port of a base URL that could be the proxy's. */
export function loopbackPort(baseUrl: string | undefined): number | undefined {
  const match = /^http:\/\/(?:[^/]*@)?(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d+))?(?:\/|$)/i.exec(
    baseUrl ?? "",
  );
  return match ? Number(match[1] ?? 80) : undefined;
}

/** Some content for the helper to store. */
export type PieceToStore = { readonly text: string } | { readonly base64: string } | TemplatePiece;

/** A cut's entry in the ledger, less what the helper fills in. */
export type CutNote = Omit<PluginEntry, "at" | "ids">;

export type SessionPlace = Pick<PluginEntry, "sessionId" | "transcriptPath">;

export interface RecallReply {
  /** Empty if an image is the whole answer. */
  readonly text: string;
  readonly image?: { readonly base64: string; readonly mediaType: string };
}

/** The new list of one message's parts, or null if the message is left out. */
export type MessageChange = readonly [index: number, list: unknown];

/** What the helper found of a session's cuts. It is handed back with the next request, to save reading the ledger. */
export interface KnownCuts {
  readonly ledger: { readonly identity: string; readonly endByte: number };
  /** The stamp of the packs' folder. */
  readonly packs: string;
  readonly cuts: readonly RepeatableCut[];
  readonly old: Pick<PluginEntry, "edits" | "undone">;
}

/** Each of the helper's operations, as its request and its answer. */
export interface Operations {
  /** For pi and opencode: what to change in the request that is about to go out. */
  readonly step: readonly [
    {
      readonly setup: Setup;
      readonly client: string;
      readonly sessionId: string;
      readonly messages: readonly unknown[];
      /**
       * Left out for a step of the conversation. `full`: the client is about to summarise, unless this is cut.
       * `summary`: these messages are being summarised. `aside`: a request that leaves no trace, such as a refresh.
       */
      readonly purpose?: "full" | "summary" | "aside";
      /** Set if the client decides on a summary when this much has been added, before lagan is asked again. */
      readonly judgesAfter?: "reply" | "round";
      readonly standing?: KnownCuts;
      /** The rest is given where the client tells it. */
      readonly file?: string;
      readonly model?: string;
      readonly windowTokens?: number;
      readonly limit?: unknown;
      readonly project?: string;
      readonly version?: string;
      readonly baseUrls?: readonly (string | undefined)[];
      /** When this process last sent a request for the session, or the client refreshed its cache. */
      readonly lastUsedAt?: number;
    },
    {
      readonly changes: readonly MessageChange[];
      readonly notice?: string;
      readonly standing?: KnownCuts;
      /** The size at which the client summarises. Null if it never does. */
      readonly thresholdTokens?: number | null;
    },
  ];
  /** Answers with the id of each piece. */
  readonly keep: readonly [
    { readonly note: CutNote; readonly pieces: readonly PieceToStore[] },
    readonly string[],
  ];
  /** What lagan 0.1 cut from a session. Null if there is nothing to put back. */
  readonly unfold: readonly [
    SessionPlace & { readonly agentId?: string; readonly folds: boolean },
    Unfolding | null,
  ];
  /** Which results carry a session's logs. */
  readonly logs: readonly [{ readonly sessionId: string }, ReturnType<EarlierCuts["listLogs"]>];
  readonly recall: readonly [
    {
      /** One or several. Empty to ask for `path`, or else to search the session by `pattern`. */
      readonly id: string;
      readonly path?: string;
      readonly sessionId: string;
      /** Shows what a session that the client forked has inherited. */
      readonly transcriptPath?: string;
      readonly lines?: string;
      readonly pattern?: string;
      readonly offset?: number;
    },
    RecallReply,
  ];
  /** Null if the session has no transcript to read. */
  readonly forecast: readonly [
    { readonly transcriptPath: string; readonly options: CutOptions },
    { readonly freedTokens: number; readonly prefixTokens: number } | null,
  ];
  /** True if the session is to be left alone. */
  readonly holdout: readonly [SessionPlace & { readonly at: string; readonly share: number }, boolean];
  /** Adds to a session's journal and to the user's habits, and answers with those as they now are. */
  readonly upkeep: readonly [
    Omit<HabitsChange, "seed"> & {
      readonly sessionId: string;
      readonly entries?: readonly UpkeepEntry[];
    },
    StoredHabits,
  ];
  /** Counts the pauses in the transcripts beside this one. */
  readonly seed: readonly [SessionPlace, null];
  /** Stores a reading of the quota, and answers with what the policy should count costs in. */
  readonly reading: readonly [Reading & { readonly model: string; readonly transcriptPath: string }, Meter];
  /** The warnings that a session has not been given yet. They then count as given. */
  readonly limits: readonly [Audience & { readonly at: number }, readonly string[]];
  /** Starts the refresher of the shared folder, and does not wait for it. False if there is no such folder. */
  readonly share: readonly [{ readonly turnEnded: boolean }, boolean];
  /** Shows only that the helper starts and ends. */
  readonly ping: readonly [object, null];
  /** Counts the budgets again, for the status line, which reads the result from a file. */
  readonly recount: readonly [object, null];
  readonly config: readonly [object, PluginOptions & { readonly shared?: string }];
  /** The switches of effort that probes have tried. */
  readonly switches: readonly [object, readonly ProbedSwitch[]];
  /** The models on which a probe has shown that a cut inside a turn is accepted. */
  readonly probed: readonly [object, readonly string[]];
  /** Adds to the journal of effort by phase. */
  readonly steps: readonly [{ readonly sessionId: string; readonly steps: readonly EffortStep[] }, null];
}
