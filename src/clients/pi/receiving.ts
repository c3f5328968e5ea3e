// A moved session as a file of pi's that opens with a compaction.
import { randomBytes } from "node:crypto";
import { asString } from "../../base/json.ts";
import type { Arrival, MakeReceiver } from "../moving.ts";
import { arrivalNote, makeReceiver, timeInUuid, type ClientDialect } from "../translated/dialect.ts";
import type { Native } from "../translated/session.ts";
import { spellLines } from "../translated/spelling.ts";
import { readPiSetting } from "./files.ts";
import { closingEntry } from "./messages.ts";

/** It names no model, so pi takes the one in the user's settings. */
function spellSession(id: string, arrival: Arrival): string {
  const { name, cwd, history, closing } = arrival;
  const timestamp = timeInUuid(id);
  // An entry's id has eight hex digits, of which the last is its number here.
  const stem = randomBytes(4).toString("hex").slice(1);
  const entries: Native[] = [
    // A compaction that keeps no earlier entry names itself.
    { type: "compaction", summary: history, firstKeptEntryId: `${stem}0`, tokensBefore: 0, fromHook: true },
    { type: "session_info", name },
    ...(closing ? [closingEntry(closing, timestamp)] : []),
  ];
  return spellLines([
    { type: "session", version: 3, id, timestamp, cwd, lagan: arrivalNote(arrival) },
    ...entries.map((entry, i) => ({
      ...entry,
      id: `${stem}${i}`,
      parentId: i === 0 ? null : `${stem}${i - 1}`,
      timestamp,
    })),
  ]).toString();
}

export const piReceiver =
  (dialect: ClientDialect): MakeReceiver =>
  (project, models) => {
    const model = readPiSetting("defaultModel", project).map(asString).find(Boolean);
    return {
      ...makeReceiver(dialect, models(model ?? ""), { project }),
      text: ({ id }, arrival) => spellSession(id, arrival),
    };
  };
