// Days in a time zone, and dates as people type them.
import { LaganError } from "./errors.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "./time.ts";
import { normaliseTyped } from "./typed.ts";

/** Every zone's offset, and every change of one, falls on a quarter of an hour. */
export const QUARTER_MS = 15 * MINUTE_MS;
const AGO = /^(\d{1,5}) ?([hdw])$/;
const UNIT_MS: Readonly<Record<string, number>> = { h: HOUR_MS, d: DAY_MS, w: 7 * DAY_MS };

/** From `since` up to, but not including, `until`. */
export interface TimeRange {
  readonly since: number;
  readonly until: number;
}

export const ALL_TIME: TimeRange = { since: -Infinity, until: Infinity };

const formatDay = (wall: number): string => new Date(wall).toISOString().slice(0, 10);

export function startOfWeek(day: string): string {
  const date = new Date(day);
  return formatDay(date.getTime() - ((date.getUTCDay() + 6) % 7) * DAY_MS);
}

/** "Wall" times are clock readings, written as if they were UTC. */
export class Calendar {
  readonly zone: string | undefined;
  readonly #format: Intl.DateTimeFormat | undefined;
  readonly #offsets = new Map<number, number>();
  readonly #days = new Map<number, string>();

  /** With no zone it uses the local one, and spares loading the time zone data. */
  constructor(zone?: string) {
    this.zone = zone;
    try {
      const timeZone = zone?.trim().replace(" ", "_");
      this.#format =
        timeZone === undefined
          ? undefined
          : new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
    } catch {
      throw new LaganError(`"${zone}" is not a time zone. Use a name such as Europe/Berlin or UTC.`, "usage");
    }
  }

  #offsetMs(at: number): number {
    if (!this.#format) return -new Date(at).getTimezoneOffset() * MINUTE_MS;
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(this.#format.format(at)) ?? [];
    return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
  }

  /** Asking a named zone is slow, and a report asks for every call. */
  #quarterOffsetMs(at: number): number {
    const quarter = Math.floor(at / QUARTER_MS);
    let offset = this.#offsets.get(quarter);
    if (offset === undefined) {
      offset = this.#offsetMs(at);
      this.#offsets.set(quarter, offset);
    }
    return offset;
  }

  /** The time at which the clocks of this zone show `wall`. */
  #instant(wall: number): number {
    const guess = wall - this.#offsetMs(wall - this.#offsetMs(wall));
    // A midnight that a clock change skips: the day begins when the clock resumes.
    return guess + Math.max(0, wall - guess - this.#offsetMs(guess));
  }

