// What a transcript tells of the quota. A request that was refused records the limit that it hit, and that is the only
// place where the client shows a limit on one model: it gives the status line and plugins the plan's two alone.
import fs from "node:fs";
import { asObject, parseJson } from "../../base/json.ts";
import { parseEpochMs } from "../../base/time.ts";
import { fromRefusal } from "../../core/billing/quota-sources.ts";
import type { Reading } from "../../core/billing/readings.ts";
import { sha256Hex } from "../../system/content.ts";
import { withFile } from "../../system/files.ts";
import { eachLine } from "../../system/lines.ts";

/** Stands for the sign-in: a hash of the configuration folder, which holds `projects/PROJECT/`. */
export function hashConfigFolder(file: string): string | undefined {
  const folder = /^(.*)[/\\]projects[/\\][^/\\]+[/\\]/.exec(file)?.[1];
  if (folder === undefined) return undefined;
  const real = fs.existsSync(folder) ? fs.realpathSync(folder) : folder;
  return sha256Hex(Buffer.from(real)).slice(0, 12);
}

export function readRefusals(file: string, lastBytes = Infinity): Reading[] {
  const readings: Reading[] = [];
  withFile(file, (fd, end) =>
    eachLine({ file, fd, start: Math.max(0, end - lastBytes), end }, ({ bytes }) => {
      const row = bytes.includes('"quotaLimits"') ? asObject(parseJson(bytes.toString())) : undefined;
      if (!row) return;
      const at = parseEpochMs(row.timestamp);
      const said = fromRefusal(row.quotaLimits);
      if (at > 0 && said.windows.length > 0)
        readings.push({ at, source: "transcript", folder: hashConfigFolder(file), ...said });
    }),
  );
  return readings;
}
