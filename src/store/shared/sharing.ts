// Whether this machine shares its figures, where, and under what name.
import os from "node:os";
import { resolveOption, resolveOptions } from "../../core/options.ts";
import type { Config } from "../config.ts";
import { absolutePath } from "../home.ts";

export interface Sharing {
  readonly folder: string;
  readonly label: string;
  /** What the user calls themselves on all their machines, if they have said. */
  readonly owner: string | undefined;
  /** Unattended, lagan signals no process, not even a hung one of its own. */
  readonly unattended: boolean;
}

export function machineLabel(config: Config): string {
  const { value } = resolveOption("machine", { variables: process.env, config });
  return value || os.hostname().replace(/\.local$/, "");
}

/** Undefined with no shared folder. A path in the config starts from lagan's folder. */
export function resolveSharing(home: string, config: Config, unattended?: boolean): Sharing | undefined {
  const sources = { flags: { unattended }, variables: process.env, config };
  const { value: typed, source } = resolveOption("shared", sources);
  if (!typed) return undefined;
  const options = resolveOptions(["owner", "unattended"], sources);
  return {
    folder: absolutePath(typed, source === "LAGAN_SHARED" ? "." : home),
    label: machineLabel(config),
    owner: options.owner || undefined,
    unattended: options.unattended === true,
  };
}
