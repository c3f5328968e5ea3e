// What lagan has changed in a client's settings, so that just that can be taken back.
// It holds what was inserted and nothing else of the file, since settings can hold keys.
import fs from "node:fs";
import { LaganError } from "../../base/errors.ts";
import { MINUTE_MS } from "../../base/time.ts";
import { IN_HOME, Lock, type LockKind } from "../../system/locks.ts";
import { defineFormat } from "../formats/format.ts";
import { readSealedJson, writeSealedJson } from "../formats/sealed.ts";
import { settingsChangesFile } from "../home.ts";

export interface ClientSetting {
  readonly keys: readonly string[];
  readonly value: unknown;
  /** The value is one more entry of the list at `keys`. */
  readonly inList?: true;
  /** The one value that it may take the place of. */
  readonly replaces?: unknown;
}

export interface SettingChange extends ClientSetting {
  readonly by: "install" | "diet";
  /** Epoch milliseconds. */
  readonly at: number;
  readonly file: string;
  /** Empty if it replaced a value. */
  readonly inserted: string;
  /** The file did not exist before. */
  readonly created: boolean;
  /** The file held nothing but spaces before. */
  readonly wasBlank?: true;
  /** How many of `keys` lead to objects and lists of the user's. lagan made the deeper ones. */
  readonly foundDepth: number;
  /** `replaces`, as the file spelled it. */
  readonly replacedText?: string;
}

/** Version 1 has no `foundDepth`, but the inserted text opens with the first key that was missing. */
function addFoundDepth(change: SettingChange): SettingChange {
  const { keys, inserted } = change;
  const firstMissing = keys.findIndex((key) => inserted.trimStart().startsWith(`${JSON.stringify(key)}:`));
  return { ...change, foundDepth: firstMissing < 0 ? keys.length : firstMissing };
}

const FORMAT = defineFormat<SettingChange[]>({
  name: "lagan-settings-changes",
  version: 2,
  upgrades: { 1: (changes) => changes.map(addFoundDepth) },
});

/** For reports, which can do without a damaged record. */
export const readChanges = (home: string): SettingChange[] =>
  readSealedJson(settingsChangesFile(home), FORMAT) ?? [];

/** For whatever changes settings, which must not take a damaged record for an empty one. */
export function readIntactChanges(home: string): SettingChange[] {
  const file = settingsChangesFile(home);
  const changes = fs.existsSync(file) ? readSealedJson(file, FORMAT) : [];
  if (changes) return changes;
  throw new LaganError(
    `${file} is damaged, so lagan cannot tell its own settings from yours. In Claude Code's settings.json, look through skillOverrides, enabledPlugins, deniedMcpServers, permissions.deny and statusLine, and take out what you do not want. Then delete the damaged file.`,
  );
}

const LOCK: LockKind = { ...IN_HOME, lastsMs: 10 * MINUTE_MS, removes: "rivals" };
let isLocked = false;

/** Lets one lagan at a time read, change and write the settings and their record. A nested call shares the lock. */
export function withSettingsLock<T>(home: string, work: () => T): T {
  if (isLocked) return work();
  isLocked = true;
  try {
    return new Lock(home, LOCK, "settings").hold(MINUTE_MS, "changing the settings", work);
  } finally {
    isLocked = false;
  }
}

export function writeChanges(home: string, changes: readonly SettingChange[]): void {
  writeSealedJson(settingsChangesFile(home), FORMAT, [...changes]);
}
