// The process that stores and recalls for the plugin: `helper.js OPERATION HOME`, with JSON in and out.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../base/errors.ts";
import { API_METER } from "../core/billing/meter.ts";
import { modelTable } from "../core/billing/models.ts";
import type { Stored } from "../sessions/recall/call-text.ts";
import { imageType } from "../core/conversation/tokens.ts";
import { readConfig } from "../store/config.ts";
import { earlierCuts } from "../store/content/earlier-cuts.ts";
import { changeHabits } from "../store/habits.ts";
import { appendUpkeep } from "../store/journals/upkeep.ts";
import { appendSteps } from "../store/journals/effort-steps.ts";
import { isOnExtraUsage, meterInUse } from "../store/journals/readings.ts";
import { isHeldOut } from "../store/journals/holdout.ts";
import { attempt, makePrivateFolder } from "../system/files.ts";
import { digestOf } from "../system/content.ts";
import { readMidTurnModels, readProbedSwitches } from "../store/journals/probes.ts";
import { keep } from "./keep.ts";
import type { Operations } from "./contract.ts";
import { recalledFolder } from "../store/home.ts";

/** The client cuts a process's output at 4 MiB. */
const MAX_IMAGE_BYTES = 2_900_000;

function withMedia(home: string, text: string, { id, bytes }: Stored): Operations["recall"][1] {
  const type = imageType(bytes);
  if (type && bytes.length <= MAX_IMAGE_BYTES)
    return { text, image: { base64: bytes.toString("base64"), mediaType: `image/${type}` } };
  const file = path.join(
    recalledFolder(home),
    `${id}.${type ?? (bytes.toString("latin1", 0, 4) === "%PDF" ? "pdf" : "bin")}`,
  );
  makePrivateFolder(path.dirname(file));
  attempt(`write ${file}`, () => fs.writeFileSync(file, bytes, { mode: 0o600 }));
  return { text: `${text}That is a document or a large image. It is now in ${file}; Read that file.` };
}

async function recall(home: string, request: Operations["recall"][0]): Promise<Operations["recall"][1]> {
  const [{ answerRecall, filterOf }, { pageOf }] = await Promise.all([
    import("../sessions/recall/answer.ts"),
    import("../sessions/recall/recall.ts"),
  ]);
  const { text, media } = answerRecall(
    home,
    { id: request.sessionId, file: request.transcriptPath },
    request,
  );
  const page = media && text === "" ? "" : pageOf(text, filterOf(request), request.offset);
  return media && !request.offset
    ? withMedia(home, page, media)
    : { text: page || "There is nothing past that offset." };
}

async function forecast(
  home: string,
  { transcript, options }: Operations["forecast"][0],
): Promise<Operations["forecast"][1]> {
  const [{ forecastCut }, { openFile }] = await Promise.all([
    import("../reports/status/outlook.ts"),
    import("../sessions/open.ts"),
  ]);
  const models = modelTable((await readConfig(home)).models);
  return unlessFault(() => forecastCut(openFile(transcript, models).window(), options)) ?? null;
}

async function answer(operation: string | undefined, home: string): Promise<unknown> {
  if (operation === "ping") return null;
  if (operation === "config") return readConfig(home);
  if (operation === "switches") return readProbedSwitches(home);
  if (operation === "probed") return readMidTurnModels(home);
  if (operation === "recount") return (await import("./limits.ts")).recount(home);
  const chunks: Buffer[] = [];
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) chunks.push(chunk);
  // The only caller is the plugin that was built with this file.
  const request: unknown = JSON.parse(Buffer.concat(chunks).toString());
  if (operation === "share") {
    const { nudgeRefresher, refreshShare } = await import("../store/shared/refreshing.ts");
    const isShared = refreshShare(home, await readConfig(home));
    if (isShared && (request as Operations["share"][0]).turnEnded) nudgeRefresher(home);
    return isShared;
  }
  if (operation === "forecast") return forecast(home, request as Operations["forecast"][0]);
  if (operation === "reading") {
    const { account, model, transcript, ...reading } = request as Operations["reading"][0];
    const { keepSessionReading } = await import("../sessions/quota.ts");
    const hash = account && digestOf(Buffer.from(account)).slice(0, 12);
    keepSessionReading(home, { ...reading, account: hash }, transcript);
    return isOnExtraUsage(home, reading.at, model) ? API_METER : meterInUse(home, reading.at);
  }
  if (operation === "limits")
    return (await import("./limits.ts")).warningsIn(home, request as Operations["limits"][0]);
  if (operation === "holdout") {
    const { share, ...session } = request as Operations["holdout"][0];
    return isHeldOut(home, session, share);
  }
  if (operation === "upkeep") {
    const { sessionId, entries = [], ...change } = request as Operations["upkeep"][0];
    appendUpkeep(home, sessionId, entries);
    return changeHabits(home, change);
  }
  if (operation === "seed") {
    const { countPastPauses } = await import("./past-pauses.ts");
    const seed = await countPastPauses(home, (request as Operations["seed"][0]).transcriptPath);
    changeHabits(home, { at: Date.now(), seed });
    return null;
  }
  if (operation === "steps") {
    const { sessionId, steps } = request as Operations["steps"][0];
    appendSteps(home, sessionId, steps);
    return null;
  }
  if (operation === "step")
    return (await import("./extensions/step.ts")).step(request as Operations["step"][0]);
  if (operation === "unfold")
    return (await import("./unfold.ts")).unfoldSession(home, request as Operations["unfold"][0]);
  if (operation === "logs") return earlierCuts(home).logsOf((request as Operations["logs"][0]).sessionId);
  if (operation !== "keep") return recall(home, request as Operations["recall"][0]);
  const { note, pieces } = request as Operations["keep"][0];
  const { folderOfSession } = await import("../sessions/find.ts");
  return keep(home, pieces, () => note && { ...note, project: folderOfSession(note.transcriptPath) });
}

try {
  process.stdout.write(JSON.stringify(await answer(process.argv[2], process.argv[3] ?? "")));
} catch (error) {
  process.stderr.write(error instanceof LaganError ? error.message : String(error));
  process.exitCode = 1;
}
