// When a turn may run at a lower reasoning effort than its session. The user names phases: commands whose turns need
// less. The switch is made only where it is known to keep the cache, from the model table or from `lagan probe`.
import type { Model } from "../billing/models.ts";

/** Lowest first. */
export const EFFORTS = ["low", "medium", "high", "xhigh", "max"] as const;
export type Effort = (typeof EFFORTS)[number];

export interface Phase {
  /** Skills and commands, with or without the slash. `*` stands for any text. */
  readonly commands: readonly string[];
  readonly effort: Effort;
}

/** What a probe's result holds for. */
export interface ProbeSetting {
  readonly client: string;
  readonly model: string;
  readonly platform: string;
}

/** What a probe found of a switch at a turn's first step. */
export interface ProbedSwitch extends ProbeSetting {
  readonly verdict: "cache-safe" | "breaks-cache" | "never-sent";
}

function isNamed(command: string, pattern: string): boolean {
  const parts = pattern.replace(/^\//, "").split("*");
  const source = parts.map((part) => part.replace(/[^\w]/g, "\\$&")).join(".*");
  // A plugin's skill is `plugin:name`.
  return new RegExp(`^(?:[^:]*:)?${source}$`, "i").test(command);
}

/** The effort of the first phase that names the command, if any does. */
export function phaseEffort(phases: readonly Phase[], command: string): Effort | undefined {
  return phases.find(({ commands }) => commands.some((pattern) => isNamed(command, pattern)))?.effort;
}

/**
 * Whether `effort` is below `than`. False for a session's effort that is a number or unset, which no level is
 * known to be below.
 */
export function isLowerEffort(effort: Effort, than: unknown): boolean {
  return EFFORTS.indexOf(effort) < EFFORTS.findIndex((level) => level === than);
}

/**
 * Why a switch might not be sent or might break the cache; undefined if it is safe. `probed` is oldest first.
 * A bad verdict stands until the next probe, while a good one holds only for the client that was probed.
 */
export function switchHazard(
  { client, platform }: Omit<ProbeSetting, "model">,
  model: Model,
  probed: readonly ProbedSwitch[],
  plainAccount: boolean,
): string | undefined {
  const fitting = probed.filter((each) => each.model === model.id && each.platform === platform);
  const latest = fitting.findLast((each) => each.client === client) ?? fitting.at(-1);
  if (latest?.verdict === "breaks-cache")
    return `a probe found that a switch breaks the cache on ${model.id}`;
  if (latest?.verdict === "never-sent") return `a probe found that a switch is never sent on ${model.id}`;
  if (!plainAccount) return "this client's settings rule out the cache-safe form of a switch";
  if (latest?.client === client || (platform === "direct" && model.switchesEffort)) return undefined;
  return `a switch is not known to keep the cache on ${model.id}${platform === "direct" ? "" : ` through ${platform}`}`;
}
