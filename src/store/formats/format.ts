// How a stored format is declared, and how data of an older version is brought up to date.
// "Upgrading a format" in docs/storage.md says what to do when one changes.
import { LaganError, type FaultKind } from "../../base/errors.ts";
import { isObject, type JsonObject } from "../../base/json.ts";

/** `Stored` is what the upgrade steps take and return: parsed JSON, unless the format's module says otherwise. */
export interface StoredFormat<Stored = JsonObject> {
  readonly name: string;
  /** The version that is written. It starts at 1. */
  readonly version: number;
  /** For each older version, the step to the next one. A cache can "discard" older versions instead. */
  readonly upgrades?: Readonly<Record<number, (older: Stored) => Stored>> | "discard";
}

/** Throws if a step is missing, so that a version cannot be raised without one. */
export function defineFormat<Stored = JsonObject>(format: StoredFormat<Stored>): StoredFormat<Stored> {
  for (let from = 1; from < format.version && format.upgrades !== "discard"; from++)
    if (!format.upgrades?.[from]) throw new Error(`${format.name} has no upgrade from version ${from}.`);
  return format;
}

type Versioned = Pick<StoredFormat, "version">;

export const isNewer = (format: Versioned, version: unknown): boolean => Number(version) > format.version;

export function refuseNewer(format: Versioned, version: unknown, file: string, fault?: FaultKind): void {
  if (isNewer(format, version))
    throw new LaganError(`${file} was written by a newer lagan; upgrade to read it.`, fault);
}

/**
 * Runs the steps that bring `stored` from `version` to the format's own. Returns undefined if the format discards that
 * version, or if `version` is not one at all. Throws for a newer version, naming `file`.
 */
export function upgrade<Stored>(
  format: StoredFormat<Stored>,
  version: unknown,
  stored: Stored,
  file: string,
  fault?: FaultKind,
): Stored | undefined {
  if (version === format.version) return stored;
  refuseNewer(format, version, file, fault);
  if (typeof version !== "number" || format.upgrades === "discard") return undefined;
  const step = format.upgrades?.[version];
  return step && upgrade(format, version + 1, step(stored), file);
}

/**
 * The same for a JSON object with a `version` field, which counts as 1 if it is left out.
 * Anything that cannot be upgraded is returned as it is, for the caller's schema to refuse.
 */
export function upgradeDocument(format: StoredFormat, value: unknown, file: string): unknown {
  if (!isObject(value)) return value;
  const upgraded = upgrade(format, value.version ?? 1, value, file);
  return upgraded && upgraded !== value ? { ...upgraded, version: format.version } : value;
}
