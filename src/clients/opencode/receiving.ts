// A moved session as an export that opens with a compaction, for opencode's own import.
import { randomBytes } from "node:crypto";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asObject, asString, valueAt } from "../../base/json.ts";
import { localFolder } from "../../system/files.ts";
import { askProgram } from "../../system/programs.ts";
import type { Arrival, MakeReceiver } from "../moving.ts";
import { readClientSettings } from "../summarising.ts";
import { arrivalNote, makeReceiver, type ClientDialect } from "../translated/dialect.ts";
import type { Native } from "../translated/session.ts";
import { idStamp, idTicks, UNBILLED } from "./copies.ts";
import type { Export } from "./database.ts";
import { isSecondVersion, OPENCODE, opencodeFolder } from "./program.ts";
import { readConfigs } from "./summary-settings.ts";

/** Makes ids for messages and parts, each of which sorts after the last. */
function idMaker(at: number): (prefix: string) => string {
  let ticks = idTicks(at);
  return (prefix) => `${prefix}_${idStamp(++ticks)}${randomBytes(7).toString("hex")}`;
}

function sessionInfo(id: string, arrival: Arrival, at: number): Native {
  const time = { created: at, updated: at };
  const metadata = { lagan: arrivalNote(arrival) };
  return { id, projectID: "global", title: arrival.name, ...UNBILLED, time, metadata };
}

/**
 * For 1.x, which sends a summary in the assistant's role. Every message names a model, and the next prompt goes to
 * that of the last.
 */
function firstExport(sessionID: string, arrival: Arrival, chosen: string, at: number): Export {
  const { cwd, history, closing } = arrival;
  const newId = idMaker(at);
  const [providerID, ...rest] = chosen.split("/");
  const model = { providerID, modelID: rest.join("/") };
  const makeMessage = (info: Native, part: Native): Native & { info: Native } => {
    const id = newId("msg");
    return {
      info: { id, sessionID, ...info },
      parts: [{ id: newId("prt"), sessionID, messageID: id, ...part }],
    };
  };
  const user = (created: number): Native => ({ role: "user", time: { created }, agent: "build", model });
  const asking = makeMessage(user(at), { type: "compaction", auto: false });
  const summary = makeMessage(
    {
      role: "assistant",
      parentID: asking.info.id,
      mode: "compaction",
      agent: "compaction",
      summary: true,
      path: { cwd, root: cwd },
      ...model,
      ...UNBILLED,
      time: { created: at + 1, completed: at + 1 },
      finish: "stop",
    },
    { type: "text", text: history },
  );
  const messages = [asking, summary];
  if (closing) messages.push(makeMessage(user(at + 2), { type: "text", text: closing }));
  const info = { ...sessionInfo(sessionID, arrival, at), slug: "moved", version: "1.0.0", directory: cwd };
  return { info, messages };
}

function secondExport(id: string, arrival: Arrival, at: number): Export {
  const { cwd, history, closing } = arrival;
  const newId = idMaker(at);
  const summary = { type: "compaction", status: "completed", reason: "manual", summary: history };
  const messages = [summary, ...(closing ? [{ type: "user", text: closing, files: [] }] : [])];
  return {
    info: { ...sessionInfo(id, arrival, at), location: { directory: cwd } },
    messages: messages.map((message, i) => ({ id: newId("msg"), time: { created: at + i }, ...message })),
  };
}

/** As `provider/model`: the one in the user's settings, else the one that they last picked. */
function chosenModel(configs: readonly unknown[]): string | undefined {
  const picked = valueAt(readClientSettings(path.join(opencodeFolder("STATE"), "model.json")), ["recent", 0]);
  const { providerID, modelID } = asObject(picked) ?? {};
  const set = configs.map((config) => asString(valueAt(config, ["model"]))).find(Boolean);
  return set ?? (asString(providerID) && asString(modelID) && `${String(providerID)}/${String(modelID)}`);
}

/** One that 1.x can use. Its own free models are always offered, so a provider that the user has set up comes first. */
function offeredModel(configs: readonly unknown[], project: string): string {
  const offered = askProgram(OPENCODE, ["models"], localFolder(project)).match(/^\S+\/\S+(?=\r?$)/gm) ?? [];
  const own = configs.flatMap((config) => Object.keys(asObject(valueAt(config, ["provider"])) ?? {}));
  const configured = offered.findLast((name) => own.includes(name.split("/")[0]!));
  return configured ?? offered.findLast((name) => !name.startsWith("opencode/")) ?? offered[0] ?? "";
}

export const opencodeReceiver =
  (dialect: ClientDialect): MakeReceiver =>
  (project, models) => {
    const isSecond = unlessFault(isSecondVersion) ?? true;
    const configs = readConfigs(project);
    const chosen = chosenModel(configs) ?? (isSecond ? "" : offeredModel(configs, project));
    // It is spelled provider/model#variant.
    const model = models(chosen.replace(/^[^/]*\/|#.*/g, ""));
    return {
      ...makeReceiver(dialect, model, { project, version: isSecond ? "2" : "1" }),
      text({ id }, arrival) {
        const at = Date.now();
        const session = isSecond ? secondExport(id, arrival, at) : firstExport(id, arrival, chosen, at);
        return JSON.stringify(session);
      },
      ifElsewhere: `The file is an export: run "opencode ${isSecond ? "session " : ""}import FILE" first.`,
    };
  };
