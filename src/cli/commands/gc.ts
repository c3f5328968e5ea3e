import { collectGarbage, DEFAULT_RECORDING_DAYS, type Collected } from "../../actions/gc.ts";
import { shortBytes } from "../../base/figures.ts";
import { plural } from "../../base/text.ts";
import { savingsReport } from "../../reports/cuts/savings.ts";
import { loadHistory } from "../../sessions/billing/history.ts";
import { readOptions } from "../../sessions/choices.ts";
import { footnote, paint, right, table } from "../layout.ts";
import type { Flags } from "../table/index.ts";
import { printReport, warn } from "../terminal.ts";
import { openWorkspace } from "../workspace.ts";

function gcView({ kinds, freedBytes, dryRun, recordingDays }: Collected): string[] {
  const size = (bytes: number): string => (bytes > 0 ? shortBytes(bytes) : "-");
  const rows = kinds
    .filter((row) => row.keptBytes + row.freedBytes > 0)
    .map((row) => [row.kind, size(row.keptBytes), size(row.freedBytes)]);
  const layout = ["kind", right("kept"), right(dryRun ? "to free" : "freed")];
  return [
    ...(rows.length > 0 ? [...table(layout, rows), ""] : []),
    paint.bold(
      freedBytes === 0 ? "Nothing to free." : `${dryRun ? "Would free" : "Freed"} ${shortBytes(freedBytes)}.`,
    ),
    footnote(
      `A recording is kept for ${plural(recordingDays, "day")} after its last request. Cut content and snapshots are kept until you delete them.`,
    ),
  ];
}

export async function gcCommand(flags: Flags<"gc">): Promise<void> {
  const workspace = await openWorkspace(flags);
  const { home, config } = workspace;
  const { recordingDays = DEFAULT_RECORDING_DAYS } = readOptions({ config }, flags, ["recordingDays"]);
  const collected = await collectGarbage(home, {
    recordingDays,
    unclaimed: flags.unclaimed === true,
    dryRun: flags.dryRun === true,
    // These store the costs and savings that they find, which must outlive the recordings.
    async saveFigures(recordings) {
      await loadHistory({ home, roots: [recordings] });
      savingsReport(workspace);
    },
  });
  warn(collected.warnings);
  printReport(flags, collected, () => gcView(collected));
}
