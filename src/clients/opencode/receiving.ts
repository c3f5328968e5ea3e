// A moved session as an export that opens with a compaction, for opencode's own import.
import { randomBytes } from "node:crypto";
import os from "node:os";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asObject, asString, valueAt } from "../../base/json.ts";
import { localFolder } from "../../system/files.ts";
import { ask } from "../../system/programs.ts";
import type { Arrival, ReceiverFor } from "../moving.ts";
import { settingsIn } from "../summarising.ts";
import type { Dialect } from "../translated/forking.ts";
import { noteOf, receiverIn } from "../translated/receiving.ts";
import type { Native } from "../translated/session.ts";
import type { Export } from "./database.ts";
import { isSecondVersion, OPENCODE } from "./program.ts";
import { configsOf } from "./summary-settings.ts";

const UNBILLED = { cost: 0, tokens: { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } } };

/** Messages and parts are sorted by id, which begins with a time. */
function idMaker(at: number): (prefix: string) => string {
  let time = BigInt(at) * 4096n;
  return (prefix) =>
    `${prefix}_${(++time & 0xffffffffffffn).toString(16).padStart(12, "0")}${randomBytes(7).toString("hex")}`;
}

function infoOf(id: string, arrival: Arrival, at: number): Native {
  const time = { created: at, updated: at };
  return {
    id,
    projectID: "global",
    title: arrival.name,
    ...UNBILLED,
    time,
    metadata: { lagan: noteOf(arrival) },
  };
}

/** Every message names a model, and the next prompt goes to that of the last. */
function firstExport(sessionID: string, arrival: Arrival, chosen: string, at: number): Export {
  const { cwd, history, closing } = arrival;
  const newId = idMaker(at);
  const [providerID, ...rest] = chosen.split("/");
  const model = { providerID, modelID: rest.join("/") };
  const messageOf = (info: Native, part: Native): Native & { info: Native } => {
    const id = newId("msg");
    return {
      info: { id, sessionID, ...info },
      parts: [{ id: newId("prt"), sessionID, messageID: id, ...part }],
    };
  };
  const user = (created: number): Native => ({ role: "user", time: { created }, agent: "build", model });
  const asking = messageOf(user(at), { type: "compaction", auto: false });
  const summary = messageOf(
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
  return {
    info: { ...infoOf(sessionID, arrival, at), slug: "moved", version: "1.0.0", directory: cwd },
    messages: [
      asking,
      summary,
      ...(closing ? [messageOf(user(at + 2), { type: "text", text: closing })] : []),
    ],
  };
}

function secondExport(id: string, arrival: Arrival, at: number): Export {
  const { cwd, history, closing } = arrival;
  const newId = idMaker(at);
  const summary = { type: "compaction", status: "completed", reason: "manual", summary: history };
  const messages = [summary, ...(closing ? [{ type: "user", text: closing, files: [] }] : [])];
  return {
    info: { ...infoOf(id, arrival, at), location: { directory: cwd } },
    messages: messages.map((message, i) => ({ id: newId("msg"), time: { created: at + i }, ...message })),
  };
}

/** As `provider/model`: the one in the user's settings, else the one that they last picked. */
function chosenModel(configs: readonly unknown[]): string | undefined {
  const state = process.env.XDG_STATE_HOME || path.join(os.homedir(), ".local", "state");
  const picked = valueAt(settingsIn(path.join(state, "opencode", "model.json")), ["recent", 0]);
  const { providerID, modelID } = asObject(picked) ?? {};
  const set = configs.map((config) => asString(valueAt(config, ["model"]))).find(Boolean);
  return set ?? (asString(providerID) && asString(modelID) && `${String(providerID)}/${String(modelID)}`);
}

/** One that 1.x can use. Its own free models are always offered, so a provider that the user has set up comes first. */
function offeredModel(configs: readonly unknown[], project: string): string {
  const offered = ask(OPENCODE, ["models"], localFolder(project)).match(/^\S+\/\S+(?=\r?$)/gm) ?? [];
  const own = configs.flatMap((config) => Object.keys(asObject(valueAt(config, ["provider"])) ?? {}));
  const configured = offered.findLast((name) => own.includes(name.split("/")[0]!));
  return configured ?? offered.findLast((name) => !name.startsWith("opencode/")) ?? offered[0] ?? "";
}

export const opencodeReceiver =
  (dialect: Dialect): ReceiverFor =>
  (project, models) => {
    const isSecond = unlessFault(isSecondVersion) ?? true;
    const configs = configsOf(project);
    const chosen = chosenModel(configs) ?? (isSecond ? "" : offeredModel(configs, project));
    const model = models(chosen.replace(/^[^/]*\/|#.*/g, ""));
    return {
      ...receiverIn(dialect, model, { project, version: isSecond ? "2" : "1" }),
      text({ id }, arrival) {
        const at = Date.now();
        return JSON.stringify(
          isSecond ? secondExport(id, arrival, at) : firstExport(id, arrival, chosen, at),
        );
      },
      ifElsewhere: `The file is an export: run "opencode ${isSecond ? "session " : ""}import FILE" first.`,
    };
  };
