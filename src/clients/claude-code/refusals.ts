// The readings in a transcript: a request that was refused for want of quota records the limit that it hit.
import { asObject, parseJson } from "../../base/json.ts";
import { timeOf } from "../../base/time.ts";
import { fromRefusal, type Reading } from "../../core/billing/readings.ts";
import { withFile } from "../../system/files.ts";
import { eachLine } from "../../system/lines.ts";

export function readingsIn(file: string): Reading[] {
  const readings: Reading[] = [];
  withFile(file, (fd, end) =>
    eachLine({ file, fd, end }, ({ bytes }) => {
      const row = bytes.includes('"quotaLimits"') ? asObject(parseJson(bytes.toString())) : undefined;
      const [at, windows] = [timeOf(row?.timestamp), fromRefusal(row?.quotaLimits)];
      if (at > 0 && windows.length > 0) readings.push({ at, source: "transcript", windows });
    }),
  );
  return readings;
}
