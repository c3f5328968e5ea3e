import { sessionId } from "../../claude-code/session.ts";
import { LaganError } from "../../core/errors.ts";
import { plural, showControls } from "../../core/text.ts";
import { contextReport, recordedContext, type ContextReport } from "../../reports/context.ts";
import type { RecordedCall } from "../../store/recorded-call.ts";
import { isRecording, Recording } from "../../store/recordings.ts";
import { bodyOf, latestOf } from "../../wire/recorded-session.ts";
import type { SessionOptions } from "../options.ts";
import { print, printJson, warn } from "../terminal.ts";
import { contextView } from "../views/context.ts";
import { asSent, chooseSession, loadSession, openWorkspace, recordingOf } from "../workspace.ts";

export interface ContextOptions extends SessionOptions {
  readonly depth?: number;
  readonly request?: number;
  readonly raw?: boolean;
  readonly sent?: boolean;
}

function chosenCall(recording: Recording, number: number | undefined): RecordedCall {
  const call =
    number === undefined ? (latestOf(recording) ?? recording.calls.at(-1)) : recording.calls[number - 1];
  if (call) return call;
  throw new LaganError(
    `The proxy recorded ${plural(recording.calls.length, "request")} of that session. "lagan audit --requests" lists them.`,
  );
}

export async function context(wanted: string | undefined, options: ContextOptions): Promise<void> {
  if (options.sent && !options.raw) throw new LaganError("--sent needs --raw.", "usage");
  if (options.raw && options.json) throw new LaganError("Pass --raw or --json, not both.", "usage");
  const workspace = await openWorkspace(options);
  const { now, models } = workspace;
  const depth = options.depth ?? (options.json ? Infinity : 2);
  const file = chooseSession(workspace, wanted, options, "read");
  const onWire = isRecording(file) || options.raw === true || options.request !== undefined;
  const source = onWire ? recordingOf(workspace, file) : asSent(workspace, [file])[0];
  if (source === undefined) throw new LaganError(`The proxy has no recording of session ${sessionId(file)}.`);
  const recording = isRecording(source) ? Recording.read(source) : undefined;
  const call = recording && chosenCall(recording, options.request);
  if (recording && call && options.raw) {
    const bytes = bodyOf(recording, call, options.sent ? "sent" : "agent's");
    return void process.stdout.write(process.stdout.isTTY ? `${showControls(bytes.toString())}\n` : bytes);
  }

  const session = onWire ? undefined : loadSession(workspace, file);
  // The transcript is the truth again once the session has gone on without the proxy.
  const current = call?.body && call.id === session?.lastCall?.id;
  const report: ContextReport =
    session && !current
      ? contextReport(session, now, depth)
      : recordedContext(recording!, call!, { models, now, depth });
  warn(report.warnings);
  if (options.json) printJson(report);
  else print(contextView(report, now));
}
