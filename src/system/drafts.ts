// Writes a file so that it is either whole or absent: under a temporary name first, then renamed.
//
// A fork has to be streamed, flushed, and named without overwriting, which no atomic-write library offers together.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { rememberLast } from "../base/remember.ts";
import { HOUR_MS, MINUTE_MS } from "../base/time.ts";
import { attempt, errorCode, listFolder, makePrivateFolder } from "./files.ts";

function syncFolder(folder: string): void {
  // Windows cannot open a folder, and makes a rename durable without it.
  if (process.platform === "win32") return;
  const fd = fs.openSync(folder, "r");
  try {
    fs.fsyncSync(fd);
  } catch (error) {
    if (errorCode(error) !== "EINVAL" && errorCode(error) !== "ENOTSUP") throw error;
  } finally {
    fs.closeSync(fd);
  }
}

export const isDraft = (name: string): boolean => /^\.lagan-[0-9a-f]{16}\.tmp$/.test(name);
const ABANDONED_AFTER_MS = HOUR_MS;
const BUFFER_BYTES = 1 << 20;

/** A killed run cannot remove its draft, so the next writer in that folder does. */
function sweepDrafts(folder: string): void {
  for (const { name } of listFolder(folder)) {
    if (!isDraft(name)) continue;
    const file = path.join(folder, name);
    const touchedAt = fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (Date.now() - touchedAt > ABANDONED_AFTER_MS) fs.rmSync(file, { force: true });
  }
}

/** Many files written into one folder, as when the program is copied, share one sweep. */
const lastSweep = rememberLast<void>();

/** A private file that gets its name only once it is complete and on the disk. Always call `discard`. */
export class DraftFile {
  readonly path: string;
  sizeBytes = 0;
  readonly #doing: string;
  readonly #buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  #buffered = 0;
  #fd: number | undefined;

  constructor(folder: string) {
    this.path = path.join(folder, `.lagan-${randomBytes(8).toString("hex")}.tmp`);
    this.#doing = `write in ${folder}`;
    this.#fd = attempt(this.#doing, () => {
      lastSweep(`${Math.floor(Date.now() / MINUTE_MS)} ${folder}`, () => sweepDrafts(folder));
      return fs.openSync(this.path, "wx", 0o600);
    });
  }

  write(data: Buffer | string, encoding: "utf8" | "latin1" = "utf8"): void {
    const length = typeof data === "string" ? Buffer.byteLength(data, encoding) : data.length;
    if (this.#buffered + length > BUFFER_BYTES) this.#flush();
    if (length > BUFFER_BYTES) this.#writeOut(typeof data === "string" ? Buffer.from(data, encoding) : data);
    else if (typeof data === "string") this.#buffered += this.#buffer.write(data, this.#buffered, encoding);
    else this.#buffered += data.copy(this.#buffer, this.#buffered);
    this.sizeBytes += length;
  }

  #writeOut(data: Buffer): void {
    attempt(this.#doing, () => fs.writeFileSync(this.#fd!, data));
  }

  #flush(): void {
    this.#writeOut(this.#buffer.subarray(0, this.#buffered));
    this.#buffered = 0;
  }

  /** Puts all that was written on the disk. */
  finish(): void {
    if (this.#fd === undefined) return;
    this.#flush();
    attempt(this.#doing, () => fs.fsyncSync(this.#fd!));
    this.#close();
  }

  #close(): void {
    const fd = this.#fd;
    this.#fd = undefined;
    if (fd !== undefined) attempt(this.#doing, () => fs.closeSync(fd));
  }

  /** Names the file, replacing any file of that name. */
  replace(file: string): void {
    this.finish();
    attempt(this.#doing, () => {
      fs.renameSync(this.path, file);
      syncFolder(path.dirname(file));
    });
  }

  /** Names the file; false if that name is taken. */
  publish(file: string): boolean {
    this.finish();
    try {
      // Unlike a rename, a link never overwrites.
      fs.linkSync(this.path, file);
    } catch {
      if (fs.lstatSync(file, { throwIfNoEntry: false })) return false;
      // Some file systems have no links; any other cause shows again here.
      this.replace(file);
    }
    attempt(this.#doing, () => syncFolder(path.dirname(file)));
    return true;
  }

  discard(): void {
    try {
      this.#close();
    } finally {
      fs.rmSync(this.path, { force: true });
    }
  }
}

function withDraft<T>(file: string, parts: readonly (Buffer | string)[], name: (draft: DraftFile) => T): T {
  const draft = new DraftFile(path.dirname(file));
  try {
    for (const part of parts) draft.write(part);
    return name(draft);
  } finally {
    draft.discard();
  }
}

/** Replaces a file in one step. */
export function replaceFile(file: string, ...parts: readonly (Buffer | string)[]): void {
  withDraft(file, parts, (draft) => draft.replace(file));
}

/** The same for one of lagan's own files, whose folder it makes if need be. */
export function writeWhole(file: string, ...parts: readonly (Buffer | string)[]): void {
  makePrivateFolder(path.dirname(file));
  replaceFile(file, ...parts);
}

/** Like `writeWhole`, but returns false if the file is there already. */
export function writeNew(file: string, ...parts: readonly (Buffer | string)[]): boolean {
  makePrivateFolder(path.dirname(file));
  return withDraft(file, parts, (draft) => draft.publish(file));
}
