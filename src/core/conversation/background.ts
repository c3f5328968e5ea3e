// What a text says of background work: a shell, an agent or a monitor that has started, or ended.
import type { Facts } from "./conversation.ts";
import type { ToolCall } from "./tools.ts";

const STARTED =
  /^(?:Command [^\n]{0,120}?background(?:ed by user)? (?:with |\((?:shell )?)ID: |Async agent launched[^]{0,400}?\bagentId: |\w+ (?:started|launched)[^\n]{0,80}?\b[Tt]ask(?: ID:)? )([\w-]+)/;
const ENDED = "<status>(?:completed|failed|killed|stopped|cancelled)</status>";
const NOTIFIED = new RegExp(`<task-id>([\\w-]+)</task-id>(?:(?!<task-id>)[^]){0,2000}?${ENDED}`, "g");
/** opencode 2 reports a shell's end in a message that opens with this. */
const SHELL_ENDED = /^<shell id="([\w-]+)" state="(?!running)/;
const POLLED = new RegExp(ENDED);
const STOPS = /^(?:KillBash|KillShell|TaskStop)$/;
/** A result says such things first. */
const OPENING_CHARS = 600;

/** The task that a tool's result reports as started or as ended. Undefined if it reports neither. */
export function readResultTasks(text: string, call: ToolCall | undefined): Facts | undefined {
  if (call?.family === "Read") return undefined;
  const opening = text.slice(0, OPENING_CHARS);
  if (call?.taskId && (STOPS.test(call.family) || POLLED.test(opening))) return { endedTasks: [call.taskId] };
  const startedTask = STARTED.exec(opening)?.[1];
  return startedTask === undefined ? undefined : { startedTask };
}

/** Whether a text is opencode's report of a shell's end. On the wire, and to a plugin, that looks like a prompt. */
export const isShellReport = (text: string): boolean => SHELL_ENDED.test(text);

/** The tasks that a notification reports as ended. Undefined if there are none. */
export function readNotifiedTasks(text: string): Facts | undefined {
  const shell = SHELL_ENDED.exec(text)?.[1];
  if (shell !== undefined) return { endedTasks: [shell] };
  const endedTasks = Array.from(text.matchAll(NOTIFIED), ([, id]) => id!);
  return endedTasks.length > 0 ? { endedTasks } : undefined;
}

/** The lines of a notification from which the client learns, on resuming, which task has ended. */
export function notificationFields(text: string): string[] {
  const fields = text.split(/<summary>|<result>/, 1)[0]!;
  return fields.match(/<(task-id|tool-use-id|status)>[\w-]{1,80}<\/\1>/g) ?? [];
}
