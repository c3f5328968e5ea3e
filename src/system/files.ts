// Everyday file operations, whose failures become messages that name the file and the cause.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../base/errors.ts";
import { inert } from "../base/text.ts";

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
export function fileSize(file: string): number {
  return attempt(`read ${file}`, () => fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0);
}

/** Zero for a file that is not there. */
export const modifiedMs = (file: string): number =>
  fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Resolves links in as much of the path as exists. */
export function realPath(file: string): string {
  const parent = path.dirname(file);
  if (fs.existsSync(file)) return fs.realpathSync(file);
  return parent === file ? file : path.join(realPath(parent), path.basename(file));
}

/** A text that stays the same for as long as a file does. A session's title counts too, where a client keeps that apart. */
export function formatStamp(
  stats: Pick<fs.Stats, "size" | "mtimeMs" | "ctimeMs" | "ino"> & { named?: { title: string } | undefined },
): string {
  const title = stats.named?.title ? ` ${stats.named.title}` : "";
  return `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs} ${stats.ino}${title}`;
}

export function fileStamp(file: string | undefined): string {
  try {
    return file === undefined ? "" : formatStamp(fs.statSync(file));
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

/** The paths of a folder's entries whose names end in `ending`. */
export const listFiles = (folder: string, ending = ""): string[] =>
  listFolder(folder).flatMap(({ name }) => (name.endsWith(ending) ? path.join(folder, name) : []));

/** Every file under a folder. Links are not followed. */
export function statFilesUnder(folder: string): { file: string; stats: fs.Stats }[] {
  return listFolder(folder).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) return statFilesUnder(file);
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

const COMPARED_BYTES = 1 << 20;

export function sameContent(a: string, b: string): boolean {
  return withFile(a, (fdA, size) =>
    withFile(b, (fdB, sizeB) => {
      if (size !== sizeB) return false;
      for (let at = 0; at < size; at += COMPARED_BYTES) {
        if (!readAt(fdA, at, COMPARED_BYTES).equals(readAt(fdB, at, COMPARED_BYTES))) return false;
      }
      return true;
    }),
  );
}

/** A folder that a session's file names, if it is one on this machine. A network path must not make Windows connect to it. */
export function localFolder(cwd: string | undefined): string | undefined {
  const plain = cwd !== undefined && inert(cwd) === cwd && path.isAbsolute(cwd) && !/^[/\\]{2}/.test(cwd);
  return plain && isFolder(cwd) ? cwd : undefined;
}
