// A session to replay, from a transcript or from the proxy's recording.
import { readReplayable } from "../../clients/claude-code/transcript/replayable.ts";
import { isMessage } from "../../clients/claude-code/transcript/rows.ts";
import { planTrim } from "../../actions/trim.ts";
import { NOMINAL_ADVICE, planCut, type CutOptions } from "../../core/cut/cut.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import type { Era } from "../../core/replay/timeline.ts";
import type { Call, Ttl } from "../../core/billing/usage.ts";
import { isRecording, Recording } from "../../clients/recorded/recordings.ts";
import { erasOf, stretchesOf, windowOf } from "../../clients/recorded/eras.ts";
import type { Planned } from "../cuts/trim.ts";

/** A session as it ended. */
export interface Ending {
  readonly id: string;
  readonly ttl: Ttl;
  readonly planWith: (options: CutOptions) => Planned;
}

export interface BenchSubject {
  /** Undefined when there is nothing to replay. */
  readonly ending: Ending | undefined;
  readonly eras: readonly Era[];
  readonly messages: number;
  readonly warnings: readonly string[];
}

function recorded(file: string, models: ModelTable, counts: (call: Call) => boolean): BenchSubject {
  const recording = Recording.read(file);
  const { session: id, warnings } = recording;
  const stretches = stretchesOf(recording).filter((calls) => calls[0]!.kind === "main");
  const last = stretches.at(-1);
  if (!last) return { ending: undefined, eras: [], messages: 0, warnings };
  if (stretches.some((calls) => !calls.at(-1)!.body))
    return {
      ending: undefined,
      eras: [],
      messages: 0,
      warnings: [`${id} was recorded with --no-bodies, and cannot be replayed.`],
    };
  const planWith = (options: CutOptions): Planned => {
    const session = windowOf(recording, last, models);
    const cut = planCut(session.conversation, options, NOMINAL_ADVICE);
    return {
      session,
      cut,
      tokensBefore: session.window.totalTokens,
      tokensAfter: session.window.totalTokens - cut.freedTokens,
    };
  };
  const ending = { id, ttl: last.at(-1)!.ttl ?? "5m", planWith };
  return { ending, eras: erasOf(recording, models, counts), messages: stretches.flat().length * 2, warnings };
}

export function readSubject(file: string, models: ModelTable, counts: (call: Call) => boolean): BenchSubject {
  if (isRecording(file)) return recorded(file, models, counts);
  const { session, eras } = readReplayable(file, models, counts);
  const { rows, warnings } = session.transcript;
  return {
    ending: {
      id: session.id,
      ttl: session.ttl,
      planWith: (options) => planTrim(session, options, NOMINAL_ADVICE),
    },
    eras,
    messages: rows.filter((row) => isMessage(row) && !row.sidechain).length,
    warnings: warnings.list(),
  };
}
