// The only code that touches the shared folder: it copies this machine's share there, and the others' shares here.
// Any call on a dead mount can hang for good, so this runs in a process of its own (see `exchange-process.ts`).
//
// No name in the folder chooses a path to write, no link is followed, and the folder itself is never created.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { LaganError, recovering, unlessFault } from "../../base/errors.ts";
import { HOUR_MS } from "../../base/time.ts";
import { attempt, readAt, removeFile, stampOf } from "../../system/files.ts";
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
import {
  fileNameOf,
  MAX_FILE_BYTES,
  parseFileName,
  parseShare,
  type HeadFile,
  type ShareFile,
} from "./share.ts";

const SENT = defineFormat<unknown>({ name: "lagan-sent", version: 1, upgrades: "discard" });
const MAX_MACHINES = 200;
/** Of one file, counting its conflict copies. */
const MAX_COPIES = 20;

export interface Errand {
  readonly home: string;
  readonly folder: string;
  /** This machine's. */
  readonly id: string;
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

/** Each file that was sent, by its name: its digest, and its stamp in the folder. */
interface Sent {
  readonly folder: string;
  readonly files: Record<string, string>;
}

/** By part, the names of a machine's files. The proper name comes first. */
type Listing = Map<string, string[]>;

function listingsOf(names: readonly string[]): Map<string, Listing> {
  const machines = new Map<string, Listing>();
  for (const name of names.toSorted((a, b) => a.length - b.length)) {
    const parsed = parseFileName(name);
    if (!parsed) continue;
    const listing = machines.get(parsed.id) ?? new Map<string, string[]>();
    machines.set(parsed.id, listing);
    if (!listing.get(parsed.part)?.push(name)) listing.set(parsed.part, [name]);
  }
  return machines;
}

export class Exchange {
  readonly #errand: Errand;
  readonly #beat: () => void;
  readonly #outcome: Exchanged = { isSent: false, hasTwin: false, warnings: [], unreadable: [] };

  /** `beat` is called at each step, to show that the folder still answers. */
  constructor(errand: Errand, beat: () => void) {
    this.#errand = errand;
    this.#beat = beat;
  }

  #read(name: string): ShareFile {
    this.#beat();
    const file = path.join(this.#errand.folder, name);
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
    this.#beat();
    return parseShare(bytes, file);
  }

  /** The newest first. What is wrong with the head itself joins `faults`, and with a conflict copy, `doubts`. */
  #heads(id: string, listing: Listing, faults?: string[], doubts?: string[]): HeadFile[] {
    const names = listing.get("head")?.slice(0, MAX_COPIES) ?? [];
    const heads = names.flatMap((name, i) => {
      const read = (): HeadFile => {
        const share = this.#read(name);
        if (share.head?.id === id) return { ...share, head: share.head };
        throw new LaganError(`${path.join(this.#errand.folder, name)} is not what its name says.`);
      };
      return unlessFault(read, i === 0 ? faults : doubts) ?? [];
    });
    return heads.toSorted((a, b) => b.head.sequence - a.head.sequence);
  }

