// A probe's verdicts, from what went over the wire and what was billed for it. A probe runs one script several times:
// first unchanged, as the control, and then with the change in question, such as a cut or a lower effort.
import { sumBy } from "../../base/lists.ts";
import type { Effort, ProbeSetting } from "../../core/cut/effort.ts";
import { isRefusal, readsCache } from "../../core/upkeep/refresh.ts";
import { formatThousands, plural } from "../../base/text.ts";
import {
  INCONCLUSIVE,
  type ProbeAnswer,
  type ProbeName,
  type ProbeRequest,
} from "../../store/journals/probes.ts";
import { isBindingRefusal } from "../../wire/reply.ts";

export const SESSION_EFFORT: Effort = "high";
export const LOWERED_EFFORT: Effort = "low";

export interface ProbeRun {
  readonly name: string;
  readonly requests: readonly ProbeRequest[];
}

export interface ProbeReport extends ProbeSetting {
  readonly probe: ProbeName;
  /** The control first. */
  readonly runs: readonly ProbeRun[];
  /** None if the probe was stopped. */
  readonly verdicts: readonly ProbeAnswer[];
  /** Billed usage at list prices, side calls included. */
  readonly usd: number;
  readonly ledger: string;
}

type ProbeFinding = readonly [verdict: string, reason: string];

/** A few tokens can follow the last marker. */
const SLACK_TOKENS = 50;
const READ_TOLERANCE = 0.02;
/** No bill shows the tools and system prompt alone, so their size is an estimate. */
const PREFIX_TOLERANCE = 0.25;

/** A resent request reads what its first try cached, which would hide a miss. */
const BROKEN: ProbeFinding = [
  INCONCLUSIVE,
  "A reply broke off, and its request was sent again. Run the probe once more.",
];

const answered = (requests: readonly ProbeRequest[]): ProbeRequest[] =>
  requests.filter(({ status }) => status === 200);

/** The effort that the model works at: a system message overrides the field. */
export const effortSent = (request: ProbeRequest): string | undefined =>
  request.effortMessage ?? request.effortField;

/** For each request, the tokens that the one before had cached and that it did not read. */
function lostTokens(requests: readonly ProbeRequest[]): number[] {
  return requests.map(({ cacheReadTokens }, i) => {
    const before = requests[i - 1];
    const lost = before ? before.cacheReadTokens + before.cacheWriteTokens - cacheReadTokens : 0;
    return lost > SLACK_TOKENS ? lost : 0;
  });
}

/** Why the control run is no basis for a comparison, if it is not. */
function controlFlaw(control: readonly ProbeRequest[]): string | undefined {
  if (!control.some(({ cacheReadTokens }) => cacheReadTokens > 0))
    return "Even the control read nothing from the cache.";
  return lostTokens(control).some(Boolean) ? "Even the control lost part of its cache." : undefined;
}

function describeEffortForm({ effortField, effortMessage }: ProbeRequest): string {
  const field = `the top-level output_config.effort: "${effortField}"`;
  if (effortMessage !== LOWERED_EFFORT) return field;
  return `a system message with output_config.effort: "${effortMessage}"${effortField ? `, and ${field}` : ""}`;
}

function switchFinding(control: readonly ProbeRequest[], run: readonly ProbeRequest[]): ProbeFinding {
  const at = run.findIndex(({ change }) => change === "switch");
  const switched = run[at];
  if (!switched) return [INCONCLUSIVE, "The model called no tool, so there was no such step."];
  if (control.some((request) => effortSent(request) === LOWERED_EFFORT))
    return [INCONCLUSIVE, `A setting holds the effort at ${LOWERED_EFFORT}, even in the control.`];
  // The bill alone would pass a dropped switch for a safe one.
  // Claude Code 2.1.358 drops it inside a tool loop on 5.x models.
  if (effortSent(switched) !== LOWERED_EFFORT) {
    const sent = effortSent(switched);
    return [
      "never-sent",
      `The hook asked for ${LOWERED_EFFORT}, but the request went out ${sent ? `at ${sent}` : "with no effort"}.`,
    ];
  }
  const form = `It went out as ${describeEffortForm(switched)}.`;
  const flaw = controlFlaw(control);
  if (flaw) return [INCONCLUSIVE, `${form} ${flaw}`];
  const lost = sumBy(lostTokens(run).slice(at), (tokens) => tokens);
  return lost > 0
    ? ["breaks-cache", `${form} From there on, ${formatThousands(lost)} cached tokens were not read.`]
    : ["cache-safe", `${form} That request and those after it read all that was cached.`];
}

function prefixFinding(control: readonly ProbeRequest[], run: readonly ProbeRequest[]): ProbeFinding {
  const cut = run.find(({ change }) => change === "cut");
  if (!cut) {
    const paged = run.some(({ turn, step }) => turn === 1 && step > 1);
    return paged
      ? ["no-cut", "The plugin did not cut. Auto-compaction is off, or this client no longer lets it."]
      : [INCONCLUSIVE, "The model did not call for both pages, so there was nothing to fold."];
  }
  const flaw = controlFlaw(control);
  if (flaw) return [INCONCLUSIVE, flaw];
  const figures = `After the plugin's cut, which first changed ${cut.divergesAt}, ${formatThousands(cut.cacheReadTokens)} tokens were read. lagan counts on the tools and system prompt, about ${formatThousands(cut.prefixTokens)}.`;
  return [cut.cacheReadTokens >= cut.prefixTokens * (1 - PREFIX_TOLERANCE) ? "kept" : "lost", figures];
}

