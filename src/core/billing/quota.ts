// One window of a subscription's quota: what its name says of it, and when it runs out at the pace so far.
//
// A name is a length and, for a limit on some models only, a scope: `five_hour`, `30_day`, `seven_day_opus`.
// So a window that a provider adds tomorrow needs no new code, and every source gives one window one name.
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../base/time.ts";

export interface WindowUse {
  readonly name: string;
  /** The provider's own word for the scope, where it gives one. */
  readonly title?: string | undefined;
  readonly usedPercent: number;
  /** Epoch milliseconds. */
  readonly resetsAt: number;
}

type Named = Pick<WindowUse, "name" | "title">;

const UNIT_MS = { day: DAY_MS, hour: HOUR_MS, minute: MINUTE_MS } as const;
type Unit = keyof typeof UNIT_MS;
const COUNTS: Readonly<Record<string, number>> = { five: 5, seven: 7 };
const NAME = /^(five|seven|[1-9]\d{0,5})_(day|hour|minute)(?:_(\w{1,60}))?$/;
/** The client calls this one "your Fable limit". */
const SCOPE_TITLES = new Map([["overage_included", "Fable"]]);

function parseName(name: string): { count: number; unit: Unit; scope: string | undefined } {
  const [, count = "0", unit = "minute", scope] = NAME.exec(name) ?? [];
  return { count: COUNTS[count] ?? Number(count), unit: unit as Unit, scope };
}

export const isWindowName = (name: unknown): name is string => typeof name === "string" && NAME.test(name);

/** The name of a window of about this length, for the whole plan or for `scope`. */
export function windowName(lengthMs: number, scope?: string): string {
  // Codex has called five hours 299 minutes.
  const isWhole = (unitMs: number): boolean =>
    lengthMs >= unitMs - MINUTE_MS &&
    Math.abs(lengthMs - Math.round(lengthMs / unitMs) * unitMs) <= MINUTE_MS;
  const unit = (["day", "hour"] as const).find((each) => isWhole(UNIT_MS[each])) ?? "minute";
  const length = `${Math.round(lengthMs / UNIT_MS[unit])}_${unit}`;
  const spelled = { "5_hour": "five_hour", "7_day": "seven_day" }[length] ?? length;
  return scope ? `${spelled}_${scope.replace(/\W/g, "_").slice(0, 60)}` : spelled;
}

/** The length that a window's name gives. Zero for any other text. */
export function windowLengthMs(name: string): number {
  const { count, unit } = parseName(name);
  return count * UNIT_MS[unit];
}

/** The models that a window is for, such as "Fable". Undefined for a limit on the whole plan. */
export function scopeTitle({ name, title }: Named): string | undefined {
  const { scope } = parseName(name);
  if (scope === undefined) return undefined;
  return title ?? SCOPE_TITLES.get(scope) ?? scope[0]!.toUpperCase() + scope.slice(1).replaceAll("_", " ");
}

/** Whether a request to this model counts against the window. */
export function coversModel(window: Named, model: string): boolean {
  const plain = (text: string): string => text.toLowerCase().replace(/[^a-z0-9]/g, "");
  return plain(model).includes(plain(scopeTitle(window) ?? ""));
}

/** Such as "5h" or "7d Fable". */
export function windowLabel(window: Named): string {
  const { count, unit } = parseName(window.name);
  return `${count}${unit[0]} ${scopeTitle(window) ?? ""}`.trim();
}

/** Such as "Five-hour" or "30-day". */
export function lengthWords(name: string): string {
  const { count, unit } = parseName(name);
  const length = `${count}-${unit}`;
  return { "5-hour": "Five-hour", "7-day": "Weekly" }[length] ?? length;
}

/** Sources round a reset in different ways. */
export const RESET_SLACK_MS = 10 * MINUTE_MS;

/** Whether two readings are of one window, which has one name and one reset. */
export const isSameWindow = (a: Omit<WindowUse, "usedPercent">, b: Omit<WindowUse, "usedPercent">): boolean =>
  a.name === b.name && Math.abs(a.resetsAt - b.resetsAt) < RESET_SLACK_MS;

/** Too little of a window has passed before this to show a pace. */
export const SETTLING_MS = 300_000;

/** When a window is used up at its average pace so far. Null if it lasts until its reset, or if that cannot be told. */
export function predictRunOut(used: number, at: number, resetsAt: number, lengthMs: number): number | null {
  if (used >= 1) return at;
  const elapsedMs = at - (resetsAt - lengthMs);
  const end = elapsedMs >= SETTLING_MS ? at + (elapsedMs * (1 - used)) / used : Infinity;
  return end < resetsAt ? Math.round(end) : null;
}
