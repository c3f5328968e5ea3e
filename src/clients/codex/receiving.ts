// A moved session as a rollout that has just been compacted.
import { flagValue } from "../../base/arguments.ts";
import { asString } from "../../base/json.ts";
import type { Arrival, MakeReceiver } from "../moving.ts";
import { arrivalNote, makeReceiver, timeInUuid, type ClientDialect } from "../translated/dialect.ts";
import type { Native } from "../translated/session.ts";
import { spellLines } from "../translated/spelling.ts";
import { readCodexSettings } from "./config.ts";
import { userItem } from "./items.ts";

/** It has no turn's context, so Codex adds its instructions and takes the model from the user's settings. */
function spellRollout(id: string, provider: string, arrival: Arrival): string {
  const { name, cwd, history, caption, closing } = arrival;
  const timestamp = timeInUuid(id);
  const record = (type: string, payload: Native): Native => ({ timestamp, type, payload });
  const summary = {
    ...userItem(history),
    internal_chat_message_metadata_passthrough: { content_item_kinds: ["compaction.summary"] },
  };
  return spellLines([
    record("session_meta", {
      session_id: id,
      id,
      timestamp,
      cwd,
      originator: "lagan",
      cli_version: "0.0.0",
      source: "cli",
      // Codex refuses to resume a session under another provider.
      model_provider: provider,
      lagan: { ...arrivalNote(arrival), title: name },
    }),
    // It is never sent. Codex lists only the sessions that have one, and shows it as their title, less its line breaks.
    record("event_msg", { type: "user_message", message: `${name} \n${caption}` }),
    record("compacted", { message: history, replacement_history: [summary] }),
    ...(closing ? [record("response_item", userItem(closing))] : []),
  ]).toString();
}

export const codexReceiver =
  (dialect: ClientDialect): MakeReceiver =>
  (project, models, args) => {
    const setting = readCodexSettings(args);
    const provider = asString(setting("model_provider")) ?? "openai";
    const model = models(flagValue(args, "-m", "--model") ?? asString(setting("model")) ?? "");
    const receiver = makeReceiver(dialect, model, { project, provider });
    return {
      ...receiver,
      text: ({ id }, arrival) => spellRollout(id, provider, arrival),
      ifElsewhere: `Codex resumes only its own sessions: put the file in ${receiver.folder} first.`,
    };
  };
