// What lagan and its plugin tell each other. The hooks have no Node, so a helper process does their I/O.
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

export type Piece = { readonly text: string } | { readonly base64: string } | TemplatePiece;

type CutNote = Omit<PluginEntry, "at" | "ids">;

/** The new list of one message's parts, or null if the message is left out. */
export type MessageChange = readonly [index: number, list: unknown];

/** What the helper found of a session's cuts. It is handed back with the next request, to save reading the ledger. */
export interface Standing {
  readonly ledger: { readonly identity: string; readonly endByte: number };
  /** The stamp of the packs' folder. */
  readonly packs: string;
  readonly cuts: readonly RepeatableCut[];
  readonly old: Pick<PluginEntry, "edits" | "undone">;
}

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
      readonly purpose?: "full" | "summary" | "aside" | undefined;
      /** Set if the client decides on a summary when this much has been added, before lagan is asked again. */
      readonly judgesAfter?: "reply" | "round" | undefined;
      readonly standing?: Standing | undefined;
      /** The rest is given where the client tells it. */
      readonly file?: string | undefined;
      readonly model?: string | undefined;
      readonly windowTokens?: number | undefined;
      readonly limit?: unknown;
      readonly project?: string | undefined;
      readonly version?: string | undefined;
      readonly baseUrls?: readonly (string | undefined)[];
      /** When this process last sent a request for the session, or the client refreshed its cache. */
      readonly lastUsedAt?: number | undefined;
    },
    {
      readonly changes: readonly MessageChange[];
      readonly notice?: string | undefined;
      readonly standing?: Standing | undefined;
      /** The size at which the client summarises. Null if it never does. */
      readonly thresholdTokens?: number | null | undefined;
    },
  ];
  /** Answers with the id of each piece. */
  readonly keep: readonly [{ readonly note: CutNote; readonly pieces: readonly Piece[] }, readonly string[]];
  /** What lagan 0.1 cut from a session. Null if there is nothing to put back. */
  readonly unfold: readonly [
    Pick<CutNote, "sessionId" | "transcriptPath" | "agentId"> & { readonly folds: boolean },
    Unfolding | null,
  ];
  readonly logs: readonly [{ readonly sessionId: string }, ReturnType<EarlierCuts["logsOf"]>];
  readonly recall: readonly [
    {
      /** One or several. Empty to ask for `path`, or else to search the session by `pattern`. */
      readonly id: string;
      readonly path?: string | undefined;
      readonly sessionId: string;
      /** Shows what a session that the client forked has inherited. */
      readonly transcriptPath?: string | undefined;
      readonly lines?: string | undefined;
      readonly pattern?: string | undefined;
      readonly offset?: number | undefined;
    },
    {
      /** Empty if an image is the whole answer. */
      readonly text: string;
      readonly image?: { readonly base64: string; readonly mediaType: string };
    },
  ];
  /** Null if the session has no transcript to read. */
  readonly forecast: readonly [
    { readonly transcript: string; readonly options: CutOptions },
    { readonly freedTokens: number; readonly prefixTokens: number } | null,
  ];
  /** True if the session is to be left alone. */
  readonly holdout: readonly [
    {
      readonly at: string;
      readonly sessionId: string;
      readonly transcriptPath: string;
      readonly share: number;
    },
    boolean,
  ];
  /** Adds to a session's journal and to the user's habits, and answers with those as they now are. */
  readonly upkeep: readonly [
    Omit<HabitsChange, "seed"> & {
      readonly sessionId: string;
      readonly entries?: readonly UpkeepEntry[] | undefined;
    },
    StoredHabits,
  ];
  /** Counts the pauses in the transcripts beside this one. */
  readonly seed: readonly [{ readonly transcriptPath: string }, null];
  readonly reading: readonly [Reading & { readonly model: string; readonly transcript?: string }, Meter];
  /** The warnings that a session has not been given yet. They then count as given. */
  readonly limits: readonly [Audience & { readonly at: number }, readonly string[]];
  /** Starts the refresher of the shared folder, and does not wait for it. False if there is no such folder. */
  readonly share: readonly [{ readonly turnEnded: boolean }, boolean];
  /** Shows only that the helper starts and ends. */
  readonly ping: readonly [Record<string, never>, null];
  readonly config: readonly [Record<string, never>, PluginOptions & { readonly shared?: string | undefined }];
  readonly switches: readonly [Record<string, never>, readonly ProbedSwitch[]];
  /** The models on which a probe has shown that a cut inside a turn is accepted. */
  readonly probed: readonly [Record<string, never>, readonly string[]];
  readonly steps: readonly [{ readonly sessionId: string; readonly steps: readonly EffortStep[] }, null];
}
