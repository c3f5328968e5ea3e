// What a client puts around a command's output: its exit code, how long it took, and whether it is still running.
import { asArray, asObject, asString, parseJson, valueAt, type JsonObject } from "../../base/json.ts";
import type { ToolCall } from "./tools.ts";

export interface Output {
  /** What the command printed. */
  readonly text: string;
  readonly exitCode?: string | undefined;
  /** The client's words for a command that has not ended, with the id by which to ask about it. */
  readonly running?: string | undefined;
}

const CODEX_HEADER =
  /^(?:Command: [^]{0,4000}?\n(?=Chunk ID))?(?:(?:Chunk ID:|Wall time|Process (?:exited|running) with|Original token count:|Exit code:|Total output lines:|Script (?:completed|failed|running|terminated)).*\n){1,5}Output:(?:\n|$)/;
const CODEX_EXIT = /^(?:Process exited with code|Exit code:) (-?\d+)$/m;
const CODEX_RUNNING = /^(?:Process|Script) running with .*/m;
/** Codex's tools that can answer in JSON. */
const ANSWERS_IN_JSON = /^(?:exec|wait|shell|apply_patch|local_shell_call)$/;
const CLAUDE_EXIT = /^Exit code (-?\d+)\s*/;
const PI_EXIT = /(?:^|\n)Command exited with code (-?\d+)$/;
const PI_EXIT_CHARS = 48;
/** Codex says so at the start, opencode 2 in a part of its own, and opencode 1 in a tag at the end. */
const STOPPED_FIRST =
  /^(?:Wall time.*\n)?(?:Script terminated\b|(?:aborted(?: by user.*)?|Killed by SIG\w+|Timed out before completion)$)/;
const STOPPED_LAST =
  /<(?:bash|shell)_metadata>[^<]*(?:terminated command|aborted the command)[^<]*<\/\w+>\s*$/;
const STOPPED_CHARS = 600;

/** Whether the user, a signal or a time limit ended a call that the client does not mark as an error. */
export const wasStopped = (whole: string, call: ToolCall): boolean =>
  call.family !== "Read" &&
  (STOPPED_FIRST.test(whole.slice(0, STOPPED_CHARS)) || STOPPED_LAST.test(whole.slice(-STOPPED_CHARS)));

/** A log can follow it in the same part. */
const CLOSING_PART = /^(?:Exited with code (-?\d+)|Killed by SIG\w+|Timed out before completion)(?:$|\n)/;

/** opencode 2 sends a failed command as a success, whose last part says how it ended. This marks it as an error. */
export function markFailedEnding(result: JsonObject): JsonObject {
  const parts = asArray(result.content);
  const closing = parts.length > 1 && CLOSING_PART.exec(asString(asObject(parts.at(-1))?.text) ?? "");
  return closing ? { ...result, is_error: true, exit_code: closing[1] && Number(closing[1]) } : result;
}

function parseJsonOutput(whole: string): Output | undefined {
  const answer = asObject(parseJson(whole)) ?? {};
  const text = asString(answer.output);
  const code = answer.exit_code ?? valueAt(answer, ["metadata", "exit_code"]);
  if (text === undefined) return undefined;
  if (typeof code === "number") return { text, exitCode: String(code) };
  const { session_id: id } = answer;
  return typeof id === "number" ? { text, running: `Process running with session ID ${id}` } : undefined;
}

/** Takes Codex's header off a result. Undefined if it has none. Codex marks no result as an error, so only this shows one. */
export function parseCodexOutput(whole: string, call: ToolCall | undefined): Output | undefined {
  if (whole.startsWith("{"))
    return ANSWERS_IN_JSON.test(call?.name ?? "") ? parseJsonOutput(whole) : undefined;
  const header = call?.family === "Read" && call.name !== "exec" ? undefined : CODEX_HEADER.exec(whole)?.[0];
  if (header === undefined) return undefined;
  return {
    text: whole.slice(header.length),
    exitCode: CODEX_EXIT.exec(header)?.[1],
    running: CODEX_RUNNING.exec(header)?.[0],
  };
}

/** Separates what a command printed from what any client added to it. `failed` says that the result is an error. */
export function parseOutput(whole: string, call: ToolCall | undefined, failed: boolean): Output {
  const framed = parseCodexOutput(whole, call);
  if (framed) return framed;
  if (!failed) return { text: whole };
  const opening = CLAUDE_EXIT.exec(whole);
  if (opening) return { text: whole.slice(opening[0].length), exitCode: opening[1] };
  const closing = PI_EXIT.exec(whole.slice(-PI_EXIT_CHARS));
  return closing ? { text: whole.slice(0, -closing[0].length), exitCode: closing[1] } : { text: whole };
}
