// How a client other than Claude Code says when and how it summarises. Each reads its own settings, and no other's.
import fs from "node:fs";
import { unlessFault } from "../base/errors.ts";
import type { Model } from "../core/billing/models.ts";
import type { Summariser } from "../core/cut/summary.ts";
import { readWhole } from "../system/files.ts";
import { parseHandEdited } from "../system/hand-edited.ts";

/** What a session, or a running client, says of itself. */
export interface ClientFacts {
  /** The model's window, as that client reports it. */
  readonly windowTokens?: number | undefined;
  /** The model's `limit`, as a running opencode has it. */
  readonly limit?: unknown;
  /** The folder that it runs in, which can have settings of its own. */
  readonly project?: string | undefined;
  /** The client's name for the model's provider. */
  readonly provider?: string | undefined;
  /** Its command line, if lagan started it. */
  readonly args?: readonly string[] | undefined;
  /** The client's version, or its first number. */
  readonly version?: string | undefined;
}

export type MakeSummariser = (model: Model, facts: ClientFacts) => Summariser;

/** Undefined for a file that is not there or is broken, so that the client's defaults count. */
export function readClientSettings(file: string): unknown {
  return fs.existsSync(file) ? unlessFault(() => parseHandEdited(file, readWhole(file)).value) : undefined;
}

/** pi and opencode take four characters for a token. The estimator's unit is about two and a half. */
export const toBilledTokens = (ownTokens: number, { tokenScale }: Model): number =>
  Math.round(((ownTokens * 4) / 2.5) * tokenScale);

/** 4,500 characters, the median of 5 real summaries of pi's. opencode's were not measured, but have much the same form. */
export const usualSummaryTokens = (model: Model): number => toBilledTokens(4500 / 4, model);
