// Finds the requests of a loop that only polls: the model sleeps, or asks the same thing again, and does nothing new.
//
// A call is a repeat if it is a wait, or if it was made before and either a wait has come since or its result is the
// same. Any other call, or a new prompt, is progress. The first two repeats after progress are ordinary patience.
import type { Block } from "../conversation/conversation.ts";
import type { ToolCall } from "../conversation/tools.ts";
import type { Timeline } from "./timeline.ts";

const PATIENT_REQUESTS = 2;
const WAITING_TOOL = /^(?:TaskOutput|BashOutput|AgentOutputTool|ScheduleWakeup|wait)$/;

const isWait = ({ family, subject }: ToolCall): boolean =>
  WAITING_TOOL.test(family) || (family === "Bash" && /^(?:sleep|Start-Sleep) /i.test(subject));

/** Equal for equal contents of the blocks of this kind that belong to `call`, or else to no call. */
const fingerprints = (blocks: readonly Block[], kind: Block["kind"], call?: ToolCall): string =>
  blocks
    .flatMap((block) => (block.kind === kind && block.call?.id === call?.id ? block.fingerprint : []))
    .join();

/** For each request, whether its response did nothing but poll. */
export function findPolls(timeline: Timeline): boolean[] {
  /**
   * The calls since the last prompt or change of a file: each one's last result, and how many waits had come by
   * then.
   */
  const made = new Map<string, { readonly result: string; readonly waits: number }>();
  let waits = 0;
  let repeats = 0;
  let lastPrompt = "";

  function isRepeat({ call, units }: Block, blocks: readonly Block[]): boolean {
    if (!call) return false;
    if (isWait(call)) {
      waits++;
      return true;
    }
    if (call.changed.length > 0) made.clear();
    const key = `${call.name} ${call.subject} ${units} ${fingerprints(blocks, "input", call)}`;
    const earlier = made.get(key);
    const result = fingerprints(blocks, "result", call);
    made.set(key, { result, waits });
    return earlier !== undefined && (earlier.result === result || earlier.waits < waits);
  }

  return timeline.map(({ added }, i) => {
    const prompt = fingerprints(added, "prompt");
    // A scheduled loop sends the same prompt each time.
    if (prompt !== "" && prompt !== lastPrompt) {
      lastPrompt = prompt;
      made.clear();
      repeats = 0;
    }
    const response = timeline[i + 1]?.added ?? [];
    const calls = response.filter(({ kind }) => kind === "call");
    // A reply belongs to the loop only if the loop goes on after it.
    if (calls.length === 0)
      return repeats > PATIENT_REQUESTS && fingerprints(response, "prompt") === lastPrompt;
    const repeated = calls.map((call) => isRepeat(call, response));
    repeats = repeated.every(Boolean) ? repeats + 1 : 0;
    return repeats > PATIENT_REQUESTS;
  });
}
