// Writes a session as an export with new ids, for opencode's own import.
import { createHash } from "node:crypto";
import type { BranchStart } from "../forking.ts";
import { nativeOf, type ForkNote, type Native } from "../translated/session.ts";
import type { Export } from "./database.ts";
import { createdAt, infoOf } from "./messages.ts";

const OWN_ID = /^(?:msg|prt)_[0-9a-f]{12}\w{14}$/;
const ID_FIELD = /^(?:id|tail_start_id|.*ID)$/;
const NO_TOKENS = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } };

function closingOf(messages: readonly Native[], text: string, sessionID: unknown): Native {
  const last = messages.at(-1) ?? {};
  // Messages are sorted by id, which begins with a time.
  const stem =
    (parseInt(String(infoOf(last).id).slice(4, 16), 16) + 0xfff).toString(16).padStart(12, "0") +
    "0".repeat(14);
  const [id, time] = [`msg_${stem}`, { created: createdAt(last) + 1 }];
  if (!last.info) return { id, time, type: "user", text, files: [] };
  const { agent, model } = infoOf(messages.findLast((message) => infoOf(message).role === "user") ?? {});
  return {
    info: { id, sessionID, role: "user", time, agent, model },
    parts: [{ id: `prt_${stem}`, sessionID, messageID: id, type: "text", text }],
  };
}

export function forkOf(
  { info, messages }: Export,
  id: string,
  note: ForkNote,
  start: BranchStart | undefined,
): string {
  const isOlder = info.location === undefined;
  const place = start && (isOlder ? { directory: start.cwd } : { location: { directory: start.cwd } });
  const about = {
    ...info,
    ...place,
    ...(start && { title: start.name }),
    cost: 0,
    tokens: NO_TOKENS,
    metadata: { ...nativeOf(info.metadata), lagan: note },
  };
  const all = start?.closing ? [...messages, closingOf(messages, start.closing, info.id)] : messages;
  // A tool's input and output are the user's data, whatever their fields are called.
  const renewed = (value: unknown, key = ""): unknown => {
    if (key === "state" || key === "lagan") return value;
    if (key === "tokens" || key === "cost") return key === "cost" ? 0 : NO_TOKENS;
    if (typeof value === "string" && ID_FIELD.test(key))
      return value === info.id
        ? id
        : OWN_ID.test(value)
          ? value.slice(0, -10) +
            createHash("sha256")
              .update(id + value)
              .digest("hex")
              .slice(0, 10)
          : value;
    if (Array.isArray(value)) return value.map((each) => renewed(each));
    return typeof value === "object" && value !== null
      ? Object.fromEntries(Object.entries(value).map(([name, each]) => [name, renewed(each, name)]))
      : value;
  };
  return JSON.stringify(renewed({ info: about, messages: all }));
}
