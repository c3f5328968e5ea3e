// How a user changes what a client spends. Advice shows these commands, and lagan never runs them.
import type { Ttl } from "../core/billing/usage.ts";
import type { Effort } from "../core/cut/effort.ts";

export interface Levers {
  /** Each of these gives the command that starts the client so. */
  readonly withModel?: (model: string) => string;
  readonly withEffort?: (effort: Effort) => string;
  readonly withLifetime?: (ttl: Ttl, agents: "main" | "subagents") => string;
  /** A model that is fit for subagents' work, and the command that gives it to them. */
  readonly cheaperSubagents?: { readonly model: string; readonly command: string };
  /** Starts a headless run at low effort. */
  readonly lightRun?: string;
  /** Where the user's standing instructions are, by default. */
  readonly instructionsFile: string;
}
