// Says which packs can hold an id, so that a recall need not open them all. After its header, the file `locator` has a
// line for each pack: its name, and then its ids, each after a space. It is only a cache. A pack's name stands for its
// content, so a line never goes out of date, and a pack that has no line is simply read.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { writeWhole } from "../../system/drafts.ts";
import { listFolder, readWhole } from "../../system/files.ts";
import { locatorFile, packsFolder } from "../home.ts";
import { idOfDigest, readIndex } from "./pack-index.ts";

const HEADER = "lagan-locator 1\n";
/** Fewer packs than this are quicker to read than the file is to write. */
const MOST_UNNOTED = 32;
const NEWLINE = 0x0a;
const SPACE = 0x20;

export class Locator {
  readonly #folder: string;
  readonly #lines: Buffer;
  /** Packs whose index cannot be read can hold anything. */
  readonly #doubtful: string[] = [];

  constructor(home: string) {
    this.#folder = packsFolder(home);
    const unnoted = new Set(
      listFolder(this.#folder).flatMap(({ name }) => (name.endsWith(".pack") ? name : [])),
    );
    const bytes = unlessFault(() => readWhole(locatorFile(home))) ?? Buffer.alloc(0);
    const lines: Buffer[] = [];
    let isStale = false;
    let at = bytes.toString("latin1", 0, HEADER.length) === HEADER ? HEADER.length : bytes.length;
    for (let end = bytes.indexOf(NEWLINE, at); end >= 0; end = bytes.indexOf(NEWLINE, at)) {
      const name = bytes.toString("latin1", at, bytes.indexOf(SPACE, at));
      if (unnoted.delete(name)) lines.push(bytes.subarray(at, end + 1));
      else isStale = true;
      at = end + 1;
    }
    for (const name of unnoted) {
      const pieces = unlessFault(() => readIndex(path.join(this.#folder, name)));
      if (pieces)
        lines.push(Buffer.from(`${name} ${pieces.map(({ digest }) => idOfDigest(digest)).join(" ")}\n`));
      else this.#doubtful.push(name);
    }
    this.#lines = isStale || unnoted.size > 0 ? Buffer.concat([Buffer.from(HEADER), ...lines]) : bytes;
    if (isStale || unnoted.size - this.#doubtful.length > MOST_UNNOTED)
      unlessFault(() => writeWhole(locatorFile(home), this.#lines));
  }

  findPacks(id: string): string[] {
    const lines = this.#lines;
    const wanted = ` ${idOfDigest(id)}`;
    const names = [...this.#doubtful];
    for (let at = lines.indexOf(wanted); at >= 0; at = lines.indexOf(wanted, lines.indexOf(NEWLINE, at))) {
      const start = lines.lastIndexOf(NEWLINE, at) + 1;
      names.push(lines.toString("latin1", start, lines.indexOf(SPACE, start)));
    }
    return names.map((name) => path.join(this.#folder, name));
  }
}
