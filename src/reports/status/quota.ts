// The status line's slow path for a new reading of the quota. A status line has no room for errors.
import { unlessFault } from "../../base/errors.ts";
import type { WindowUse } from "../../core/billing/readings.ts";
import { keepReading } from "../../store/journals/readings.ts";
import { writeWhole } from "../../system/drafts.ts";

/** `seen` goes into `file`, to tell the next redraw that this reading is kept. */
export function noteReading(home: string, windows: readonly WindowUse[], file: string, seen: string): void {
  unlessFault(() => {
    keepReading(home, { at: Date.now(), source: "statusline", windows });
    writeWhole(file, seen);
  });
}
