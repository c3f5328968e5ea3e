// A recording, read as conversations: which requests continue one another, and the window that a request sent.
import { LaganError } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import type { ModelTable } from "../core/billing/models.ts";
import type { Call } from "../core/billing/usage.ts";
import type { Weighed } from "../core/conversation/weights.ts";
import { readRequest, countResponses, type WireRequest } from "../wire/request.ts";
import { toBilledCall, resolveWireModel, Steps, weighRequest } from "./conversation.ts";
import { isStep, type RecordedCall } from "./recorded-call.ts";
import type { PieceCache, Recording } from "./recordings.ts";

/** The billed calls of a conversation, from one compaction, rewind or cut to the next. */
export type CallSequence = readonly RecordedCall[];

export interface SentWindow extends Weighed {
  readonly request: WireRequest;
}

export function splitCallSequences({ calls }: Recording): CallSequence[] {
  const stretches: RecordedCall[][] = [];
  const open = new Map<string | undefined, RecordedCall[]>();
  for (const call of calls) {
    if (!isStep(call) || !call.passes || call.step === undefined) continue;
    const stretch = open.get(call.agent);
    const last = stretch?.at(-1);
    if (last && last.era === call.era && call.step > last.step! && !call.cut) stretch!.push(call);
    else {
      stretches.push([call]);
      open.set(call.agent, stretches.at(-1)!);
    }
  }
  return stretches;
}

/** The call that shows a session's present state. */
export function findLatestCall({ calls }: Recording): RecordedCall | undefined {
  return (
    calls.findLast(({ kind, passes }) => kind === "main" && passes) ?? calls.findLast(({ passes }) => passes)
  );
}

/** The refreshes of a step's conversation, up to its agent's next step. */
export function refreshesAfter({ calls }: Recording, step: RecordedCall): RecordedCall[] {
  const refreshes: RecordedCall[] = [];
  for (let i = calls.lastIndexOf(step) + 1; i < calls.length; i++) {
    const call = calls[i]!;
    if (!call.passes) continue;
    if (isStep(call) && call.agent === step.agent) break;
    if (call.kind === "refresh" && call.era === step.era) refreshes.push(call);
  }
  return refreshes;
}

export function readCallBody(
  recording: Recording,
  call: RecordedCall,
  form: "agent's" | "sent",
  pieces?: PieceCache,
): Buffer {
  const layout = (form === "sent" && call.sent) || call.body;
  if (!layout)
    throw new LaganError(
      `Session ${recording.session} was recorded with --no-bodies, which keeps only figures.`,
    );
  return recording.readBody(layout, pieces);
}

export function sentRequest(recording: Recording, call: RecordedCall): WireRequest {
  const request = readRequest(readCallBody(recording, call, "sent"), call.format);
  if (request && call.step !== undefined) return request;
  throw new LaganError(
    request
      ? "That request continues a conversation that the provider holds, so its window did not pass through the proxy."
      : "That request's body is not JSON that lagan can read.",
  );
}

/** A request that the proxy folded has fewer steps than the client sent. Its latest ones are the stretch's. */
export function listStepBills(
  stretch: CallSequence,
  sent: WireRequest,
  models: ModelTable,
): (Call | undefined)[] {
  const steps = new Steps();
  for (const recorded of stretch) {
    const call = toBilledCall(recorded, models);
    if (call) steps.note(recorded, call);
  }
  return steps.upTo(stretch.at(-1)?.era, stretch.at(-1)?.step ?? 0).slice(-(countResponses(sent) + 1));
}

/** A session's history ends with its present window, which is then not read twice. */
const lastRead = new WeakMap<Recording, { readonly call: RecordedCall; readonly request: WireRequest }>();

/** The last request of `stretch` as the model got it. */
export function readLastWindow(recording: Recording, stretch: CallSequence, models: ModelTable): SentWindow {
  const last = stretch.at(-1)!;
  const known = lastRead.get(recording);
  const request = known?.call === last ? known.request : sentRequest(recording, last);
  lastRead.set(recording, { call: last, request });
  const model = resolveWireModel(last.format, last.served ?? last.model, models);
  return { request, ...weighRequest(request, listStepBills(stretch, request, models), model, models) };
}

export function readCallWindow(recording: Recording, call: RecordedCall, models: ModelTable): SentWindow {
  const earlier = recording.calls.slice(0, recording.calls.indexOf(call));
  const steps = earlier.filter((each) => isStep(each) && each.agent === call.agent);
  return readLastWindow(recording, [...steps, call], models);
}

/** The nth request, from 1, or else the one that shows the session's present state. */
export function recordedCall(recording: Recording, number?: number): RecordedCall {
  const call =
    number === undefined
      ? (findLatestCall(recording) ?? recording.calls.at(-1))
      : recording.calls[number - 1];
  if (call) return call;
  throw new LaganError(
    `The proxy recorded ${plural(recording.calls.length, "request")} of that session. "lagan audit --requests" lists them.`,
  );
}