  #missing(id: string, part?: string): string {
    return `${path.join(this.#errand.folder, fileNameOf(id, part))} has not been synced yet.`;
  }

  /** Keeps the share if all of it is there. Otherwise says what is lacking. */
  #take(share: HeadFile, listing: Listing): string | undefined {
    const { home } = this.#errand;
    const { id, parts } = share.head;
    for (const part of parts.filter((each) => !hasPart(home, id, each))) {
      const faults: string[] = [];
      const isFound = listing
        .get(part.name)
        ?.slice(0, MAX_COPIES)
        .some((name) => {
          const found = unlessFault(() => this.#read(name), faults);
          if (found?.digest !== part.digest || found.bytes.length !== part.sizeBytes) return false;
          keepPart(home, id, found);
          return true;
        });
      if (isFound) continue;
      dropOtherParts(home, id, [...parts, ...(readHead(home, id)?.head.parts ?? [])]);
      return faults[0] ?? this.#missing(id, part.name);
    }
    keepHead(home, share);
    return undefined;
  }

  #fetch(id: string, listing: Listing): void {
    const { unreadable, warnings } = this.#outcome;
    const faults: string[] = [];
    const [newest] = this.#heads(id, listing, faults, warnings);
    const kept = readHead(this.#errand.home, id);
    const isNews =
      newest && newest.digest !== kept?.digest && newest.head.sequence >= (kept?.head.sequence ?? 0);
    const lack = isNews ? this.#take(newest, listing) : undefined;
    const fault = faults[0] ?? lack ?? (newest ? undefined : this.#missing(id));
    if (fault !== undefined) unreadable.push(fault);
  }

  #write(name: string, bytes: Buffer): void {
    const { folder, id } = this.#errand;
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

  /** The parts go first, so that a head never names what is not there. */
  #send(names: readonly string[], listing: Listing, before: Sent | undefined): void {
    const { home, folder, id } = this.#errand;
    // Read in this order, since another run here may be sending a newer share.
    const found = this.#heads(id, listing);
    const own = readHead(home, id);
    if (!own) return;
    this.#outcome.hasTwin = found.some(
      ({ head, digest }) => head.sequence >= own.head.sequence && digest !== own.digest,
    );
    if (this.#outcome.hasTwin) return;
    const files: Sent["files"] = {};
    const put = (name: string, digest: string, load: () => Buffer): void => {
      this.#beat();
      const stamp = (): string => {
        const stats = fs.lstatSync(path.join(folder, name), { throwIfNoEntry: false });
        return `${digest} ${stats && stampOf(stats)}`;
      };
      if (before?.files[name] !== stamp() && unlessFault(() => this.#read(name))?.digest !== digest)
        this.#write(name, load());
      files[name] = stamp();
    };
    for (const part of own.head.parts)
      put(fileNameOf(id, part.name), part.digest, () => readPart(home, id, part).bytes);
    put(fileNameOf(id), own.digest, () => own.bytes);
    if (JSON.stringify(files) !== JSON.stringify(before?.files))
      writeSealedJson(sentFile(home), SENT, { folder, files });
    // Old parts, conflict copies and drafts can hold a session that has been deleted.
    const stale = [...listing.values()].flat().filter((name) => !Object.hasOwn(files, name));
    const drafts = names.filter((name) => {
      const stats =
        name.startsWith(`.${id}-`) && fs.lstatSync(path.join(folder, name), { throwIfNoEntry: false });
      return stats && Date.now() - stats.mtimeMs > HOUR_MS;
    });
    for (const name of [...stale, ...drafts]) removeFile(path.join(folder, name));
    this.#outcome.isSent = true;
  }

  #exchange(): void {
    const { home, folder, id } = this.#errand;
    const { warnings, unreadable } = this.#outcome;
    const names = attempt(`read the shared folder ${folder}`, () => fs.readdirSync(folder));
    const sent = unlessFault(() => readSealedJson(sentFile(home), SENT)) as Sent | undefined;
    const before = sent?.folder === folder ? sent : undefined;
    if (before && names.length === 0)
      throw new LaganError(
        `The shared folder ${folder} is empty, as when it is not mounted. If you emptied it, put any file in it.`,
      );
    const listings = listingsOf(names);
    const own = listings.get(id) ?? new Map<string, string[]>();
    listings.delete(id);
    recovering(
      () => attempt(`write in ${folder}`, () => this.#send(names, own, before)),
      ({ message }) => warnings.push(`${message} The other machines lack this one's latest figures.`),
    );
    const known = new Set(copiedMachines(home));
    for (const gone of [...known].filter((each) => each !== id && !listings.has(each))) {
      const label = readHead(home, gone)?.head.label;
      if (label) warnings.push(`The files of "${label}" have left ${folder}, so it no longer counts.`);
      dropMachine(home, gone);
    }
    const others = [...listings].toSorted(([a], [b]) => Number(known.has(b)) - Number(known.has(a)));
    if (others.length > MAX_MACHINES) unreadable.push(`${folder} has more than ${MAX_MACHINES} machines.`);
    for (const [other, listing] of others.slice(0, MAX_MACHINES))
      unlessFault(() => this.#fetch(other, listing), unreadable);
  }

  run(): Exchanged {
    unlessFault(() => this.#exchange(), this.#outcome.unreadable);
    return this.#outcome;
  }
}
