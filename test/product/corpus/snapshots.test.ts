import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { exportSnapshot } from "../../../src/actions/archives/export.ts";
import { importArchive } from "../../../src/actions/archives/import.ts";
import { takeSnapshot } from "../../../src/actions/snapshots/take.ts";
import { modelTable } from "../../../src/index.ts";
import { PackReader } from "../../../src/store/content/packs.ts";
import { readStoredFile } from "../../../src/store/content/snapshots.ts";
import { filesUnder, scratchHome, type Home } from "../../support/lagan.ts";
import { mainSessions } from "./corpus.ts";

const sizeOf = ({ store }: Home) => filesUnder(store).reduce((sum, file) => sum + statSync(file).size, 0);

test("every session comes through a snapshot, an export and an import byte for byte", async () => {
  const here = await scratchHome();
  const there = await scratchHome();
  const { signal } = new AbortController();
  for (const { id, file } of mainSessions) {
    const { snapshot } = takeSnapshot(
      file,
      { name: id, description: "", tags: [], at: undefined },
      here.store,
      modelTable(),
    );
    const archive = join(here.home, "archive");
    await exportSnapshot(snapshot, here.store, archive, true, signal);
    const { files } = await importArchive(
      archive,
      { name: undefined, maxBytes: 1e9, signal },
      there.store,
      modelTable(),
    );
    expect(
      Buffer.concat([...readStoredFile(files[0]!, new PackReader(there.store))]).equals(readFileSync(file)),
      id,
    ).toBe(true);
  }
});

test("ten snapshots of a growing session take little more than the last alone", async () => {
  const many = await scratchHome();
  const one = await scratchHome();
  const bytes = readFileSync(mainSessions.find(({ id }) => id.startsWith("9bdf5c9b"))!.file);
  for (let i = 1; i <= 10; i++)
    await many.json([
      "snapshot",
      `s${i}`,
      many.write("growing.jsonl", bytes.subarray(0, (bytes.length * i) / 10)),
    ]);
  await one.json(["snapshot", "s10", one.write("growing.jsonl", bytes)]);
  console.log(`Ten snapshots take ${(sizeOf(many) / sizeOf(one)).toFixed(3)}x the space of the last`);
  expect(sizeOf(many) / sizeOf(one)).toBeLessThan(1.2);
});
