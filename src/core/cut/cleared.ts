// A client can clear the text of old results, and with it a log that one of them carried. The model is then pointed to
// the log's stored copy, and the session gets no more logs.
import type { Block } from "../conversation/conversation.ts";
import type { RecallAdvice } from "./cut.ts";

export const CLEARED_RESULT = /^\[Old tool result content cleared(?: at [^\]]*)?\]/;

/** The id of a call, and that of the log which its result carries. */
export type Carrier = readonly [toolUseId: string, logId: string];

/** The results that the client has cleared. `textOf` is asked only about stubs. */
export const findClearedResults = (blocks: readonly Block[], textOf: (block: Block) => string): Block[] =>
  blocks.filter(
    (block) => block.kind === "result" && block.form === "stub" && CLEARED_RESULT.test(textOf(block)),
  );

/** The pointer to a cleared log's stored copy. If the window has it, the model has been told. */
export const clearedLogPointer = (logId: string): string => `[lagan:${logId} a log that was cleared]`;

/** The note that tells the model where the cleared logs are. */
export function clearedLogsNote(logIds: readonly string[], advice: RecallAdvice): string {
  return (
    "Not from the user. Some old results were cleared, and with them lagan's logs of what you said and did next. " +
    `They are stored, oldest first: ${logIds.map(clearedLogPointer).join(" ")} To read one, ${advice(logIds[0]!)}.`
  );
}

export const LOGS_CLEARED =
  "Claude Code has cleared an old result that held one of lagan's logs. The model is told where the stored copy is, " +
  "and lagan makes only pointers in this session from now on.";
