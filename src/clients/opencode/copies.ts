// Writes a session as an export with new ids, for opencode's own import.
import { sha256Hex } from "../../system/content.ts";
import { asNative, asNatives, type Native, type ForkSpec } from "../translated/session.ts";
import { spellRecord } from "../translated/spelling.ts";
import type { Export } from "./database.ts";
import { creationTime, messageInfo, withLogShown } from "./messages.ts";

const OWN_ID = /^(?:msg|prt)_[0-9a-f]{12}\w{14}$/;
const ID_FIELD = /^(?:id|tail_start_id|.*ID)$/;
export const UNBILLED = {
  cost: 0,
  tokens: { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } },
};

/**
 * opencode sorts by id. After its prefix, an id has 12 hex digits that count 4,096 ticks a millisecond, then 14
 * others.
 */
export const idTicks = (at: number): bigint => BigInt(Math.floor(at)) * 4096n;
export const idStamp = (ticks: bigint): string => (ticks & 0xffffffffffffn).toString(16).padStart(12, "0");

export const exportBytes = ({ info, messages }: Export): Buffer =>
  Buffer.from(`{"info":${spellRecord(info)},"messages":[${messages.map(spellRecord).join()}]}`, "latin1");

/** A branch's last message, in the user's name. */
function closingMessage(messages: readonly Native[], text: string, sessionID: unknown): Native {
  const last = messages.at(-1) ?? {};
  // Its id is a millisecond after that of the last message.
  const ticks = parseInt(String(messageInfo(last).id).slice(4, 16), 16) + 0xfff;
  const stem = ticks.toString(16).padStart(12, "0") + "0".repeat(14);
  const id = `msg_${stem}`;
  const time = { created: creationTime(last) + 1 };
  if (!last.info) return { id, time, type: "user", text, files: [] };
  const { agent, model } = messageInfo(
    messages.findLast((message) => messageInfo(message).role === "user") ?? {},
  );
  return {
    info: { id, sessionID, role: "user", time, agent, model },
    parts: [{ id: `prt_${stem}`, sessionID, messageID: id, type: "text", text }],
  };
}

/** The messages that stay. What 1.x needs of the others goes to their neighbours. */
function keptMessages(all: readonly Native[], gone: ForkSpec["gone"]): Native[] {
  /** A summary names the first message that it keeps. If that one has gone, the next takes its place. */
  function relink(part: Native): Native {
    if (part.tail_start_id === undefined) return part;
    const from = all.findIndex((message) => messageInfo(message).id === part.tail_start_id);
    if (from < 0) return part;
    return {
      ...part,
      tail_start_id: messageInfo(all.slice(from).find((message) => !gone.has(message)) ?? {}).id,
    };
  }
  const kept: Native[] = [];
  for (const message of all) {
    const parts = asNatives(message.parts);
    const last = kept.at(-1);
    if (!gone.has(message)) {
      kept.push(message.parts ? { ...message, parts: parts.map(withLogShown).map(relink) } : message);
    } else if (last?.parts) {
      // From these `/undo` learns which files a turn changed.
      const patches = parts.filter(({ type }) => type === "patch");
      last.parts = asNatives(last.parts).concat(
        patches.map((part) => ({ ...part, messageID: messageInfo(last).id })),
      );
    }
  }
  return kept;
}

export function spellFork({ info, messages }: Export, { id, note, start, gone }: ForkSpec): Buffer {
  const isOlder = info.location === undefined;
  const place = start && (isOlder ? { directory: start.cwd } : { location: { directory: start.cwd } });
  const metadata = { ...asNative(info.metadata), lagan: note };
  const about = { ...info, ...place, ...(start && { title: start.name }), ...UNBILLED, metadata };
  const kept = keptMessages(messages, gone);
  if (start?.closing) kept.push(closingMessage(messages, start.closing, info.id));

  /** Ids are unique in the database, so each gets a new end. Its start stays, and with that its order. */
  function renewId(old: string): string {
    if (old === info.id) return id;
    return OWN_ID.test(old) ? old.slice(0, -10) + sha256Hex(Buffer.from(id + old)).slice(0, 10) : old;
  }
  /** A copy with new ids and no usage. */
  function renew(value: unknown, key = ""): unknown {
    // A tool's input and output are the user's data, whatever their fields are called.
    if (key === "state" || key === "lagan") return value;
    if (key === "tokens" || key === "cost") return UNBILLED[key];
    if (typeof value === "string" && ID_FIELD.test(key)) return renewId(value);
    if (Array.isArray(value)) return value.map((each) => renew(each));
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, renew(each, name)]));
  }
  // The spread keeps each message's spelling.
  const copies = kept.map((message) => ({ ...message, ...asNative(renew(message)) }));
  return exportBytes({ info: asNative(renew(about)), messages: copies });
}
