// Says which packs can hold an id, so that a recall need not open them all. Its file is only a cache: a pack's
// name stands for its content, so what is noted of one never goes out of date, and any other pack is read.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import { writeWhole } from "../../system/drafts.ts";
import { listFolder, readWhole } from "../../system/files.ts";
import { locatorFile, packsFolder } from "../home.ts";
import { readIndex } from "./pack-index.ts";

const HEADER = "lagan-locator 1\n";
/** Fewer packs than this are quicker to read than the file is to write. */
const MOST_UNNOTED = 32;

export class Locator {
  readonly #folder: string;
  /** A line for each pack: its name, and then its ids, each after a space. */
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
    for (let end = bytes.indexOf(0x0a, at); end >= 0; at = end + 1, end = bytes.indexOf(0x0a, at)) {
      if (unnoted.delete(bytes.toString("latin1", at, bytes.indexOf(0x20, at))))
        lines.push(bytes.subarray(at, end + 1));
      else isStale = true;
    }
    for (const name of unnoted) {
      const pieces = unlessFault(() => readIndex(path.join(this.#folder, name)));
      if (pieces)
        lines.push(
          Buffer.from(`${name} ${pieces.map(({ digest }) => digest.slice(0, ID_CHARS)).join(" ")}\n`),
        );
      else this.#doubtful.push(name);
    }
    this.#lines = isStale || unnoted.size > 0 ? Buffer.concat([Buffer.from(HEADER), ...lines]) : bytes;
    if (isStale || unnoted.size - this.#doubtful.length > MOST_UNNOTED)
      unlessFault(() => writeWhole(locatorFile(home), this.#lines));
  }

  packsFor(id: string): string[] {
    const lines = this.#lines;
    const wanted = ` ${id.slice(0, ID_CHARS)}`;
    const names = [...this.#doubtful];
    for (let at = lines.indexOf(wanted); at >= 0; at = lines.indexOf(wanted, lines.indexOf(0x0a, at))) {
      const start = lines.lastIndexOf(0x0a, at) + 1;
      names.push(lines.toString("latin1", start, lines.indexOf(0x20, start)));
    }
    return names.map((name) => path.join(this.#folder, name));
  }
}
