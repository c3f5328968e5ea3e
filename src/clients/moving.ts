// How a client takes in a session that is moved from another. The other gives its history through `Forking`.
import type { Model, ModelTable } from "../core/billing/models.ts";
import type { RecallAdvice } from "../core/cut/cut.ts";
import type { BranchStart, Fork, Resume } from "./forking.ts";

/** A new session that opens with a moved history. */
export interface Arrival extends BranchStart {
  readonly history: string;
  /** For the user's eyes, in a client that would show no summary. */
  readonly caption: string;
  readonly sourceId: string;
  /** The estimated size of its first request. */
  readonly tokens: number;
}

/** How a client takes in a session, as the user has set it up for one project. */
export interface Receiver {
  /** The model that would get the session. Its id is empty if the settings name none. */
  readonly model: Model;
  /** The size at which the client summarises. Infinity if it never does, or if lagan cannot tell. */
  readonly thresholdTokens: number;
  /** What it sends before any history. */
  readonly prefixTokens: number;
  /** Where it looks for the project's sessions. */
  readonly folder: string;
  /** Tells its model to run `command` for stored content. */
  recallAdvice(command: (id: string) => string): RecallAdvice;
  newSession(folder: string): Fork;
  /** The session's file: the history in the shape of the client's own summary, with no usage. */
  text(fork: Fork, arrival: Arrival): string;
  resume(fork: Fork): Resume;
  /** What the user must do before it can resume a session that was written outside `folder`. */
  readonly ifElsewhere?: string | undefined;
}

/** `args` are those that the client will be started with, which can choose its model or provider. */
export type MakeReceiver = (project: string, models: ModelTable, args: readonly string[]) => Receiver;
