// The process that stores and recalls for the plugin: `helper.js OPERATION HOME`, with JSON in and out.
import fs from "node:fs";
import path from "node:path";
import { json } from "node:stream/consumers";
import { LaganError, unlessFault } from "../base/errors.ts";
import { API_METER } from "../core/billing/meter.ts";
import { modelTable } from "../core/billing/models.ts";
import type { StoredPiece } from "../sessions/recall/call-text.ts";
import { imageType } from "../core/conversation/tokens.ts";
import { readConfig } from "../store/config.ts";
import { earlierCuts } from "../store/content/earlier-cuts.ts";
import { changeHabits } from "../store/habits.ts";
import { appendUpkeep } from "../store/journals/upkeep.ts";
import { appendSteps } from "../store/journals/effort-steps.ts";
import { isOnExtraUsage, meterInUse } from "../store/journals/readings.ts";
import { isHeldOut } from "../store/journals/holdout.ts";
import { attempt, makePrivateFolder } from "../system/files.ts";
import { sha256Hex } from "../system/content.ts";
import { readMidTurnModels, readProbedSwitches } from "../store/journals/probes.ts";
import { keep } from "./keep.ts";
import type { Operations, RecallReply } from "./contract.ts";
import { recalledFolder } from "../store/home.ts";

const [operation = "", home = ""] = process.argv.slice(2);

/** The client cuts a process's output at 4 MiB. */
const MAX_IMAGE_BYTES = 2_900_000;

/** An image that is small enough goes into the answer. Other media are written to a file for the model to read. */
function attachMedia(text: string, { id, bytes }: StoredPiece): RecallReply {
  const type = imageType(bytes);
  if (type && bytes.length <= MAX_IMAGE_BYTES)
    return { text, image: { base64: bytes.toString("base64"), mediaType: `image/${type}` } };
  const extension = type ?? (bytes.toString("latin1", 0, 4) === "%PDF" ? "pdf" : "bin");
  const file = path.join(recalledFolder(home), `${id}.${extension}`);
  makePrivateFolder(path.dirname(file));
  attempt(`write ${file}`, () => fs.writeFileSync(file, bytes, { mode: 0o600 }));
  return { text: `${text}That is a document or a large image. It is now in ${file}; Read that file.` };
}

type Awaitable<T> = T | Promise<T>;

/** A hook waits for each answer, so what only one operation needs is loaded by that operation. */
const HANDLERS: {
  [Name in keyof Operations]: (request: Operations[Name][0]) => Awaitable<Operations[Name][1]>;
} = {
  ping: () => null,
  config: () => readConfig(home),
  switches: () => readProbedSwitches(home),
  probed: () => readMidTurnModels(home),
  recount: async () => (await import("./limits.ts")).recountBudgets(home),
  limits: async (question) => (await import("./limits.ts")).findWarnings(home, question),
  step: async (request) => (await import("./extensions/step.ts")).step(request),
  unfold: async (request) => (await import("./unfold.ts")).unfoldSession(home, request),
  logs: ({ sessionId }) => earlierCuts(home).listLogs(sessionId),
  holdout: ({ share, ...session }) => isHeldOut(home, session, share),

  async keep({ note, pieces }) {
    const { folderOfSession } = await import("../sessions/find.ts");
    return keep(home, pieces, () => ({ ...note, project: folderOfSession(note.transcriptPath) }));
  },

  async recall(request) {
    const { answerRecall, toRecallFilter } = await import("../sessions/recall/answer.ts");
    const { formatPage } = await import("../sessions/recall/recall.ts");
    const { text, media } = answerRecall(
      home,
      { id: request.sessionId, file: request.transcriptPath },
      request,
    );
    const page = media && text === "" ? "" : formatPage(text, toRecallFilter(request), request.offset);
    if (media && !request.offset) return attachMedia(page, media);
    return { text: page || "There is nothing past that offset." };
  },

  async forecast({ transcriptPath, options }) {
    const { forecastCut } = await import("../reports/status/outlook.ts");
    const { openFile } = await import("../sessions/open.ts");
    const models = modelTable((await readConfig(home)).models);
    return unlessFault(() => forecastCut(openFile(transcriptPath, models).window(), options)) ?? null;
  },

  async reading({ account, model, transcriptPath, ...reading }) {
    const { keepSessionReading } = await import("../sessions/quota.ts");
    const hash = account && sha256Hex(Buffer.from(account)).slice(0, 12);
    keepSessionReading(home, { ...reading, account: hash }, transcriptPath);
    return isOnExtraUsage(home, reading.at, model) ? API_METER : meterInUse(home, reading.at);
  },

  async share({ turnEnded }) {
    const { nudgeRefresher, refreshShare } = await import("../store/shared/refreshing.ts");
    const isShared = refreshShare(home, await readConfig(home));
    if (isShared && turnEnded) nudgeRefresher(home);
    return isShared;
  },

  upkeep({ sessionId, entries = [], ...change }) {
    appendUpkeep(home, sessionId, entries);
    return changeHabits(home, change);
  },

  async seed({ transcriptPath }) {
    const { countPastPauses } = await import("./past-pauses.ts");
    changeHabits(home, { seed: await countPastPauses(home, transcriptPath), at: Date.now() });
    return null;
  },

  steps({ sessionId, steps }) {
    appendSteps(home, sessionId, steps);
    return null;
  },
};

try {
  // The only caller is the plugin that was built with this file, so the request is not checked.
  const handle = HANDLERS[operation as keyof Operations] as (request: unknown) => unknown;
  // An operation that takes no request may be started with no input at all.
  const request = handle.length > 0 ? await json(process.stdin) : undefined;
  process.stdout.write(JSON.stringify(await handle(request)));
} catch (error) {
  process.stderr.write(error instanceof LaganError ? error.message : String(error));
  process.exitCode = 1;
}