  /** 2026-12-25 14:05 */
  minute(at: number): string {
    return new Date(at + this.#offsetMs(at)).toISOString().slice(0, 16).replace("T", " ");
  }

  /** 2026-12-25 */
  day(at: number): string {
    const number = Math.floor((at + this.#quarterOffsetMs(at)) / DAY_MS);
    let day = this.#days.get(number);
    if (day === undefined) {
      day = formatDay(number * DAY_MS);
      this.#days.set(number, day);
    }
    return day;
  }

  /** The Monday of the week. */
  week(at: number): string {
    return startOfWeek(this.day(at));
  }

  /** The start of the day that is `days` after the one that `at` is in. */
  startOfDay(at: number, days = 0): number {
    return this.#instant(Date.parse(this.day(at)) + days * DAY_MS);
  }

  /** The stretch of time that a typed date names: a whole day or month, or an instant. */
  async period(typed: string, now: number, mayBeAhead = false): Promise<TimeRange> {
    const text = normaliseTyped(typed);
    const refuse = (why = "Try 2026-12-01, Dec 1, yesterday or 7d."): never => {
      throw new LaganError(`"${typed}" is not a date that lagan can read. ${why}`, "usage");
    };
    const whole = (year: number, month: number, day?: number): TimeRange => {
      const start = new Date(Date.UTC(year, month - 1, day ?? 1));
      if (start.getUTCMonth() !== month - 1 || start.getUTCDate() !== (day ?? 1))
        refuse("There is no such day.");
      const end = day === undefined ? Date.UTC(year, month, 1) : start.getTime() + DAY_MS;
      return { since: this.#instant(start.getTime()), until: this.#instant(end) };
    };
    const instant = (at: number): TimeRange => ({ since: at, until: at + 1 });
    // A bill is about the past: "Friday" and "Dec 30" mean the latest one.
    const isTooLate = (wall: number): boolean => !mayBeAhead && wall > Date.parse(this.day(now));

    const ago = AGO.exec(text);
    if (ago) return instant(now - Number(ago[1]) * UNIT_MS[ago[2]!]!);
    if (/^\d{4}$/.test(text))
      return { since: whole(Number(text), 1).since, until: whole(Number(text), 12).until };
    const yearFirst =
      /^(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?$/.exec(text) ?? /^(\d{4})(\d\d)(\d\d)$/.exec(text);
    if (yearFirst) {
      const [, year, month, day] = yearFirst;
      return whole(Number(year), Number(month), day === undefined ? undefined : Number(day));
    }
    const yearLast = /^(\d\d?)([-/.])(\d\d?)(?:\2(\d{4}|\d\d)?)?$/.exec(text);
    if (yearLast) {
      const first = Number(yearLast[1]);
      const second = Number(yearLast[3]);
      const dotted = yearLast[2] === ".";
      if (!dotted && first !== second && first <= 12 && second <= 12)
        refuse("Day and month are ambiguous: write it as 2026-12-01.");
      const year = Number(yearLast[4]?.padStart(4, "20") ?? this.day(now).slice(0, 4));
      const [month, day] = dotted || first > 12 ? [second, first] : [first, second];
      const isLastYear = yearLast[4] === undefined && isTooLate(Date.UTC(year, month - 1, day));
      return whole(isLastYear ? year - 1 : year, month, day);
    }

    const { casual } = await import("chrono-node/en");
    const [found] = casual.parse(text, { instant: new Date(now), timezone: this.#offsetMs(now) / MINUTE_MS });
    if (!found || found.text.length < text.length || found.end) return refuse();
    const { start } = found;
    const part = (name: "year" | "month" | "day" | "hour" | "minute" | "second"): number =>
      start.get(name) ?? 0;
    if (start.isCertain("hour") && start.isCertain("timezoneOffset")) return instant(start.date().getTime());
    let wall = Date.UTC(part("year"), part("month") - 1, part("day"));
    if (isTooLate(wall) && !start.isCertain("year"))
      wall = start.isCertain("month")
        ? Date.UTC(part("year") - 1, part("month") - 1, part("day"))
        : wall - 7 * DAY_MS;
    const timeOfDay = part("hour") * HOUR_MS + part("minute") * MINUTE_MS + part("second") * 1000;
    if (start.isCertain("hour")) return instant(this.#instant(wall + timeOfDay));
    const date = new Date(wall);
    const monthOnly = start.isCertain("month") && !start.isCertain("day");
    return whole(date.getUTCFullYear(), date.getUTCMonth() + 1, monthOnly ? undefined : date.getUTCDate());
  }

  /** "7d" is the last seven days of the calendar, today among them, as in the overview. */
  async #start(typed: string, now: number): Promise<number> {
    const [, count, unit] = AGO.exec(normaliseTyped(typed)) ?? [];
    if (unit === undefined || unit === "h") return (await this.period(typed, now)).since;
    return this.startOfDay(now, 1 - Math.max(1, (Number(count) * UNIT_MS[unit]!) / DAY_MS));
  }

  /** Both ends are included whole. */
  async range(since: string | undefined, until: string | undefined, now: number): Promise<TimeRange> {
    const range = {
      since: since === undefined ? -Infinity : await this.#start(since, now),
      until: until === undefined ? Infinity : (await this.period(until, now)).until,
    };
    // "Dec 1" to "Dec 31", asked in December, ends this year although that day is still to come.
    if (range.since >= range.until) range.until = (await this.period(until!, now, true)).until;
    if (range.since >= range.until)
      throw new LaganError(`The first date, ${since}, is after the last, ${until}.`, "usage");
    return range;
  }
}
