// A recorded conversation, laid out request by request for replaying.
import { assemble, originOf, type Block, type Unweighed } from "../conversation/conversation.ts";
import type { Model, ModelTable } from "../billing/models.ts";
import type { Call } from "../billing/usage.ts";
import { anchor, billedPrefix, byStep, weighAhead } from "../conversation/weights.ts";
import type { PastSummary } from "../cut/summary.ts";
import { usesByStep, type Marks, type Use } from "./needs.ts";

/** One response, and what was added to the conversation before the request for it. */
export interface Moment {
  readonly step: number;
  /** Undefined where the response was not billed here, as in the history that a fork inherited. */
  readonly call: Call | undefined;
  readonly model: Model;
  /** At their billed weights. */
  readonly added: readonly Block[];
  /** What each added block seemed to weigh beforehand, and what the bill then showed. */
  readonly foreseen: readonly number[];
  readonly billed: readonly number[];
  readonly atPrompt: boolean;
  readonly uses: readonly Use[];
  /** False for a call that another session has already counted. */
  readonly counted: boolean;
}

/** The stretch between two compactions. */
export interface Era {
  readonly prefixTokens: number;
  readonly moments: readonly Moment[];
  /** The summary that it begins with, if that is on record. */
  readonly summary?: PastSummary | undefined;
}

export interface EraSource {
  readonly models: ModelTable;
  readonly marks: (block: Block) => Marks | undefined;
  readonly counts: (call: Call) => boolean;
  readonly prefixTokens?: number | undefined;
}

export function eraOf(unweighed: Unweighed, { models, marks, counts, prefixTokens }: EraSource): Era {
  const { conversation } = assemble(unweighed);
  const { calls } = conversation;
  const steps = byStep(conversation);
  const uses = usesByStep(steps, (block) => marks(originOf(block)));
  let model = models(calls.find(Boolean)?.model ?? "");
  const moments = calls.map((call, i): Moment => {
    const [added, before] = [steps[i]!, calls[i - 1]];
    // Thinking that the model drops at each prompt is not lagan's to save.
    const weights = (): number[] =>
      added.map((block) => (block.kind === "thinking" && !model.keepsThinking ? 0 : block.tokens));
    weighAhead(added, before, model);
    const foreseen = weights();
    if (before && call) anchor(added, before, call);
    const billed = weights();
    if (call) model = models(call.model);
    // A background task's report starts a turn just as a prompt does. Beside results, either came mid-turn.
    const starts = added.some(({ kind, label }) => kind === "prompt" || label === "task notification");
    const atPrompt = starts && !added.some(({ kind }) => kind === "result");
    return {
      step: i + 1,
      call,
      model,
      added,
      foreseen,
      billed,
      atPrompt,
      uses: uses[i + 1] ?? [],
      counted: call !== undefined && counts(call),
    };
  });
  const era = { prefixTokens: prefixTokens ?? billedPrefix(conversation) ?? 0, moments };
  for (const { added, billed } of moments)
    for (const [i, block] of added.entries()) block.tokens = billed[i]!;
  return era;
}
