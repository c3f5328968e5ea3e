// Inputs made of real sessions, repeated with fresh ids, when LAGAN_BENCH_DIR names a `projects` folder. It is only read.
import { createHash } from "node:crypto";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const realFolder = process.env.LAGAN_BENCH_DIR;

const ID = /[0-9a-f]{8}(?=-[0-9a-f]{4}-[0-9a-f]{4}-)|(?<="(?:msg|req|toolu)_)\w{8}/g;
const fresh = (text, round) =>
  text.replace(ID, (id) => createHash("md5").update(`${round} ${id}`).digest("hex").slice(0, 8));

const realFiles = () =>
  readdirSync(realFolder, { recursive: true })
    .filter((name) => name.endsWith(".jsonl"))
    .map((name) => [name, readFileSync(join(realFolder, name), "latin1")]);

/** Returns the last file's path. */
export function repeatHistory(config, totalBytes) {
  const files = realFiles();
  for (let i = 0, written = 0; ; i++) {
    const [[name, text], round] = [files[i % files.length], Math.floor(i / files.length)];
    const file = join(config, "projects", fresh(name, round).replace(/^[^/\\]*/, `$&-${round}`));
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, fresh(text, round), "latin1");
    if ((written += text.length) >= totalBytes) return file;
  }
}

/** One session, made of those that never compacted or went back, end to end. */
export function chainSessions(file, totalBytes) {
  const texts = realFiles().flatMap(([name, text]) =>
    /agent-/.test(name) ||
    /compact_boundary|"explicit":true/.test(text) ||
    text.split('"parentUuid":null').length !== 2
      ? []
      : text.replace(/^\{"type":"last-prompt".*\n/gm, "").trimEnd(),
  );
  writeFileSync(file, "");
  for (let i = 0, written = 0, last = null; written < totalBytes; i++) {
    const text = fresh(texts[i % texts.length], i).replace(
      '"parentUuid":null',
      `"parentUuid":${JSON.stringify(last)}`,
    );
    const row = text
      .split("\n")
      .findLast((line) => /^\{"parentUuid".*"type":"(?:user|assistant)"/.test(line));
    last = row ? JSON.parse(row).uuid : last;
    appendFileSync(file, `${text}\n`, "latin1");
    written += text.length;
  }
}
