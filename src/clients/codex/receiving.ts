// A moved session as a rollout that has just been compacted.
import { flagValue } from "../../base/arguments.ts";
import type { Arrival, ReceiverFor } from "../moving.ts";
import { timeInUuid, type Dialect } from "../translated/forking.ts";
import { noteOf, receiverIn } from "../translated/receiving.ts";
import type { Native } from "../translated/session.ts";
import { linesOf } from "../translated/spelling.ts";
import { readCodexConfig } from "./config.ts";

const userItem = (text: string): Native => ({
  type: "message",
  role: "user",
  content: [{ type: "input_text", text }],
});

/** It has no turn's context, so Codex adds its instructions and takes the model from the user's settings. */
function rolloutOf(id: string, provider: string, arrival: Arrival): string {
  const { name, cwd, history, caption, closing } = arrival;
  const timestamp = timeInUuid(id);
  const record = (type: string, payload: Native): Native => ({ timestamp, type, payload });
  const summary = {
    ...userItem(history),
    internal_chat_message_metadata_passthrough: { content_item_kinds: ["compaction.summary"] },
  };
  return linesOf([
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
      lagan: { ...noteOf(arrival), title: name },
    }),
    // It is never sent. Codex lists only the sessions that have one, and shows it as their title, less its line breaks.
    record("event_msg", { type: "user_message", message: `${name} \n${caption}` }),
    record("compacted", { message: history, replacement_history: [summary] }),
    ...(closing ? [record("response_item", userItem(closing))] : []),
  ]).toString();
}

export const codexReceiver =
  (dialect: Dialect): ReceiverFor =>
  (project, models, args) => {
    const config = readCodexConfig(args);
    const provider = config("model_provider") ?? "openai";
    const receiver = receiverIn(dialect, models(flagValue(args, "-m", "--model") ?? config("model") ?? ""), {
      project,
      provider,
    });
    return {
      ...receiver,
      text: ({ id }, arrival) => rolloutOf(id, provider, arrival),
      ifElsewhere: `Codex resumes only its own sessions: put the file in ${receiver.folder} first.`,
    };
  };
