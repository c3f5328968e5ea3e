// Takes the readings that clients' files record into the store.
import { unlessFault } from "../../base/errors.ts";
import type { ScannedFile } from "../../clients/client.ts";
import type { Reading } from "../../core/billing/readings.ts";
import { Extracts } from "../../sessions/billing/extracts.ts";
import { readQuotaReadings } from "../../sessions/open.ts";
import { keepReadings, readReadings } from "../../store/journals/readings.ts";

const readingKey = ({ at, windows }: Reading): string => [at, ...windows.map(({ name }) => name)].join();

/** Adds what these files record to the store, and returns every reading. */
export function collectReadings(
  files: readonly ScannedFile[],
  home: string,
  warnings: string[] = [],
): Reading[] {
  const readings = readReadings(home);
  const known = new Set(readings.map(readingKey));
  const recorded = new Extracts(home, { kind: "readings", read: readQuotaReadings });
  const found = files
    .flatMap(({ origin }) => unlessFault(() => recorded.of(origin.path)) ?? [])
    .filter((reading) => !known.has(readingKey(reading)));
  recorded.save();
  unlessFault(() => keepReadings(home, found), warnings);
  return [...readings, ...found];
}
