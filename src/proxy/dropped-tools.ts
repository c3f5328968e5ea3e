// Decides which tools `--drop-tools` leaves out of requests.
import { LaganError } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import type { ToolHistory } from "../clients/offers.ts";
import { RECALL_TOOL } from "../clients/setup/plugin-setup.ts";
import { UNUSED_TOOLS } from "./settings.ts";

/** How to tell the user what was decided. */
export interface Messages {
  readonly notice: (message: string) => void;
  readonly warn: (messages: readonly string[]) => void;
}

type ReadHistory = (() => ToolHistory) | undefined;
type DropsTool = (name: string) => boolean;

/** With a shorter history than this, a tool that was never called may still be wanted. */
const MIN_SESSIONS = 20;
const MIN_CALLS = 200;
/** The model needs these to load a deferred tool and to recall what was cut. */
const NEVER_DROPPED = ["ToolSearch", RECALL_TOOL];

function findUnused(readHistory: ReadHistory, { notice, warn }: Messages): DropsTool | undefined {
  if (!readHistory) {
    warn(["No tool is dropped as unused: lagan knows only Claude Code's history. Name the tools to drop."]);
    return undefined;
  }
  const { owner, called, isUnused, sessions, calls, faults } = readHistory();
  const history = `${plural(calls, "call")} in ${plural(sessions, "session")}`;
  warn(faults);
  if (sessions < MIN_SESSIONS || calls < MIN_CALLS) {
    warn([
      `No tool is dropped as unused: your history has ${history}, and it takes ${MIN_CALLS} in ${MIN_SESSIONS} to tell.`,
    ]);
    return undefined;
  }
  notice(`Dropping ${owner}'s tools but the ${called.size} that your history calls (${history}).`);
  return (name) => isUnused(name) && !NEVER_DROPPED.includes(name);
}

/** Undefined if nothing is to be dropped. */
export function droppedTools(
  names: readonly string[],
  readHistory: ReadHistory,
  messages: Messages,
): DropsTool | undefined {
  const needed = names.find((name) => NEVER_DROPPED.includes(name));
  if (needed)
    throw new LaganError(
      `--drop-tools cannot drop ${needed}: the model needs it to get at what is left out.`,
      "usage",
    );
  const named = names.filter((name) => name !== UNUSED_TOOLS);
  const isUnused = names.includes(UNUSED_TOOLS) ? findUnused(readHistory, messages) : undefined;
  return named.length > 0 ? (name) => named.includes(name) || isUnused?.(name) === true : isUnused;
}
