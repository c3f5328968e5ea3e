// Unattended mode, for a harness that owns the session's life and budget.
import path from "node:path";
import { LaganError } from "../base/errors.ts";
import { CLIENTS } from "../clients/registry.ts";
import { reject } from "../core/inputs.ts";
import { resolveOption } from "../core/options.ts";
import { realPath } from "../system/files.ts";
import type { CommonFlags, Flags } from "./table/index.ts";

export const GUARANTEES = [
  "No signal is sent to any process.",
  "No session is launched or resumed.",
  "Nothing is installed or updated.",
  "lagan writes nothing under the client's folder; a fork needs --out.",
  "Nothing is cut, and no summary blocked, unless the harness passes --policy.",
  "The model sees only the pointers and the recall tool that such a policy needs.",
] as const;

export function isUnattended(flags: CommonFlags): boolean {
  return resolveOption("unattended", { flags, variables: process.env }).value === true;
}

export function refuseIfUnattended(flags: CommonFlags, message: string): void {
  if (isUnattended(flags)) throw new LaganError(`Unattended mode: ${message}`, "refused");
}

/** The checks of `--resume` that `trim` and `branch` share. */
export function checkResume(flags: Flags<"trim"> | Flags<"branch">, clientArgs: readonly string[]): void {
  if (flags.resume) refuseIfUnattended(flags, "lagan resumes no session.");
  else if (clientArgs.length > 0) reject('Arguments after "--" are for the client, and need --resume.');
}

export function refuseWriteInClientFolder(flags: CommonFlags, target: string): void {
  const inside = (folder: string): boolean =>
    (realPath(target) + path.sep).startsWith(realPath(folder) + path.sep);
  if (isUnattended(flags) && CLIENTS.flatMap(({ files }) => files.ownFolders?.() ?? []).some(inside))
    refuseIfUnattended(flags, `lagan writes nothing under the client's folder, where ${target} is.`);
}
