// Reads a stranger's archive into a folder. Entries are saved under numbers, so their names never reach the disk.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { createGunzip } from "node:zlib";
import { createTarDecoder, type ParsedTarEntry } from "modern-tar";
import { errorText, LaganError } from "../../base/errors.ts";
import { shortBytes } from "../../base/figures.ts";
import { headline } from "../../base/text.ts";
import { attempt, errorCode, readAt, withFile } from "../../system/files.ts";
import { isSafePath } from "./manifest.ts";

const MAX_ENTRIES = 200_000;

export interface Unpacked {
  readonly file: string;
  readonly sizeBytes: number;
  readonly sha256: string;
}

const tooLarge = (maxBytes: number): LaganError =>
  new LaganError(`it expands past the limit of ${shortBytes(maxBytes)}; --max-size raises that`, "refused");

async function save({ body }: ParsedTarEntry, file: string): Promise<Unpacked> {
  const hash = createHash("sha256");
  let sizeBytes = 0;
  const fd = attempt(`write ${file}`, () => fs.openSync(file, "wx", 0o600));
  try {
    for await (const chunk of body as AsyncIterable<Uint8Array>) {
      attempt(`write ${file}`, () => fs.writeFileSync(fd, chunk));
      hash.update(chunk);
      sizeBytes += chunk.length;
    }
  } finally {
    fs.closeSync(fd);
  }
  return { file, sizeBytes, sha256: hash.digest("hex") };
}

async function saveAll(
  entries: AsyncIterable<ParsedTarEntry>,
  folder: string,
  maxBytes: number,
): Promise<Map<string, Unpacked>> {
  const saved = new Map<string, Unpacked>();
  let count = 0;
  let declaredBytes = 0;
  for await (const entry of entries) {
    const { type = "file", size } = entry.header;
    const name = entry.header.name.replace(/^\.\/|\/$/g, "");
    const quoted = `"${headline(entry.header.name, 80)}"`;
    if (++count > MAX_ENTRIES) throw new LaganError(`it has over ${MAX_ENTRIES} entries`, "refused");
    declaredBytes += size;
    if (declaredBytes > maxBytes) throw tooLarge(maxBytes);
    if (type !== "file" && type !== "directory")
      throw new LaganError(`its entry ${quoted} is a link or a device`, "refused");
    if (!isSafePath(name) && !(type === "directory" && name === ""))
      throw new LaganError(`its entry ${quoted} has an unsafe path`, "refused");
    if (saved.has(name)) throw new LaganError(`it has ${quoted} twice`);
    if (type === "directory") await entry.body.cancel();
    else saved.set(name, await save(entry, path.join(folder, String(count))));
  }
  return saved;
}

/** Errors finish the sentence "Cannot import FILE: ...". */
export async function unpack(
  archive: string,
  folder: string,
  maxBytes: number,
  signal: AbortSignal,
): Promise<Map<string, Unpacked>> {
  if (withFile(archive, (fd) => readAt(fd, 0, 2).toString("hex")) !== "1f8b")
    throw new LaganError("it is not a lagan or CMV archive");
  const { readable, writable } = createTarDecoder({ strict: true });
  const writer = writable.getWriter();
  const compressed = fs.createReadStream(archive);
  const gunzip = createGunzip();
  compressed.on("error", (error) => gunzip.destroy(error));
  const feed = async (): Promise<void> => {
    let sizeBytes = 0;
    for await (const chunk of compressed.pipe(gunzip) as AsyncIterable<Buffer>) {
      if (signal.aborted) throw new LaganError("it was interrupted");
      // Headers and padding count toward the limit too, or an archive of nothing else could expand for ever.
      sizeBytes += chunk.length;
      if (sizeBytes > maxBytes) throw tooLarge(maxBytes);
      await writer.write(chunk);
    }
    await writer.close();
  };
  try {
    const entries = readable as AsyncIterable<ParsedTarEntry>;
    const [saved] = await Promise.all([saveAll(entries, folder, maxBytes), feed()]);
    return saved;
  } catch (error) {
    compressed.destroy();
    writer.abort(error).catch(() => undefined);
    if (error instanceof LaganError) throw error;
    if (errorCode(error) === "Z_BUF_ERROR" || /truncated/i.test(String(error)))
      throw new LaganError("it is truncated");
    throw new LaganError(`it is damaged (${errorText(error)})`);
  }
}
