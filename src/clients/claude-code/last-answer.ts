// When a session was last answered or refreshed, which tells whether its cache can still be warm.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asObject, asString, parseJson } from "../../base/json.ts";
import { listFolder, withFile } from "../../system/files.ts";
import { fromLastLine } from "../../system/lines.ts";
import { lastRefreshAt } from "./model-calls.ts";

const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

function answeredAt(line: string): number | undefined {
  const row = line.includes('"assistant"') ? asObject(parseJson(line)) : undefined;
  // The client writes its own error messages as replies of a made-up model.
  if (row?.type !== "assistant" || row.isSidechain || asObject(row.message)?.model === "<synthetic>")
    return undefined;
  return Date.parse(asString(row.timestamp) ?? "") || undefined;
}

const lastIn = (fd: number, sizeBytes: number): number | undefined => fromLastLine(fd, sizeBytes, answeredAt);

/** `session` comes from a request's header. Undefined if no readable transcript shows an answer. */
export function lastAnsweredAt(roots: readonly string[], session: string): number | undefined {
  if (!UUID.test(session)) return undefined;
  return unlessFault(() => {
    const times = roots
      .flatMap((root) => [root, ...listFolder(root).map(({ name }) => path.join(root, name))])
      .map((folder) => path.join(folder, `${session}.jsonl`))
      .filter((file) => fs.existsSync(file))
      .flatMap((file) => [withFile(file, lastIn) ?? [], lastRefreshAt(file) ?? []].flat());
    return times.length > 0 ? Math.max(...times) : undefined;
  });
}
