import { LaganError } from "../../base/errors.ts";
import { showControls } from "../../base/text.ts";
import { windowReport } from "../../reports/context/context.ts";
import { currentWindow, recordedCall, recordedWindow, type OpenWindow } from "../../sessions/open.ts";
import { isRecording } from "../../clients/recorded/recordings.ts";
import { bodyOf } from "../../clients/recorded/eras.ts";
import type { SessionOptions } from "../options.ts";
import { print, printJson, warn } from "../terminal.ts";
import { contextView } from "../views/context.ts";
import { chooseSession, loadRecording, loadSession, openWorkspace } from "../workspace.ts";

export interface ContextOptions extends SessionOptions {
  readonly depth?: number;
  readonly request?: number;
  readonly raw?: boolean;
  readonly sent?: boolean;
}

export async function context(wanted: string | undefined, options: ContextOptions): Promise<void> {
  if (options.sent && !options.raw) throw new LaganError("--sent needs --raw.", "usage");
  if (options.raw && options.json) throw new LaganError("Pass --raw or --json, not both.", "usage");
  const workspace = await openWorkspace(options);
  const { now } = workspace;
  const depth = options.depth ?? (options.json ? Infinity : 2);
  const file = chooseSession(workspace, wanted, options, "read");
  let window: OpenWindow;
  if (options.raw || options.request !== undefined) {
    const recording = loadRecording(workspace, file);
    const call = recordedCall(recording, options.request);
    if (options.raw) {
      const bytes = bodyOf(recording, call, options.sent ? "sent" : "agent's");
      return void process.stdout.write(process.stdout.isTTY ? `${showControls(bytes.toString())}\n` : bytes);
    }
    window = recordedWindow(workspace, recording, call);
  } else {
    window = currentWindow(workspace, file, isRecording(file) ? undefined : loadSession(workspace, file));
  }
  const report = windowReport(window, now, depth);
  warn(report.warnings);
  if (options.json) printJson(report);
  else print(contextView(report, now));
}
