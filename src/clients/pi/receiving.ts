// A moved session as a file of pi's that opens with a compaction.
import { randomBytes } from "node:crypto";
import path from "node:path";
import { asString, valueAt } from "../../base/json.ts";
import type { Arrival, ReceiverFor } from "../moving.ts";
import { settingsIn } from "../summarising.ts";
import { timeInUuid, type Dialect } from "../translated/forking.ts";
import { noteOf, receiverIn } from "../translated/receiving.ts";
import type { Native } from "../translated/session.ts";
import { linesOf } from "../translated/spelling.ts";
import { piHome } from "./files.ts";

/** It names no model, so pi takes the one in the user's settings. */
function sessionOf(id: string, arrival: Arrival): string {
  const { name, cwd, history, closing } = arrival;
  const timestamp = timeInUuid(id);
  const stem = randomBytes(4).toString("hex").slice(1);
  const message = { role: "user", content: closing, timestamp: Date.parse(timestamp) };
  const entries: Native[] = [
    // A compaction that keeps no earlier entry names itself.
    { type: "compaction", summary: history, firstKeptEntryId: `${stem}0`, tokensBefore: 0, fromHook: true },
    { type: "session_info", name },
    ...(closing ? [{ type: "message", message }] : []),
  ];
  return linesOf([
    { type: "session", version: 3, id, timestamp, cwd, lagan: noteOf(arrival) },
    ...entries.map((entry, i) => ({
      ...entry,
      id: `${stem}${i}`,
      parentId: i === 0 ? null : `${stem}${i - 1}`,
      timestamp,
    })),
  ]).toString();
}

export const piReceiver =
  (dialect: Dialect): ReceiverFor =>
  (project, models) => {
    const model = [path.join(project, ".pi"), piHome()]
      .map((folder) => asString(valueAt(settingsIn(path.join(folder, "settings.json")), ["defaultModel"])))
      .find(Boolean);
    return {
      ...receiverIn(dialect, models(model ?? ""), { project }),
      text: ({ id }, arrival) => sessionOf(id, arrival),
    };
  };
