// The only code that touches the shared folder, which the user syncs or mounts on several machines. An exchange copies
// this machine's "share" (its figures) to that folder, and the other machines' shares to lagan's own folder, where
// reports read them. Any call on a dead mount can hang for good, so this runs in a process of its own.
//
// A share is one "head" file and a few "part" files, all named after the machine's id, as in `ID-head.lagan` and
// `ID-2026-11.lagan`. The head lists the digest of each part, and has a sequence number that rises with each update.
// A sync tool delivers files late, half-written and in any order, and may add "conflict copies" under longer names. So:
//
// - `sendShare` writes the parts first and the head last, each under a temporary name, and only if it has changed.
// - `fetchShare` takes a machine's newest head only once all its parts have arrived. Until then the local copy of its
//   last whole share stands.
//
// Other people can write in the folder. So no name in it chooses a path to write, and no link is followed. The folder
// itself is never created, since a missing one may just not be mounted.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { LaganError, recovering, unlessFault } from "../../base/errors.ts";
import { groupBy } from "../../base/lists.ts";
import { HOUR_MS } from "../../base/time.ts";
import { attempt, readAt, removeFile, formatStamp } from "../../system/files.ts";
import { defineFormat } from "../formats/format.ts";
import { readSealedJson, writeSealedJson } from "../formats/sealed.ts";
import { sentFile } from "../home.ts";
import {
  copiedMachines,
  dropMachine,
  dropOtherParts,
  hasPart,
  keepHead,
  keepPart,
  readHead,
  readPart,
} from "./copies.ts";
import { MAX_FILE_BYTES, parseShare, type HeadFile, type ShareFile } from "./share.ts";

const SENT = defineFormat<Sent>({ name: "lagan-sent", version: 1, upgrades: "discard" });
const MAX_MACHINES = 200;
/** No more versions of one file than this are read, counting its conflict copies. */
const MAX_COPIES = 20;

export interface Errand {
  /** lagan's own folder, the shared one, and this machine's id. */
  readonly home: string;
  readonly folder: string;
  readonly id: string;
  /** Called at each step, to show the parent process that the folder still answers. */
  readonly beat: () => void;
}

export interface Exchanged {
  /** This machine's share, as it now is, is in the folder. */
  isSent: boolean;
  /** Another machine writes under this one's id, so nothing was sent. */
  hasTwin: boolean;
  readonly warnings: string[];
  /** Why some machine's figures are missing, or older than those in the folder. */
  readonly unreadable: string[];
}

/** What was last sent. A file whose digest and stamp (size, times and inode) are as noted need not be read again. */
interface Sent {
  readonly folder: string;
  readonly files: Record<string, string>;
}

const sharedFileName = (id: string, part: string): string => `${id}-${part}.lagan`;

/** One of lagan's files in the folder: the machine that it is of, and "head" or the name of a part. */
interface SharedFile {
  readonly name: string;
  readonly id: string;
  readonly part: string;
}

/** Empty for a file that is not lagan's. A sync tool adds to a name, before or after, for a copy or a placeholder. */
function parseFileName(name: string): SharedFile[] {
  const [, id, part] = /([0-9a-f]{16})-(head|figures|older|\d{4}-\d\d).*\.lagan/.exec(name) ?? [];
  return id && part ? [{ name, id, part }] : [];
}

/** The names under which one part is there. The shortest is the proper name, and the others are conflict copies. */
const listVersions = (files: readonly SharedFile[], part: string): string[] =>
  files
    .flatMap((file) => (file.part === part ? file.name : []))
    .toSorted((a, b) => a.length - b.length)
    .slice(0, MAX_COPIES);

