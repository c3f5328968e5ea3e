// A fork's ledger entry skips the pieces that can lead to no earlier cut. This holds that to following every piece.
import { expect, test } from "vitest";
import type { PlacedId } from "../../../src/core/cut/placed.ts";
import { Keeper, collectStoredIds } from "../../../src/store/content/keeping.ts";
import { recordTemplate } from "../../../src/core/cut/call-record.ts";
import { PackReader, PackWriter } from "../../../src/store/content/packs.ts";
import { scratchHome } from "../../support/lagan.ts";

test("leaving out self-contained pieces loses nothing that an earlier cut stored", async () => {
  const { store } = await scratchHome();
  const pack = new PackWriter(store);
  const earlier = pack.put({ kind: "text", bytes: Buffer.from("Cut before.") }).slice(0, 12);
  const keeper = new Keeper((content) => pack.put(content));
  for (const result of ["Plain output.", `[lagan:${earlier} Bash make, 9 lines]`]) {
    const piece = keeper.ids.length;
    keeper.add({ kind: "text", bytes: Buffer.from(result) });
    const record = { tool: "Bash", subject: "make", turn: 1, results: [piece], notes: [] };
    keeper.addTemplate({ template: recordTemplate(record) });
    keeper.addTemplate({ template: ["[lagan:", piece + 1, " call] make\n"], carrier: `toolu_${piece}` });
  }
  pack.commit();
  const logs = keeper.carriers!.map(([, id]): PlacedId => ({ id, as: "log" }));
  const inherited = (leftOut?: Set<string>) =>
    [...collectStoredIds(new PackReader(store), logs, new Set(), leftOut)].filter(
      (id) => !keeper.held.has(id),
    );
  expect([...keeper.selfContained]).toEqual(keeper.ids.slice(0, 3));
  expect([inherited(keeper.selfContained), inherited()]).toEqual([[earlier], [earlier]]);
});
