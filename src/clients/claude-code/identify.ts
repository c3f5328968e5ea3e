// What the two ends of a transcript say about it: which conversation it holds, and where that runs.
import path from "node:path";
import type { FileRole } from "../client.ts";
import { asObject, asString, parseJson } from "../../base/json.ts";
import { readAt, withFile } from "../../system/files.ts";
import { fromLastLine } from "../../system/lines.ts";
import { projectFolderName } from "./locate.ts";

/** A pasted image in the first prompt can come before the fields that are wanted. */
const HEAD_BYTES = [1 << 14, 1 << 20, 1 << 24];

export const isNamedAsTranscript = (file: string): boolean =>
  /^(?:agent-.*|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl$/i.test(path.basename(file));

interface Opening {
  /** Of the first message. Undefined if the file holds no conversation. */
  readonly firstUuid: string | undefined;
  readonly cwd: string | undefined;
}

export function identify(file: string): Opening {
  return withFile(file, (fd, sizeBytes) => {
    let cwd: string | undefined;
    for (const length of HEAD_BYTES) {
      for (const line of readAt(fd, 0, Math.min(length, sizeBytes)).toString().split("\n", 2000)) {
        const record = /"(?:uuid|cwd)"/.test(line) ? asObject(parseJson(line.trim())) : undefined;
        cwd ??= asString(record?.cwd);
        const isMessage = (record?.type === "user" || record?.type === "assistant") && record.message;
        if (isMessage && typeof record.uuid === "string") return { firstUuid: record.uuid, cwd };
      }
      if (length >= sizeBytes) break;
    }
    return { firstUuid: undefined, cwd };
  });
}

function movedTo(line: string): string | undefined {
  if (!/"type": ?"relocated"/.test(line)) return undefined;
  return asString(asObject(parseJson(Buffer.from(line, "latin1").toString()))?.relocatedCwd);
}

/** The folder that a session runs in now. One that has moved is filed under its new folder. */
export function folderOf(file: string): string | undefined {
  const { cwd } = identify(file);
  if (cwd !== undefined && isFiledUnder(file, cwd)) return cwd;
  return withFile(file, (fd, sizeBytes) => fromLastLine(fd, sizeBytes, movedTo)) ?? cwd;
}

/** Different folders can share a name here, and Windows keeps the letter case that was first used. */
export function isFiledUnder(file: string, folder: string): boolean {
  const name = path.basename(path.dirname(file));
  const wanted = [folder.normalize("NFC"), folder.normalize("NFD")].map(projectFolderName);
  return wanted.some(
    (each) => each === name || (/^[a-z]--/i.test(each) && each.toLowerCase() === name.toLowerCase()),
  );
}

export function roleOf(name: string): FileRole | undefined {
  if (/\.jsonl$/i.test(name)) return name.startsWith("agent-") ? "agent" : "session";
  return /\.jsonl\.record$/i.test(name) ? "log" : undefined;
}
