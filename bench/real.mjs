// Inputs made of real sessions, repeated with fresh ids, when LAGAN_BENCH_DIR names a `projects` folder. It is only read.
import { createHash } from "node:crypto";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const realFolder = process.env.LAGAN_BENCH_DIR;

const ID = /[0-9a-f]{8}(?=-[0-9a-f]{4}-[0-9a-f]{4}-)|(?<="(?:msg|req|toolu)_)\w{8}/g;
const fresh = (text, round) =>
  text.replace(ID, (id) => createHash("md5").update(`${round} ${id}`).digest("hex").slice(0, 8));

const realFiles = (folder = realFolder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(".jsonl"))
    .map((name) => [name, readFileSync(join(folder, name), "latin1")]);

/** Returns the last file's path. */
export function repeatHistory(config, totalBytes) {
  const files = realFiles();
  for (let i = 0, written = 0; ; i++) {
    const [name, text] = files[i % files.length];
    const round = Math.floor(i / files.length);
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

/** Codex's `sessions` folder. */
export const realCodexFolder = process.env.LAGAN_BENCH_CODEX_DIR;

/** The end of an id, whose start is a time, and a record's milliseconds, by which ccusage knows a copy. */
const ROLLOUT_VARIES = /(?<=-[0-9a-f]{4}-[0-9a-f]{9})([0-9a-f]{3})\b|(?<="timestamp":"[^"]{19}\.)(\d{3})/;

function freshRollout(parts, round) {
  const shifted = (part, base) =>
    ((parseInt(part, base) + round) % base ** 3).toString(base).padStart(3, "0");
  return parts.map((part, i) => (i % 3 === 0 ? part : part && shifted(part, i % 3 === 1 ? 16 : 10))).join("");
}

export function repeatRollouts(sessions, totalBytes) {
  const files = realFiles(realCodexFolder).map((file) => file.map((text) => text.split(ROLLOUT_VARIES)));
  for (let i = 0, written = 0; written < totalBytes; i++) {
    const [name, text] = files[i % files.length].map((parts) =>
      freshRollout(parts, Math.floor(i / files.length)),
    );
    mkdirSync(dirname(join(sessions, name)), { recursive: true });
    writeFileSync(join(sessions, name), text, "latin1");
    written += text.length;
  }
}
