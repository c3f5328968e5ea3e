// How the proxy is configured, and the notices that it gives back.
import type { RecallAdvice } from "../core/cut/cut.ts";
import type { ModelTable } from "../core/billing/models.ts";
import type { WindowUse } from "../core/billing/quota.ts";
import type { Policy } from "../core/cut/policy.ts";
import type { SummarySettings } from "../core/cut/summary.ts";

/** Among the names for `--drop-tools`, stands for the tools that the user's history never calls. */
export const UNUSED_TOOLS = "unused";

export interface Optimising {
  readonly policy: Policy;
  /** The models on which a probe has passed a cut inside a turn. */
  readonly probed: readonly string[];
  /** The share of sessions to leave alone. */
  readonly holdout: number;
  /** When Claude Code summarises; undefined if it is not among the proxy's clients. */
  readonly claudeSettings: SummarySettings | undefined;
  /** The arguments of the client that lagan started, which can set when it summarises. */
  readonly clientArgs: readonly string[];
  /** Send a result that is needed only once in full that one time, and as a pointer from then on. */
  readonly filter: boolean;
  /** Whether to leave a tool out of new conversations. */
  readonly dropsTool: ((name: string) => boolean) | undefined;
  /** How the model can recall, given the names of the request's tools. */
  readonly chooseAdvice: (tools: readonly string[]) => RecallAdvice;
  /** When a session was last answered according to its transcript, for requests that the proxy missed. */
  readonly lastAnsweredAt: (session: string) => number | undefined;
}

/** Something to tell the user as it happens. `text` can quote a conversation, and is not yet safe for a terminal. */
export interface Notice {
  readonly kind: "request" | "finding" | "cut" | "warning";
  readonly at: number;
  readonly session: string | undefined;
  readonly text: string;
}

export interface ProxySettings {
  readonly home: string;
  readonly models: ModelTable;
  /** Whether recordings keep request bodies as well as figures. */
  readonly bodies: boolean;
  /** The folder that the client runs in, if the proxy serves just one. */
  readonly project: string | undefined;
  /** Undefined if the proxy only observes. */
  readonly optimising: Optimising | undefined;
  readonly tell: (notice: Notice) => void;
  /** Called after a session's reply, once its reading of the quota is kept. */
  readonly answered?: (session: string, userAgent: string, windows: readonly WindowUse[]) => void;
}
