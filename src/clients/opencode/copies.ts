// Writes a session as an export with new ids, for opencode's own import.
import { createHash } from "node:crypto";
import { nativeOf, nativesIn, type Native, type NewFork } from "../translated/session.ts";
import { spelled } from "../translated/spelling.ts";
import type { Export } from "./database.ts";
import { createdAt, infoOf, withLogShown } from "./messages.ts";

const OWN_ID = /^(?:msg|prt)_[0-9a-f]{12}\w{14}$/;
const ID_FIELD = /^(?:id|tail_start_id|.*ID)$/;
const NO_TOKENS = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } };

export const exportBytes = ({ info, messages }: Export): Buffer =>
  Buffer.from(`{"info":${spelled(info)},"messages":[${messages.map(spelled).join()}]}`, "latin1");

function closingOf(messages: readonly Native[], text: string, sessionID: unknown): Native {
  const last = messages.at(-1) ?? {};
  // Messages are sorted by id, which begins with a time.
  const stem =
    (parseInt(String(infoOf(last).id).slice(4, 16), 16) + 0xfff).toString(16).padStart(12, "0") +
    "0".repeat(14);
  const id = `msg_${stem}`;
  const time = { created: createdAt(last) + 1 };
  if (!last.info) return { id, time, type: "user", text, files: [] };
  const { agent, model } = infoOf(messages.findLast((message) => infoOf(message).role === "user") ?? {});
  return {
    info: { id, sessionID, role: "user", time, agent, model },
    parts: [{ id: `prt_${stem}`, sessionID, messageID: id, type: "text", text }],
  };
}

/** The messages that stay. What 1.x needs of the others goes to their neighbours. */
function keptOf(all: readonly Native[], gone: NewFork["gone"]): Native[] {
  const kept: Native[] = [];
  const successorOf = (id: unknown): unknown => {
    const from = all.findIndex((message) => infoOf(message).id === id);
    return from < 0 ? id : infoOf(all.slice(from).find((message) => !gone.has(message)) ?? {}).id;
  };
  for (const message of all) {
    const parts = nativesIn(message.parts);
    const last = kept.at(-1);
    if (!gone.has(message)) {
      // A summary names the first message that it keeps.
      const relinked = parts
        .map(withLogShown)
        .map((part) =>
          part.tail_start_id === undefined
            ? part
            : { ...part, tail_start_id: successorOf(part.tail_start_id) },
        );
      kept.push(message.parts ? { ...message, parts: relinked } : message);
    } else if (last?.parts) {
      // From these `/undo` learns which files a turn changed.
      const patches = parts.filter(({ type }) => type === "patch");
      last.parts = [
        ...nativesIn(last.parts),
        ...patches.map((part) => ({ ...part, messageID: infoOf(last).id })),
      ];
    }
  }
  return kept;
}

export function forkOf({ info, messages }: Export, { id, note, start, gone }: NewFork): Buffer {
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
  const closing = start?.closing ? [closingOf(messages, start.closing, info.id)] : [];
  const all = [...keptOf(messages, gone), ...closing];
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
  // The spread keeps each message's spelling.
  const copies = all.map((message) => ({ ...message, ...nativeOf(renewed(message)) }));
  return exportBytes({ info: nativeOf(renewed(about)), messages: copies });
}