function readShareFile({ folder, beat }: Errand, name: string): ShareFile {
  beat();
  const file = path.join(folder, name);
  const bytes = attempt(`read ${file}`, () => {
    const irregular = new LaganError(`Cannot read ${file}: it is not a regular file.`);
    if (!fs.lstatSync(file).isFile()) throw irregular;
    // It could have become a link or a pipe since.
    const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
    const fd = fs.openSync(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    try {
      const stats = fs.fstatSync(fd);
      if (!stats.isFile()) throw irregular;
      if (stats.size > MAX_FILE_BYTES) throw new LaganError(`Cannot read ${file}: it is too large.`);
      return readAt(fd, 0, stats.size);
    } finally {
      fs.closeSync(fd);
    }
  });
  beat();
  return parseShare(bytes, file);
}

function writeShareFile({ folder, id }: Errand, name: string, bytes: Buffer): void {
  const draft = path.join(folder, `.${id}-${randomBytes(8).toString("hex")}.tmp`);
  attempt(`write ${path.join(folder, name)}`, () => {
    try {
      // Unlike lagan's own files, these take the user's umask: a teammate must be able to read them.
      fs.writeFileSync(draft, bytes, { flag: "wx", flush: true });
      fs.renameSync(draft, path.join(folder, name));
    } finally {
      fs.rmSync(draft, { force: true });
    }
  });
}

/** One machine's heads, newest first. What is wrong with the proper one joins `faults`, and with a copy, `doubts`. */
function readHeads(errand: Errand, files: SharedFile[], faults?: string[], doubts?: string[]): HeadFile[] {
  const heads = listVersions(files, "head").flatMap((name, i) => {
    const read = (): HeadFile => {
      const share = readShareFile(errand, name);
      if (share.head?.id === files[0]!.id) return { ...share, head: share.head };
      throw new LaganError(`${path.join(errand.folder, name)} is not what its name says.`);
    };
    return unlessFault(read, i === 0 ? faults : doubts) ?? [];
  });
  return heads.toSorted((a, b) => b.head.sequence - a.head.sequence);
}

/** Updates the local copy of the machine `id` from its `files`. Returns why that copy is missing or behind, if it is. */
function fetchShare(errand: Errand, id: string, files: SharedFile[], warnings: string[]): string | undefined {
  const { home, folder } = errand;
  const faults: string[] = [];
  const explain = (part: string, cause?: string): string =>
    faults[0] ?? cause ?? `${path.join(folder, sharedFileName(id, part))} has not been synced yet.`;
  const [newest] = readHeads(errand, files, faults, warnings);
  if (!newest) return explain("head");
  const kept = readHead(home, id);
  const { sequence, parts } = newest.head;
  if (newest.digest === kept?.digest || sequence < (kept?.head.sequence ?? 0)) return faults[0];

  for (const part of parts.filter((each) => !hasPart(home, id, each))) {
    const causes: string[] = [];
    for (const name of listVersions(files, part.name)) {
      const found = unlessFault(() => readShareFile(errand, name), causes);
      if (found?.digest !== part.digest || found.bytes.length !== part.sizeBytes) continue;
      keepPart(home, id, found);
      break;
    }
    if (hasPart(home, id, part)) continue;
    // The parts that have arrived stay for the next try, beside those of the last whole share.
    dropOtherParts(home, id, [...parts, ...(readHead(home, id)?.head.parts ?? [])]);
    return explain(part.name, causes[0]);
  }
  keepHead(home, newest);
  return faults[0];
}

/** `names` are all that the folder holds, and `files` are those of this machine. */
function sendShare(
  errand: Errand,
  names: readonly string[],
  files: SharedFile[],
  before: Sent | undefined,
): Pick<Exchanged, "isSent" | "hasTwin"> {
  const { home, folder, id, beat } = errand;
  // The folder is read first: another run here may be sending a newer share, which must not look like a twin's.
  const found = readHeads(errand, files);
  const own = readHead(home, id);
  if (!own) return { isSent: false, hasTwin: false };
  if (found.some(({ head, digest }) => head.sequence >= own.head.sequence && digest !== own.digest))
    return { isSent: false, hasTwin: true };

  const stat = (name: string): fs.Stats | undefined =>
    fs.lstatSync(path.join(folder, name), { throwIfNoEntry: false });
  const sent: Sent["files"] = {};
  const put = (name: string, digest: string, load: () => Buffer): void => {
    beat();
    const stamp = (stats = stat(name)): string => `${digest} ${stats && formatStamp(stats)}`;
    const isThere =
      before?.files[name] === stamp() || unlessFault(() => readShareFile(errand, name))?.digest === digest;
    if (!isThere) writeShareFile(errand, name, load());
    sent[name] = stamp();
  };
  for (const part of own.head.parts)
    put(sharedFileName(id, part.name), part.digest, () => readPart(home, id, part).bytes);
  put(sharedFileName(id, "head"), own.digest, () => own.bytes);
  if (JSON.stringify(sent) !== JSON.stringify(before?.files))
    writeSealedJson(sentFile(home), SENT, { folder, files: sent });

  // Old parts, conflict copies and abandoned drafts can hold a session that has been deleted.
  const stale = files.map(({ name }) => name).filter((name) => !Object.hasOwn(sent, name));
  const drafts = names.filter(
    (name) => name.startsWith(`.${id}-`) && Date.now() - (stat(name)?.mtimeMs ?? Infinity) > HOUR_MS,
  );
  for (const name of [...stale, ...drafts]) removeFile(path.join(folder, name));
  return { isSent: true, hasTwin: false };
}

/** Sends this machine's share and fetches the others'. What goes wrong is returned, and one machine does not stop the rest. */
export function exchangeShares(errand: Errand): Exchanged {
  const { home, folder, id } = errand;
  const outcome: Exchanged = { isSent: false, hasTwin: false, warnings: [], unreadable: [] };
  const { warnings, unreadable } = outcome;
  unlessFault(() => {
    const names = attempt(`read the shared folder ${folder}`, () => fs.readdirSync(folder));
    const sent = unlessFault(() => readSealedJson(sentFile(home), SENT));
    const before = sent?.folder === folder ? sent : undefined;
    if (before && names.length === 0)
      throw new LaganError(
        `The shared folder ${folder} is empty, as when it is not mounted. If you emptied it, put any file in it.`,
      );
    const machines = groupBy(names.flatMap(parseFileName), (file) => file.id);
    const send = (): unknown =>
      Object.assign(outcome, sendShare(errand, names, machines.get(id) ?? [], before));
    recovering(
      () => attempt(`write in ${folder}`, send),
      ({ message }) => warnings.push(`${message} The other machines lack this one's latest figures.`),
    );
    machines.delete(id);

    const known = new Set(copiedMachines(home));
    for (const gone of [...known].filter((each) => each !== id && !machines.has(each))) {
      const label = readHead(home, gone)?.head.label;
      if (label) warnings.push(`The files of "${label}" have left ${folder}, so it no longer counts.`);
      dropMachine(home, gone);
    }
    // Known machines come first, so that a flood of new ones cannot push them past the limit.
    const others = [...machines].toSorted(([a], [b]) => Number(known.has(b)) - Number(known.has(a)));
    if (others.length > MAX_MACHINES) unreadable.push(`${folder} has more than ${MAX_MACHINES} machines.`);
    for (const [other, files] of others.slice(0, MAX_MACHINES)) {
      const fault = unlessFault(() => fetchShare(errand, other, files, warnings), unreadable);
      if (fault !== undefined) unreadable.push(fault);
    }
  }, unreadable);
  return outcome;
}