function bindingFinding(run: readonly ProbeRequest[]): ProbeFinding {
  const trial = run.findLast(({ change }) => change === "stale thinking");
  if (!trial) return [INCONCLUSIVE, "The model did not think, so there was no thinking to check."];
  if (isBindingRefusal(trial.error ?? ""))
    return ["enforced", "The API refused thinking that follows an edit."];
  if (trial.status !== 200) return [INCONCLUSIVE, `The edit was refused for another reason: ${trial.error}`];
  return trial.droppedThinking > 0
    ? ["enforced", "The API dropped the thinking that follows an edit."]
    : ["not-enforced", "The API took thinking that follows an edit."];
}

function midTurnFinding(run: readonly ProbeRequest[]): ProbeFinding {
  const trial = run.findLast(({ change }) => change === "mid-turn cut");
  if (!trial) return [INCONCLUSIVE, "The model made too few calls in that turn for a round to be folded."];
  if (trial.status !== 200) return ["refused", `Leave --mid-turn off. The API said: ${trial.error}`];
  const reason = trial.openRound
    ? "The API took a fold inside a turn that dropped the open round's thinking. The autopilot will now cut there too, on this model."
    : "The API took a fold inside a turn, but the open round had no thinking to drop.";
  return ["accepted", reason];
}

/** Whether the reply to a request called a tool. Undefined if there was no such request, or none after it. */
function wasAnsweredByCall(run: readonly ProbeRequest[], { turn, step }: ProbeRequest): boolean | undefined {
  const at = run.findIndex((request) => request.turn === turn && request.step === step);
  return at < 0 ? undefined : run[at + 1]?.followsCall;
}

/** The script asks for a call after each of its cuts. */
function nextCallFinding(control: readonly ProbeRequest[], run: readonly ProbeRequest[]): ProbeFinding {
  const cuts = run.filter(({ change }) => change === "cut" || change === "mid-turn cut");
  const describePlace = ({ change }: ProbeRequest): string =>
    change === "cut" ? "at a prompt" : "inside a turn";
  if (cuts.length === 0) return [INCONCLUSIVE, "No log was sent."];
  const silent = cuts.find((cut) => wasAnsweredByCall(run, cut) !== true);
  if (!silent)
    return [
      "calls",
      `The model made the call that was asked for after a log ${cuts.map(describePlace).join(" and ")}.`,
    ];
  const found = `After a log ${describePlace(silent)}, the model ended its turn without the call that was asked for.`;
  return wasAnsweredByCall(control, silent)
    ? ["no-call", `${found} In the control it made that call.`]
    : [INCONCLUSIVE, `${found} It did not make that call in the control either.`];
}

function isPredicted(request: ProbeRequest): boolean {
  const { predictedReadTokens: predicted, cacheReadTokens: read, cacheWriteTokens, inputTokens } = request;
  const estimated = predicted === request.prefixTokens;
  const allowed = estimated
    ? predicted * PREFIX_TOLERANCE
    : (read + cacheWriteTokens + inputTokens) * READ_TOLERANCE;
  return Math.abs(read - predicted) <= allowed;
}

function cacheModelFinding(requests: readonly ProbeRequest[]): ProbeFinding {
  const wrong = requests.filter((request) => !isPredicted(request));
  const count = `lagan's model gave the cache read of ${requests.length - wrong.length} of ${plural(requests.length, "request")}.`;
  if (!wrong[0]) return ["predicts", count];
  return [
    "mispredicts",
    `${count} At the first that it missed, it gave ${formatThousands(wrong[0].predictedReadTokens)} tokens for ${formatThousands(wrong[0].cacheReadTokens)}.`,
  ];
}

/** It asks only whether the refresh reads the cache. The probe does not wait to see the cache last longer. */
function refreshFinding(control: readonly ProbeRequest[], run: readonly ProbeRequest[]): ProbeFinding {
  const at = run.findLastIndex(({ change }) => change === "refresh");
  const refresh = run[at];
  const before = answered(run.slice(0, at)).at(-1);
  if (!refresh || !before) return [INCONCLUSIVE, "The client sent no refresh."];
  const stops = "--keep-warm makes no refreshes on this model.";
  if (isRefusal(refresh.status)) return ["refused", `${stops} The API said: ${refresh.error}`];
  if (refresh.status !== 200) return [INCONCLUSIVE, `The refresh failed: ${refresh.error}`];
  const flaw = controlFlaw(control);
  if (flaw) return [INCONCLUSIVE, flaw];
  const cachedTokens = before.cacheReadTokens + before.cacheWriteTokens;
  const figures = `It read ${formatThousands(refresh.cacheReadTokens)} of ${formatThousands(cachedTokens)} cached tokens.`;
  return readsCache(refresh.cacheReadTokens, cachedTokens)
    ? ["reads", figures]
    : ["missed", `${figures} ${stops}`];
}

export function judgeProbe(probe: ProbeName, [first, ...others]: readonly ProbeRun[]): ProbeAnswer[] {
  const control = answered(first?.requests ?? []);
  return others.flatMap(({ name, requests }) => {
    const broken = [...(first?.requests ?? []), ...requests].some(({ status }) => status === 0);
    const answer = (question: ProbeAnswer["question"], finding: ProbeFinding): ProbeAnswer => {
      const [verdict, reason] = broken ? BROKEN : finding;
      return { question, verdict, reason };
    };
    if (probe === "refresh") return answer("refresh", refreshFinding(control, requests));
    const taken = answered(requests);
    if (probe === "effort")
      return answer(name === "mid-loop" ? name : "turn-start", switchFinding(control, taken));
    return [
      answer("prefix", prefixFinding(control, taken)),
      answer("binding", bindingFinding(requests)),
      {
        ...answer("mid-turn", midTurnFinding(requests)),
        openRound: requests.some(({ openRound }) => openRound),
      },
      answer("next-call", nextCallFinding(control, taken)),
      answer("cache-model", cacheModelFinding([...control, ...taken])),
    ];
  });
}
