// The status line's slow path for a new reading of the quota. A status line has no room for errors.
import { unlessFault } from "../../base/errors.ts";
import type { WindowUse } from "../../core/billing/quota.ts";
import { keepSessionReading } from "../../sessions/quota.ts";
import { writeWhole } from "../../system/drafts.ts";

/** `seen` goes into `file`, to tell the next redraw that this reading is kept. */
export function noteReading(
  home: string,
  windows: readonly WindowUse[],
  transcript: string | undefined,
  file: string,
  seen: string,
): void {
  unlessFault(() => {
    keepSessionReading(home, { at: Date.now(), source: "statusline", windows }, transcript);
    writeWhole(file, seen);
  });
}
