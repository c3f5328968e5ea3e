// The locator is only a cache: whatever state it is in, all content is found.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Locator } from "../../src/store/content/locator.ts";
import { PackReader, PackWriter } from "../../src/store/content/packs.ts";
import { locatorFile, packsFolder } from "../../src/store/home.ts";
import { scratchHome } from "../support/lagan.ts";

function keep(home: string, text: string) {
  const pack = new PackWriter(home, { reuse: false });
  const id = pack.put({ kind: "text", bytes: Buffer.from(text) }).slice(0, 12);
  pack.commit();
  return id;
}

const recall = (home: string, id: string) => new PackReader(home).find(id)?.bytes.toString();

async function storeOfManyCuts() {
  const home = join((await scratchHome()).home, "store");
  const ids = Array.from({ length: 34 }, (_, i) => keep(home, `result ${i}`));
  expect(recall(home, ids[0]!)).toBe("result 0");
  return { home, ids };
}

test("an id leads to its one pack, as packs come and go", async () => {
  const { home, ids } = await storeOfManyCuts();
  const [pack, ...others] = new Locator(home).findPacks(ids[7]!);
  expect(others).toEqual([]);
  expect(readFileSync(locatorFile(home), "utf8")).toContain(ids[7]);

  expect(recall(home, keep(home, "a later result"))).toBe("a later result");
  rmSync(pack!);
  expect(recall(home, ids[7]!)).toBeUndefined();
  expect(readFileSync(locatorFile(home), "utf8")).not.toContain(ids[7]);
  expect(readdirSync(packsFolder(home))).toHaveLength(34);
});

test("a damaged locator hides nothing", async () => {
  const { home, ids } = await storeOfManyCuts();
  const whole = readFileSync(locatorFile(home), "utf8");
  const damaged = [
    "",
    whole.slice(0, whole.length >> 1),
    whole.replace("locator 1", "locator 2"),
    whole.replace(ids[7]!, "0".repeat(12)),
    whole.replaceAll("\n", "\r\n"),
  ];
  for (const text of damaged) {
    writeFileSync(locatorFile(home), text);
    expect(ids.map((id) => recall(home, id))).toEqual(ids.map((_, i) => `result ${i}`));
  }
});
