import { expect, test } from "vitest";
import { corrected, differences } from "./differences.ts";

const released = { rows: [{ usd: 0.3, title: null }], policies: [{ name: "cold" }], at: 1_798_286_400_000 };

test.each([
  ["a dropped field", { rows: [{ usd: 0.3 }] }, false],
  ["a changed type", { rows: [{ usd: "0.3", title: null }] }, false],
  ["a changed figure", { rows: [{ usd: 0.300001, title: null }] }, true],
  ["a dropped row", { rows: [] }, true],
  ["a row too many", { rows: [...released.rows, ...released.rows] }, true],
  ["a renamed row", { policies: [{ name: "idle" }] }, true],
  ["a large whole number that is off by one", { at: released.at + 1 }, true],
])("%s is a difference", (_, change, canBeAccepted) => {
  const current = { ...released, ...change };
  expect(differences(released, current)).toHaveLength(1);
  expect(corrected(released, current)).toEqual(canBeAccepted ? current : released);
});

test("a new field, a new named row and rounding are not", () => {
  const rows = [{ usd: 0.1 + 0.2, title: null, client: "pi" }];
  const current = { ...released, rows, policies: [{ name: "client" }, { name: "cold" }] };
  expect(differences(released, current)).toEqual([]);
  expect(corrected(released, current)).toEqual(released);
});
