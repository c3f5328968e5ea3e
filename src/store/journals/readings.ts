// The quota's readings, and the meter that was last learned from them.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import { asArray, asObject, parseJson } from "../../base/json.ts";
import { DAY_MS, isTime, MINUTE_MS } from "../../base/time.ts";
import { API_METER, SUBSCRIPTION_METER, type Meter } from "../../core/billing/meter.ts";
import { isNews, ofLatestAccount, WINDOW_NAMES, type Reading } from "../../core/billing/readings.ts";
import { readAt, withFile } from "../../system/files.ts";
import { defineFormat } from "../formats/format.ts";
import { appendToJournal, readJournal, type JournalFormat } from "../formats/journal.ts";
import { readSealedJson, writeSealedJson } from "../formats/sealed.ts";
import { meterFile, readingsFile } from "../home.ts";

const isUse = (value: unknown): boolean => {
  const { name, usedPercent, resetsAt } = asObject(value) ?? {};
  return WINDOW_NAMES.some((each) => each === name) && typeof usedPercent === "number" && isTime(resetsAt);
};

const READINGS: JournalFormat = {
  ...defineFormat({ name: "lagan-readings", version: 1 }),
  isEntry: ({ at, windows, account = "" }) =>
    isTime(at) && typeof account === "string" && asArray(windows).length > 0 && asArray(windows).every(isUse),
  skipsNewer: true,
};
const METER = defineFormat<unknown>({ name: "lagan-meter", version: 1 });

const TAIL_BYTES = 4096;
/** A figure that has not changed is noted again this often, if its source has it fresh. */
const REPEAT_MS = 10 * MINUTE_MS;
/** With no reading for this long, the subscription has presumably ended. */
const SUBSCRIBED_MS = 30 * DAY_MS;

export const readReadings = (home: string): Reading[] =>
  readJournal<Reading>(readingsFile(home), READINGS).entries;

function latestReadings(home: string): Reading[] {
  const file = readingsFile(home);
  if (!fs.existsSync(file)) return [];
  const tail = withFile(file, (fd, size) =>
    readAt(fd, Math.max(0, size - TAIL_BYTES), TAIL_BYTES).toString(),
  );
  const lines = tail.split("\n").map((line) => asObject(parseJson(line)));
  return lines.filter((line) => line && READINGS.isEntry!(line)) as unknown as Reading[];
}

/** Keeps it unless it only repeats what is known. The status line is given the same old figures at every redraw. */
export function keepReading(home: string, reading: Reading): void {
  if (reading.windows.length === 0) return;
  const known = latestReadings(home).filter(({ account }) => !reading.account || account === reading.account);
  const isFresh = reading.source === "plugin" || reading.source === "proxy";
  if (isNews(reading, known) || (isFresh && reading.at - (known.at(-1)?.at ?? 0) > REPEAT_MS))
    appendToJournal(readingsFile(home), READINGS, [reading], false);
}

export function keepReadings(home: string, readings: readonly Reading[]): void {
  if (readings.length > 0) appendToJournal(readingsFile(home), READINGS, readings, false);
}

const learnedMeters = (home: string): Record<string, Meter | undefined> =>
  (asObject(unlessFault(() => readSealedJson(meterFile(home), METER))) ?? {}) as Record<string, Meter>;

export function saveMeter(home: string, account: string, meter: Meter | undefined): void {
  const known = learnedMeters(home);
  if (JSON.stringify(known[account]) !== JSON.stringify(meter))
    writeSealedJson(meterFile(home), METER, { ...known, [account]: meter });
}

/** While a window of Claude's quota is used up, a request that gets through is paid for, as extra usage. */
export function isOnExtraUsage(home: string, now: number): boolean {
  const latest = unlessFault(() => latestReadings(home))?.findLast(({ client }) => client === undefined);
  return latest?.windows.some(({ usedPercent, resetsAt }) => usedPercent >= 100 && resetsAt > now) ?? false;
}

/** The meter of the user's plan, unless the user has chosen one. Only a subscription has readings. */
export function meterInUse(home: string, now: number): Meter {
  const { account, readings } = ofLatestAccount(unlessFault(() => readReadings(home)) ?? []);
  if (now - (readings.at(-1)?.at ?? -Infinity) > SUBSCRIBED_MS) return API_METER;
  return learnedMeters(home)[account] ?? SUBSCRIPTION_METER;
}
