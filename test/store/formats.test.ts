// The upgrade chain, on a made-up format of three versions.
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { defineFormat, upgrade, upgradeDocument } from "../../src/store/formats/format.ts";
import { Journal } from "../../src/store/formats/journal.ts";
import { readSealed, readSealedJson, sealedHeader, writeSealedJson } from "../../src/store/formats/sealed.ts";
import { sha256Hex } from "../../src/system/content.ts";

// Version 1 has seconds, version 2 milliseconds, and version 3 a list of them.
const PAUSES = defineFormat<any>({
  name: "pauses",
  version: 3,
  upgrades: {
    1: ({ seconds, ...rest }) => ({ ...rest, ms: seconds * 1000 }),
    2: ({ ms, ...rest }) => ({ ...rest, pausesMs: [ms] }),
  },
});
const at = (version: number) => ({ name: "pauses", version });
const JOURNAL = new Journal<any>(PAUSES);
const appendAs = (version: number, file: string, entries: object[]) =>
  new Journal({ ...at(version), upgrades: "discard" }).append(file, entries);
const VERSIONS = [
  [1, { seconds: 2 }],
  [2, { ms: 2000 }],
  [3, { pausesMs: [2000] }],
] as const;
const CURRENT = { pausesMs: [2000] };

function scratchFile() {
  const folder = mkdtempSync(join(tmpdir(), "lagan-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, "pauses");
}

test("a version cannot be raised without a step from each older one", () => {
  expect(() => defineFormat({ ...at(3), upgrades: { 2: (older) => older } })).toThrow(/from version 1/);
  expect(() => defineFormat({ ...at(3), upgrades: { 1: (older) => older } })).toThrow(/from version 2/);
  expect(() => defineFormat(at(2))).toThrow(/from version 1/);
  expect(() => new Journal(at(2))).toThrow(/from version 1/);
});

test.each([0, -1, 1.5, "1", "constructor", null, undefined, NaN])("%s is no version", (version) => {
  expect(upgrade(PAUSES, version, { seconds: 2 }, "file")).toBeUndefined();
});

test.each(VERSIONS)("a sealed file of version %i is upgraded, and not rewritten", (version, stored) => {
  const file = scratchFile();
  writeSealedJson(file, at(version), stored);
  const bytes = readFileSync(file);
  expect(readSealedJson(file, PAUSES)).toEqual(CURRENT);
  expect(readFileSync(file)).toEqual(bytes);
});

test("a sealed file's steps can work on its bytes", () => {
  const file = scratchFile();
  const body = Buffer.from("1");
  writeFileSync(file, sealedHeader(at(1), sha256Hex(body)) + "1");
  const append = (text: string) => (older: Buffer) => Buffer.concat([older, Buffer.from(text)]);
  const format = defineFormat<Buffer>({ ...at(3), upgrades: { 1: append("2"), 2: append("3") } });
  expect(readSealed(file, format, (bytes) => bytes)?.toString()).toBe("123");
});

test("a newer sealed file is refused even if it is no longer JSON, and a damaged one is not upgraded", () => {
  const file = scratchFile();
  writeFileSync(file, sealedHeader(at(4), sha256Hex(Buffer.from("not JSON"))) + "not JSON");
  expect(() => readSealedJson(file, PAUSES)).toThrow(`${file} was written by a newer lagan`);
  writeSealedJson(file, at(1), { seconds: 2 });
  appendFileSync(file, " ");
  expect(readSealedJson(file, PAUSES)).toBeUndefined();
});

test("a cache discards older versions", () => {
  const file = scratchFile();
  const cache = defineFormat<unknown>({ ...at(3), upgrades: "discard" });
  const read = VERSIONS.map(([version, stored]) => {
    writeSealedJson(file, at(version), stored);
    return readSealedJson(file, cache);
  });
  expect(read).toEqual([undefined, undefined, CURRENT]);
});

test("a journal holds lines of every version, and removing one leaves the others as they were written", () => {
  const file = scratchFile();
  for (const [version, stored] of VERSIONS) appendAs(version, file, [stored]);
  appendFileSync(file, '{"v":1,"sec');
  const before = readFileSync(file, "utf8");
  appendAs(1, file, [{ seconds: 9 }]);
  expect(JOURNAL.read(file)).toMatchObject({
    entries: [CURRENT, CURRENT, CURRENT, { pausesMs: [9000] }],
    skipped: [4],
    skippedLines: ['{"v":1,"sec'],
  });
  JOURNAL.remove(file, ({ pausesMs }) => pausesMs[0] === 9000);
  expect(readFileSync(file, "utf8")).toBe(`${before}\n`);
});

test("a journal's lines are checked after they are upgraded", () => {
  const file = scratchFile();
  appendAs(1, file, [{ seconds: 2 }, { seconds: "long" }]);
  const journal = new Journal({ ...PAUSES, isEntry: ({ pausesMs }: any) => pausesMs[0] > 0 }).read(file);
  expect(journal).toMatchObject({ entries: [CURRENT], skipped: [2] });
});

test("a newer line refuses its journal, or else is skipped and never removed", () => {
  const file = scratchFile();
  JOURNAL.append(file, [CURRENT]);
  appendAs(4, file, [{ later: true }]);
  expect(() => JOURNAL.read(file)).toThrow(
    expect.objectContaining({ fault: "refused", message: expect.stringContaining("newer lagan") }),
  );
  const tolerant = new Journal({ ...PAUSES, skipsNewer: true });
  expect(tolerant.read(file)).toMatchObject({ entries: [CURRENT], skipped: [2] });
  tolerant.remove(file, () => true);
  expect(readFileSync(file, "utf8")).toBe('{"v":4,"later":true}\n');
});

test("a document comes back with the current version, and one without a version is version 1", () => {
  for (const document of [{ seconds: 2 }, ...VERSIONS.map(([version, stored]) => ({ version, ...stored }))])
    expect(upgradeDocument(PAUSES, document, "file")).toEqual({ version: 3, ...CURRENT });
  for (const wrong of [[], "text", { version: 0 }])
    expect(upgradeDocument(PAUSES, wrong, "file")).toBe(wrong);
  expect(() => upgradeDocument(PAUSES, { version: 4 }, "file")).toThrow(/newer lagan/);
});
