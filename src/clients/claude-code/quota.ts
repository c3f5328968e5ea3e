// What a transcript tells of the quota. A request that was refused records the limit that it hit, and that is the only
// place where the client shows a limit on one model: it gives the status line and plugins the plan's two alone.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asObject, parseJson } from "../../base/json.ts";
import { timeOf } from "../../base/time.ts";
import { fromRefusal } from "../../core/billing/quota-sources.ts";
import type { Reading } from "../../core/billing/readings.ts";
import { digestOf } from "../../system/content.ts";
import { listFolder, withFile } from "../../system/files.ts";
import { eachLine, fromLastLine } from "../../system/lines.ts";

/** A hash of the configuration folder, which holds `projects/PROJECT/`. */
export function folderOf(file: string): string | undefined {
  const folder = /^(.*)[/\\]projects[/\\][^/\\]+[/\\]/.exec(file)?.[1];
  if (folder === undefined) return undefined;
  let real = folder;
  if (fs.existsSync(folder)) real = fs.realpathSync(folder);
  return digestOf(Buffer.from(real)).slice(0, 12);
}

export function readingsIn(file: string, lastBytes = Infinity): Reading[] {
  const readings: Reading[] = [];
  withFile(file, (fd, end) =>
    eachLine({ file, fd, start: Math.max(0, end - lastBytes), end }, ({ bytes }) => {
      const row = bytes.includes('"quotaLimits"') ? asObject(parseJson(bytes.toString())) : undefined;
      if (!row) return;
      const at = timeOf(row.timestamp);
      const said = fromRefusal(row.quotaLimits);
      if (at > 0 && said.windows.length > 0)
        readings.push({ at, source: "transcript", folder: folderOf(file), ...said });
    }),
  );
  return readings;
}

/** A refusal counts too, since it comes with figures. */
function replyTime(line: string): number | undefined {
  const row = line.includes('"assistant"') ? asObject(parseJson(line)) : undefined;
  const isMadeUp = asObject(row?.message)?.model === "<synthetic>" && !row?.quotaLimits;
  return row?.type === "assistant" && !isMadeUp ? timeOf(row.timestamp) || undefined : undefined;
}

/** The last reply to the session or to a subagent of it. */
export function repliedAt(file: string): number | undefined {
  const folder = path.join(file.replace(/\.jsonl$/i, ""), "subagents");
  const changedAt = (each: string): number => fs.statSync(each, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const latestAgent = (unlessFault(() => listFolder(folder)) ?? [])
    .flatMap(({ name }) => (name.endsWith(".jsonl") ? path.join(folder, name) : []))
    .map((each) => ({ file: each, at: changedAt(each) }))
    .toSorted((a, b) => b.at - a.at)
    .slice(0, 1);
  const times = [file, ...latestAgent.map((agent) => agent.file)].flatMap(
    (each) => unlessFault(() => withFile(each, (fd, size) => fromLastLine(fd, size, replyTime))) ?? [],
  );
  return times.length > 0 ? Math.max(...times) : undefined;
}
