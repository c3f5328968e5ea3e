// The reports on one transcript or recording.
import fs from "node:fs";
import path from "node:path";
import { loadHistory } from "../../sessions/billing/history.ts";
import { sessionId, sessionOf, type Session } from "../../clients/claude-code/transcript/session.ts";
import { LaganError } from "../../base/errors.ts";
import { LEVELS } from "../../core/cut/rules.ts";
import { auditReport } from "../../reports/audit.ts";
import { readForAudit, type Audited } from "../../clients/claude-code/transcript/audit.ts";
import { planWith } from "../../sessions/choices.ts";
import { windowReport } from "../../reports/context/context.ts";
import { partText } from "../../reports/context/part-text.ts";
import { openRequest, type OpenRequest } from "../../reports/requests/request-parts.ts";
import { latestQuota, requestRows, type Quota } from "../../reports/requests/requests.ts";
import { summarise } from "../../sessions/summary.ts";
import { trimOutlook } from "../../reports/cuts/trim.ts";
import { windowFrom, type OpenWindow } from "../../sessions/open.ts";
import {
  recordedHistory,
  transcribedHistory,
  type WindowHistory,
} from "../../reports/context/window-history.ts";
import {
  asSent,
  commandIn,
  recordingOf,
  sourcesOf,
  transcriptOnly,
  type Workspace,
} from "../../sessions/workspace.ts";
import { fileStamp, listFolder, realPath } from "../../system/files.ts";
import { isRecording, Recording } from "../../clients/recorded/recordings.ts";
import { recordingsFolder } from "../../store/home.ts";
import { PASSAGES_PER_PAGE, type Query } from "../contract.ts";
import { clockStamp, countIn, remembering, sessionFile, type Reporters } from "./reporter.ts";
import { allTime, stampOver } from "./spending.ts";

interface Opened {
  /** Undefined for a session that only the proxy knows. */
  readonly session: Session | undefined;
  readonly audited: Audited | undefined;
  readonly history: WindowHistory;
  readonly window: OpenWindow;
}

/** The list of all requests is of these, the latest; a session's own list is whole. */
const RECENT_RECORDINGS = 12;

const sessions = remembering<Opened>();
const requests = remembering<OpenRequest>();
let recordings = new Map<string, Recording>();

function sessionStamp(workspace: Workspace, query: Query): string {
  const file = sessionFile(workspace, query);
  return `${file} ${fileStamp(file)} ${fileStamp(recordingOf(workspace, file))}`;
}

function opened(workspace: Workspace, query: Query): Opened {
  return sessions(sessionStamp(workspace, query), () => {
    const file = sessionFile(workspace, query);
    const [sent = file] = asSent(workspace, [file]);
    const audited = isRecording(file) ? undefined : readForAudit(file);
    const transcript = audited?.transcript;
    const recording = isRecording(sent) ? Recording.read(sent) : undefined;
    const history = recording
      ? recordedHistory(workspace, recording)
      : transcribedHistory(workspace, transcript!);
    const session = transcript && sessionOf(transcript, workspace.models);
    return { session, audited, history, window: windowFrom(workspace, session, recording) };
  });
}

function recordingFiles(workspace: Workspace, query: Query): string[] {
  const folder = recordingsFolder(workspace.home);
  const files = listFolder(folder).flatMap(({ name }) => (isRecording(name) ? path.join(folder, name) : []));
  if (query.id !== undefined) return files.filter((file) => sessionId(file) === query.id);
  return files
    .map((file) => ({ file, at: fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .toSorted((a, b) => b.at - a.at)
    .slice(0, RECENT_RECORDINGS)
    .map(({ file }) => file);
}

const recordingsStamp = (workspace: Workspace, query: Query): string =>
  recordingFiles(workspace, query).map(fileStamp).join();

function recordingsFor(workspace: Workspace, query: Query): Recording[] {
  const read = recordingFiles(workspace, query).map((file) => {
    const key = `${file} ${fileStamp(file)}`;
    return [key, recordings.get(key) ?? Recording.read(file)] as const;
  });
  const others = [...recordings].filter(([, { file }]) => !read.some(([, each]) => each.file === file));
  recordings = new Map([...others, ...read].slice(-RECENT_RECORDINGS - 1));
  return read.map(([, recording]) => recording);
}

function request(workspace: Workspace, { id = "", ...query }: Query): OpenRequest {
  const number = countIn(query, "number");
  return requests(`${id} ${number} ${recordingsStamp(workspace, { id })}`, () => {
    const [recording] = recordingsFor(workspace, { id });
    if (!recording) throw new LaganError("The proxy has no recording of that session.", "usage");
    return openRequest(recording, number, workspace.models);
  });
}

const stamp = (workspace: Workspace, query: Query): string =>
  `${sessionStamp(workspace, query)} ${clockStamp(workspace)}`;

export const reporters: Reporters<"session"> = {
  session: {
    stamp,
    answer(workspace, query) {
      const { window, history } = opened(workspace, query);
      const recorded = recordingOf(workspace, sessionFile(workspace, query)) !== undefined;
      return { context: windowReport(window, workspace.now), history, recorded };
    },
  },
  audit: {
    stamp: (workspace, query) =>
      stampOver(workspace.home, sourcesOf(workspace, sessionFile(workspace, query))),
    async answer(workspace, query) {
      const file = sessionFile(workspace, query);
      const history = await loadHistory({ home: workspace.home, roots: sourcesOf(workspace, file) });
      const open = (each: string): Audited =>
        each === realPath(file) ? opened(workspace, query).audited! : readForAudit(each);
      return auditReport(allTime(history, workspace.models), null, { open });
    },
  },
  text: {
    stamp: sessionStamp,
    answer(workspace, query) {
      const names = [query.part0, query.part1, query.part2].filter((name) => name !== undefined);
      return partText(opened(workspace, query).window, names, countIn(query, "from", 0), PASSAGES_PER_PAGE);
    },
  },
  trims: {
    stamp,
    answer(workspace, query) {
      const id = sessionId(transcriptOnly(sessionFile(workspace, query)));
      const session = opened(workspace, query).session!;
      const levels = LEVELS.map((level) => ({
        ...trimOutlook(planWith(workspace, session, { level }), workspace.now),
        command: commandIn(
          workspace,
          "trim",
          id.startsWith("-") ? session.transcript.file : id,
          "--level",
          level,
        ),
      }));
      return { session: summarise(session, workspace.now), levels };
    },
  },
  requests: {
    stamp: recordingsStamp,
    answer(workspace, query) {
      const limit = countIn(query, "limit", Infinity);
      const read = recordingsFor(workspace, query);
      const rows = read.flatMap((recording) => requestRows(recording, workspace.models));
      return {
        requests: rows
          .toSorted((a, b) => Date.parse(b.at) - Date.parse(a.at) || b.number - a.number)
          .slice(0, limit),
        more: rows.length > limit,
        quota: read.reduce<Quota | null>((known, recording) => latestQuota(recording, known), null),
      };
    },
  },
  request: { stamp: recordingsStamp, answer: (workspace, query) => request(workspace, query).detail },
  requestPart: {
    stamp: () => "",
    answer: (workspace, query) => request(workspace, query).textOf(query.path ?? ""),
  },
};
