// Writing files that are either whole or absent, and explaining why a file operation failed.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../base/errors.ts";
import { HOUR_MS } from "../base/time.ts";

const CAUSES: Readonly<Record<string, string>> = {
  EACCES: "permission denied",
  EPERM: "permission denied",
  EROFS: "the file system is read-only",
  ENOSPC: "the disk is full",
  EDQUOT: "the disk quota is used up",
  EFBIG: "the file size limit was reached",
  ENOENT: "no such file or folder",
  ENOTDIR: "part of the path is not a folder",
  EISDIR: "it is a folder",
  EEXIST: "a file is in the way",
  ELOOP: "the path has a loop of links",
  ENAMETOOLONG: "the name is too long",
  EIO: "the disk reported an error",
};

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** Runs file operations, and turns a system error into "Cannot <doing>: <cause>." */
export function attempt<T>(doing: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error)) throw error;
    throw new LaganError(`Cannot ${doing}: ${CAUSES[errorCode(error) ?? ""] ?? error.message}.`, "failed", {
      cause: error,
    });
  }
}

export function isFolder(file: string): boolean {
  return fs.existsSync(file) && fs.statSync(file).isDirectory();
}

/** Zero for a file that is not there. */
export function sizeOf(file: string): number {
  return attempt(`read ${file}`, () => fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0);
}

/** Resolves links in as much of the path as exists. */
export function realPath(file: string): string {
  const parent = path.dirname(file);
  if (fs.existsSync(file)) return fs.realpathSync(file);
  return parent === file ? file : path.join(realPath(parent), path.basename(file));
}

/** While this holds, a file has not changed. */
export function stampOf(stats: fs.Stats): string {
  return `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs} ${stats.ino}`;
}

export function fileStamp(file: string | undefined): string {
  try {
    return file === undefined ? "" : stampOf(fs.statSync(file));
  } catch {
    // Reading it will say what is wrong.
    return "";
  }
}

/** A folder's entries; none if it does not exist. */
export function listFolder(folder: string): fs.Dirent[] {
  return attempt(`read ${folder}`, () =>
    fs.existsSync(folder) ? fs.readdirSync(folder, { withFileTypes: true }) : [],
  );
}

/** Every file under a folder. Links are not followed. */
export function statsUnder(folder: string): { file: string; stats: fs.Stats }[] {
  return listFolder(folder).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) return statsUnder(file);
    const stats = fs.lstatSync(file, { throwIfNoEntry: false });
    return stats ? { file, stats } : [];
  });
}

/** Reads up to `length` bytes; fewer only at the end of the file. */
export function readAt(
  fd: number,
  position: number,
  length: number,
  bytes = Buffer.allocUnsafe(length),
): Buffer {
  let filled = 0;
  for (let got = 1; got > 0 && filled < length; filled += got) {
    got = fs.readSync(fd, bytes, filled, length - filled, position + filled);
  }
  return bytes.subarray(0, filled);
}

export function withFile<T>(file: string, work: (fd: number, sizeBytes: number) => T): T {
  return attempt(`read ${file}`, () => {
    // Opening a pipe for reading would wait for a writer.
    if (!fs.statSync(file).isFile()) throw new LaganError(`Cannot read ${file}: it is not a regular file.`);
    const fd = fs.openSync(file, "r");
    try {
      return work(fd, fs.fstatSync(fd).size);
    } finally {
      fs.closeSync(fd);
    }
  });
}

export function readWhole(file: string): Buffer {
  return attempt(`read ${file}`, () => fs.readFileSync(file));
}

/** It is no fault if the file has gone already. */
export function removeFile(file: string): void {
  attempt(`remove ${file}`, () => fs.rmSync(file, { force: true }));
}

export function makePrivateFolder(folder: string): void {
  attempt(`create ${folder}`, () => fs.mkdirSync(folder, { recursive: true, mode: 0o700 }));
}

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

/** A private file that gets its name only once it is complete and on the disk. Always call `discard`. */
export class Draft {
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
      sweepDrafts(folder);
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

/** Replaces a file in one step. */
export function replaceFile(file: string, ...parts: readonly (Buffer | string)[]): void {
  const draft = new Draft(path.dirname(file));
  try {
    for (const part of parts) draft.write(part);
    draft.replace(file);
  } finally {
    draft.discard();
  }
}

/** The same for one of lagan's own files, whose folder it makes if need be. */
export function writeWhole(file: string, ...parts: readonly (Buffer | string)[]): void {
  makePrivateFolder(path.dirname(file));
  replaceFile(file, ...parts);
}

/** Adds JSON lines to a private file in one write, and returns its size. */
export function appendLines(
  file: string,
  records: readonly object[],
  { durable }: { durable: boolean },
): number {
  return attempt(`write ${file}`, () => {
    const fd = fs.openSync(file, "a+", 0o600);
    try {
      // After a crash the last line can be torn; these must not be glued to it.
      const size = fs.fstatSync(fd).size;
      const torn = size > 0 && readAt(fd, size - 1, 1)[0] !== 0x0a;
      const bytes = Buffer.from(
        `${torn ? "\n" : ""}${records.map((record) => JSON.stringify(record)).join("\n")}\n`,
      );
      fs.writeFileSync(fd, bytes);
      if (durable) fs.fsyncSync(fd);
      return size + bytes.length;
    } finally {
      fs.closeSync(fd);
    }
  });
}

export function sameContent(a: string, b: string): boolean {
  return withFile(a, (fdA, size) =>
    withFile(b, (fdB, sizeB) => {
      if (size !== sizeB) return false;
      for (let at = 0; at < size; at += BUFFER_BYTES) {
        if (!readAt(fdA, at, BUFFER_BYTES).equals(readAt(fdB, at, BUFFER_BYTES))) return false;
      }
      return true;
    }),
  );
}
