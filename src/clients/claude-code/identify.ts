// What the two ends of a transcript say about it: which conversation it holds, and where that runs.
import path from "node:path";
import { asObject, asString, parseJson } from "../../base/json.ts";
import { readAt, withFile } from "../../system/files.ts";
import type { FileRole } from "../client.ts";
import { isAgentFile, projectFolderName } from "./locate.ts";
import { readFromEnd } from "./transcript/records.ts";

/** A pasted image in the first prompt can come before the fields that are wanted. */
const HEAD_BYTES = [1 << 14, 1 << 20, 1 << 24];

export const isNamedAsTranscript = (file: string): boolean =>
  /^(?:agent-.*|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl$/i.test(path.basename(file));

/** The first message's uuid, which a file with no conversation lacks, and the first folder that a record names. */
export function readOpening(file: string): { firstUuid?: string; cwd: string | undefined } {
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
    return { cwd };
  });
}

function parseNewFolder(line: string): string | undefined {
  if (!/"type": ?"relocated"/.test(line)) return undefined;
  return asString(asObject(parseJson(Buffer.from(line, "latin1").toString()))?.relocatedCwd);
}

/** The folder that a session runs in now. One that has moved is filed under its new folder. */
export function findWorkingFolder(file: string): string | undefined {
  const { cwd } = readOpening(file);
  if (cwd !== undefined && isFiledUnder(file, cwd)) return cwd;
  return readFromEnd(file, parseNewFolder) ?? cwd;
}

/** Different folders can share a name under `projects`, and Windows keeps the letter case that was first used. */
export function isFiledUnder(file: string, folder: string): boolean {
  const name = path.basename(path.dirname(file));
  const wanted = [folder.normalize("NFC"), folder.normalize("NFD")].map(projectFolderName);
  return wanted.some(
    (each) => each === name || (/^[a-z]--/i.test(each) && each.toLowerCase() === name.toLowerCase()),
  );
}

export function classifyFile(name: string): FileRole | undefined {
  if (/\.jsonl$/i.test(name)) return isAgentFile(name) ? "agent" : "session";
  return /\.jsonl\.record$/i.test(name) ? "log" : undefined;
}
