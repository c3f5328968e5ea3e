// What happens when a client clears old results, and with one of them the log that it carried.
import type { Block } from "../conversation/conversation.ts";
import type { RecallAdvice } from "./cut.ts";

export const CLEARED_RESULT = /^\[Old tool result content cleared(?: at [^\]]*)?\]/;

/** The id of a call, and that of the log which its result carries. */
export type Carrier = readonly [toolUseId: string, logId: string];

/** The results that the client has cleared. `textOf` is asked only about stubs. */
export const clearedResults = (blocks: readonly Block[], textOf: (block: Block) => string): Block[] =>
  blocks.filter(
    (block) => block.kind === "result" && block.form === "stub" && CLEARED_RESULT.test(textOf(block)),
  );

/** Shows that the model has been pointed to this log's stored copy. */
export const clearedLogPointer = (logId: string): string => `[lagan:${logId} a log that was cleared]`;

export function clearedLogsNote(logIds: readonly string[], advice: RecallAdvice): string {
  return (
    "Not from the user. Some old results were cleared, and with them lagan's logs of what you said and did next. " +
    `They are stored, oldest first: ${logIds.map(clearedLogPointer).join(" ")} To read one, ${advice(logIds[0]!)}.`
  );
}

export const LOGS_CLEARED =
  "Claude Code has cleared an old result that held one of lagan's logs. The model is told where the stored copy is, " +
  "and lagan makes only pointers in this session from now on.";
