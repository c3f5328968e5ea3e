// The status line's slow path for a new reading of the quota. A status line has no room for errors.
import { unlessFault } from "../../base/errors.ts";
import type { WindowUse } from "../../core/billing/quota.ts";
import { keepSessionReading } from "../../sessions/quota.ts";
import { writeWhole } from "../../system/drafts.ts";

/** A reading that is kept, with the limits on single models that the store added to it. */
export interface KeptReading {
  readonly figures: string;
  readonly added: readonly WindowUse[];
}

/** Several sessions redraw by turns, each with figures of its own. */
const SEEN_READINGS = 16;

interface Redraw {
  readonly windows: readonly WindowUse[];
  readonly transcript: string | undefined;
  readonly figures: string;
}

/** Adds to `seen` in `file`, to tell the next redraw that this reading is kept. */
export function noteReading(
  home: string,
  { windows, transcript, figures }: Redraw,
  file: string,
  seen: readonly KeptReading[],
): KeptReading | undefined {
  return unlessFault(() => {
    const added = keepSessionReading(home, { at: Date.now(), source: "statusline", windows }, transcript);
    const latest = [...seen, { figures, added }].slice(-SEEN_READINGS);
    writeWhole(file, JSON.stringify({ version: 1, seen: latest }));
    return { figures, added };
  });
}
