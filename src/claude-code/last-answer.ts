// When a session was last answered, which tells whether its cache can still be warm.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../core/errors.ts";
import { asObject, asString } from "../core/json.ts";
import { listFolder, readAt, withFile } from "../store/files.ts";

const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const TAIL_BYTES = 1 << 16;
const MAX_TAIL_BYTES = 1 << 24;

function answeredAt(line: string): number | undefined {
  if (!line.includes('"assistant"')) return undefined;
  try {
    const row = asObject(JSON.parse(line));
    // The client writes its own error messages as replies of a made-up model.
    if (row?.type !== "assistant" || row.isSidechain || asObject(row.message)?.model === "<synthetic>")
      return undefined;
    return Date.parse(asString(row.timestamp) ?? "") || undefined;
  } catch {
    // The tail begins inside a line, and the client may be writing the last one.
    return undefined;
  }
}

function lastIn(fd: number, sizeBytes: number): number | undefined {
  for (let length = TAIL_BYTES; ; length *= 16) {
    const tail = readAt(fd, Math.max(0, sizeBytes - length), Math.min(sizeBytes, length));
    const line = tail.toString("latin1").split("\n").findLast(answeredAt);
    if (line !== undefined) return answeredAt(line);
    if (length >= Math.min(sizeBytes, MAX_TAIL_BYTES)) return undefined;
  }
}

/** `session` comes from a request's header. Undefined if no readable transcript shows an answer. */
export function lastAnsweredAt(roots: readonly string[], session: string): number | undefined {
  if (!UUID.test(session)) return undefined;
  try {
    const times = roots
      .flatMap((root) => [root, ...listFolder(root).map(({ name }) => path.join(root, name))])
      .map((folder) => path.join(folder, `${session}.jsonl`))
      .flatMap((file) => (fs.existsSync(file) ? (withFile(file, lastIn) ?? []) : []));
    return times.length > 0 ? Math.max(...times) : undefined;
  } catch (error) {
    if (error instanceof LaganError) return undefined;
    throw error;
  }
}
