// When a limit is worth a warning. A quota's window and a budget are judged alike.
//
// Each threshold is told once in a window, and so is a pace that would not last. One warning stands for all that is
// true when it is given, so a figure that jumps past two thresholds gives one.
import type { WindowUse } from "./quota.ts";

/** A session that may need a warning. */
export interface Audience {
  readonly sessionId: string;
  /** Undefined for a program that lagan does not know. */
  readonly client: string | undefined;
  /** What its last reply said of its quota. */
  readonly windows: readonly WindowUse[];
  /** The proxy has a terminal of its own, so a line there does not stand for one in the session. */
  readonly shownBy: "client" | "proxy";
}

/** In percent of the limit. */
export const THRESHOLDS = [80, 95, 100] as const;
/** Below this, one burst would predict an end that rarely comes. Nothing is warned of under it. */
export const LEAST_WARNED_PERCENT = 50;

/** How one window of a limit stands. */
export interface LimitLevel {
  readonly usedPercent: number;
  /** At its pace so far, it runs out before its reset. */
  readonly runsShort: boolean;
}

const UNUSED: LimitLevel = { usedPercent: 0, runsShort: false };

const passed = ({ usedPercent }: LimitLevel): number =>
  THRESHOLDS.filter((each) => usedPercent >= each).length;

interface Judgement {
  readonly warns: boolean;
  /** What to pass as `told` from now on. Undefined if that stays as it is. */
  readonly told?: LimitLevel;
}

/** Says whether a window at this level is worth a warning. `told` is what the user already knows of it. */
export function judgeLevel(level: LimitLevel, told: LimitLevel = UNUSED): Judgement {
  // A provider can clear a limit before its reset, and it is then news again when it fills.
  const isCleared = level.usedPercent < told.usedPercent / 2;
  const known = isCleared ? UNUSED : told;
  const runsShort = level.runsShort && level.usedPercent >= LEAST_WARNED_PERCENT;
  const isNewPace = runsShort && !known.runsShort && known.usedPercent < 100;
  if (passed(level) <= passed(known) && !isNewPace)
    return { warns: false, ...(isCleared && { told: UNUSED }) };
  const usedPercent = Math.max(level.usedPercent, known.usedPercent);
  return { warns: true, told: { usedPercent, runsShort: runsShort || known.runsShort } };
}
