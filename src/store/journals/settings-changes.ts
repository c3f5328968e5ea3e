// What lagan has changed in a client's settings, so that just that can be taken back.
// It holds what was inserted and nothing else of the file, since settings can hold keys.
import { defineFormat } from "../formats/format.ts";
import { readSealedJson, writeSealedJson } from "../formats/sealed.ts";
import { settingsChangesFile } from "../home.ts";

export interface Setting {
  readonly keys: readonly string[];
  readonly value: unknown;
  /** The value is one more entry of the list at `keys`. */
  readonly inList?: true;
  /** The one value that it may take the place of. */
  readonly replaces?: unknown;
}

export interface Change extends Setting {
  readonly by: "install" | "diet";
  /** Epoch milliseconds. */
  readonly at: number;
  readonly file: string;
  /** Empty if it replaced a value. */
  readonly inserted: string;
  /** The file did not exist before. */
  readonly created: boolean;
}

const FORMAT = defineFormat<unknown>({ name: "lagan-settings-changes", version: 1 });

export const readChanges = (home: string): Change[] =>
  (readSealedJson(settingsChangesFile(home), FORMAT) ?? []) as Change[];

export function writeChanges(home: string, changes: readonly Change[]): void {
  writeSealedJson(settingsChangesFile(home), FORMAT, changes);
}
