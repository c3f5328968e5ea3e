// One window, from a transcript or from the wire, with a way back to its text.
import { RowBytes } from "../clients/claude-code/transcript/row-bytes.ts";
import type { Session } from "../clients/claude-code/transcript/session.ts";
import type { Block } from "../core/conversation/conversation.ts";
import { LaganError } from "../base/errors.ts";
import { valueAt } from "../base/json.ts";
import { plural } from "../base/text.ts";
import { withFile } from "../system/files.ts";
import type { RecordedCall } from "../clients/recorded/recorded-call.ts";
import { isRecording, Recording } from "../clients/recorded/recordings.ts";
import type { Weighed } from "../clients/recorded/conversation.ts";
import { parseMessage } from "../wire/message.ts";
import { latestOf, windowAt } from "../clients/recorded/eras.ts";
import { loadedTools, systemOf, toolName } from "../wire/request.ts";
import { summarise, summariseRecorded, type SessionSummary } from "./summary.ts";
import { asSent, type Workspace } from "./workspace.ts";

export interface OpenWindow extends Weighed {
  readonly prefix: Session["transcript"]["prefix"];
  /** Whether earlier history is missing from the source. */
  readonly partial: boolean;
  /** A request has all of its prefix; a transcript may not. */
  readonly onWire: boolean;
  readonly warnings: readonly string[];
  readonly summaryAt: (now: number) => SessionSummary;
  /** The JSON value that a block stands for. */
  readonly valueOf: (block: Block) => unknown;
}

export function transcribedWindow(session: Session): OpenWindow {
  const { conversation, window, branch, transcript } = session;
  const { file, rows, prefix, warnings } = transcript;
  const recordOf = ({ source }: Block): unknown =>
    withFile(
      file,
      (fd) =>
        JSON.parse(
          Buffer.from(new RowBytes(file, fd).read(rows[source]!).raw, "latin1").toString(),
        ) as unknown,
    );
  return {
    conversation,
    window,
    prefix,
    partial: branch.partial,
    onWire: false,
    warnings: warnings.list(),
    summaryAt: (now) => summarise(session, now),
    valueOf: (block) => valueAt(recordOf(block), block.path),
  };
}

/** The nth request, from 1, or else the one that shows the session's present state. */
export function recordedCall(recording: Recording, number?: number): RecordedCall {
  const call =
    number === undefined ? (latestOf(recording) ?? recording.calls.at(-1)) : recording.calls[number - 1];
  if (call) return call;
  throw new LaganError(
    `The proxy recorded ${plural(recording.calls.length, "request")} of that session. "lagan audit --requests" lists them.`,
  );
}

/** One request that the proxy recorded, as the model got it. */
export function recordedWindow({ models }: Workspace, recording: Recording, call: RecordedCall): OpenWindow {
  const { request, ...weighed } = windowAt(recording, call, models);
  return {
    ...weighed,
    prefix: {
      systemUnits: systemOf(request).reduce((sum, { units }) => sum + units, 0),
      tools: loadedTools(request).map((tool) => ({ name: toolName(tool), units: tool.units })),
    },
    partial: false,
    onWire: true,
    warnings: recording.warnings,
    summaryAt: (now) => summariseRecorded(recording, call, now),
    valueOf: ({ source, path }) => valueAt(parseMessage(request.messages[source]!.bytes), path),
  };
}

/** A session's window as it was last sent. There must be a transcript or a recording. */
export function windowFrom(
  workspace: Workspace,
  session: Session | undefined,
  recording: Recording | undefined,
): OpenWindow {
  if (!recording) return transcribedWindow(session!);
  const call = recordedCall(recording);
  // The transcript is the truth again once the session has gone on without the proxy.
  const superseded = session && !(call.body && call.id === session.lastCall?.id);
  return superseded ? transcribedWindow(session) : recordedWindow(workspace, recording, call);
}

/** `session` is undefined if `file` is a recording. */
export function currentWindow(workspace: Workspace, file: string, session: Session | undefined): OpenWindow {
  const [source = file] = asSent(workspace, [file]);
  return windowFrom(workspace, session, isRecording(source) ? Recording.read(source) : undefined);
}
