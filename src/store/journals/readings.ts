// A reading is how much of a subscription's quota was used at one time. This keeps the readings, and the meter (what
// each kind of token weighs against the quota) that was last learned from them. 0.1.0 skips a line that names any
// window but `five_hour` and `seven_day`.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import { asArray, asObject, parseJson, type JsonObject } from "../../base/json.ts";
import { rememberLast } from "../../base/remember.ts";
import { DAY_MS, isTime } from "../../base/time.ts";
import { groupByAccount, isNews, type QuotaAccount } from "../../core/billing/accounts.ts";
import { API_METER, SUBSCRIPTION_METER, type Meter } from "../../core/billing/meter.ts";
import { coversModel, isWindowName } from "../../core/billing/quota.ts";
import { latestWindows, REPEAT_MS, useTime, type Reading } from "../../core/billing/readings.ts";
import { fileStamp, readAt, withFile } from "../../system/files.ts";
import { defineFormat } from "../formats/format.ts";
import { Journal } from "../formats/journal.ts";
import { readSealedJson, writeSealedJson } from "../formats/sealed.ts";
import { meterFile, readingsFile } from "../home.ts";

const isOptionalText = (value: unknown): boolean => value === undefined || typeof value === "string";

function isWindowUse(value: unknown): boolean {
  const { name, title, usedPercent, resetsAt } = asObject(value) ?? {};
  return isWindowName(name) && isOptionalText(title) && typeof usedPercent === "number" && isTime(resetsAt);
}

export function isReading({ at, askedAt = at, client, account, folder, windows }: JsonObject): boolean {
  const hasWindows = asArray(windows).length > 0 && asArray(windows).every(isWindowUse);
  return hasWindows && isTime(at) && isTime(askedAt) && [client, account, folder].every(isOptionalText);
}

const READINGS = new Journal<Reading>({
  name: "lagan-readings",
  version: 1,
  isEntry: isReading,
  skipsNewer: true,
});

/** By account. */
type Meters = Record<string, Meter | undefined>;
const METER = defineFormat<Meters>({ name: "lagan-meter", version: 1 });

/** `latestReadings` parses this much of the file's end, and searches further back for one model's own limit. */
const TAIL_BYTES = 8192;
const LOOK_BACK_BYTES = 512 << 10;
/** With no reading for this long, the subscription has presumably ended. */
const SUBSCRIBED_MS = 30 * DAY_MS;

export const readReadings = (home: string): Reading[] => READINGS.read(readingsFile(home)).entries;

/** Enough for how things stand now, at a cost that does not grow with the file. */
export function latestReadings(home: string): Reading[] {
  const file = readingsFile(home);
  if (!fs.existsSync(file)) return [];
  const bytes = withFile(file, (fd, size) =>
    readAt(fd, Math.max(0, size - LOOK_BACK_BYTES), Math.min(size, LOOK_BACK_BYTES)),
  );
  const tailAt = Math.max(0, bytes.length - TAIL_BYTES);
  // One model's own limit may be read only once in its week, from a refusal.
  const ownAt = bytes.lastIndexOf('[{"name":"seven_day_', tailAt);
  const own =
    ownAt < 0 ? "" : bytes.toString("utf8", bytes.lastIndexOf("\n", ownAt) + 1, bytes.indexOf("\n", ownAt));
  const lines = [own, ...bytes.toString("utf8", tailAt).split("\n")].map((line) => asObject(parseJson(line)));
  return lines.filter((line) => line && isReading(line)) as unknown as Reading[];
}

/** Keeps it unless it only repeats what is known. The status line is given the same old figures at every redraw. */
export function keepReading(home: string, reading: Reading): void {
  if (reading.windows.length === 0) return;
  const known = latestReadings(home).filter(({ client }) => client === reading.client);
  const isFresh = reading.source !== "statusline" || reading.askedAt !== undefined;
  const isDue = isFresh && useTime(reading) - Math.max(0, ...known.map(({ at }) => at)) > REPEAT_MS;
  if (isDue || isNews(reading, known)) keepReadings(home, [reading]);
}

export function keepReadings(home: string, readings: readonly Reading[]): void {
  READINGS.append(readingsFile(home), readings, false);
}

const learnedMeters = (home: string): Meters =>
  unlessFault(() => readSealedJson(meterFile(home), METER)) ?? {};

export function saveMeter(home: string, account: string, meter: Meter | undefined): void {
  const known = learnedMeters(home);
  if (JSON.stringify(known[account]) !== JSON.stringify(meter))
    writeSealedJson(meterFile(home), METER, { ...known, [account]: meter });
}

/** While a window of Claude's quota that covers this model is used up, a request that gets through is paid for. */
export function isOnExtraUsage(home: string, now: number, model: string): boolean {
  const [account] = groupByAccount(unlessFault(() => latestReadings(home)) ?? []);
  return latestWindows(account?.readings ?? []).some(
    (window) =>
      window.points.at(-1)!.usedPercent >= 100 && window.resetsAt > now && coversModel(window, model),
  );
}

const lastAccount = rememberLast<QuotaAccount | undefined>();

/** The meter of the user's plan, unless the user has chosen one. Only a subscription has readings. */
export function meterInUse(home: string, now: number): Meter {
  // One report asks many times, and telling the accounts apart takes every reading.
  const account = lastAccount(
    `${home} ${fileStamp(readingsFile(home))}`,
    () => groupByAccount(unlessFault(() => readReadings(home)) ?? [])[0],
  );
  if (!account || now - account.readings.at(-1)!.at > SUBSCRIBED_MS) return API_METER;
  return learnedMeters(home)[account.id] ?? SUBSCRIPTION_METER;
}
