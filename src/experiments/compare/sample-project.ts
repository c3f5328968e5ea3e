// The sample: a parcel tariff with four planted bugs. The rules that they break are in RULES.md only,
// so fixing them takes what the session read earlier, or reading it again.

const RULES = `# Tariff rules

All money is in whole cents, and all weights are in grams.

## Weight

1. A parcel's volume weight is its length x width x height in centimetres, divided by 5, in grams.
2. It is billed by its real weight or its volume weight, whichever is greater.
3. The billed weight is rounded up to the next 500 g. An exact multiple stays as it is.

## Price

4. A zone has a price for the first 500 g, and one for each further 500 g: see data/zones.csv.
5. Express costs half as much again, rounded up to a whole cent.
6. An order of 5 parcels or more gets 10% off its sum. The discount is rounded down to a whole cent.

## Delivery

7. Standard delivery takes the zone's days. Express takes half of them, rounded up.
8. Only working days count: no Saturdays and no Sundays.
9. A parcel handed in at 16:00 UTC or later counts as handed in on the next working day.
`;

const WEIGHT = `const STEP_GRAMS = 500;

export function volumeGrams({ length, width, height }) {
  return (length * width * height) / 5;
}

export function billedSteps(parcel) {
  const grams = Math.max(parcel.grams, volumeGrams(parcel));
  return Math.floor(grams / STEP_GRAMS) + 1;
}
`;

const ZONES = `import { readFileSync } from "node:fs";

const lines = readFileSync(new URL("../data/zones.csv", import.meta.url), "utf8").trim().split(/\\r?\\n/);

export function zoneOf(code) {
  const line = lines.slice(1).find((each) => each.startsWith(code + ","));
  if (!line) throw new Error("Unknown zone " + code);
  const [first, further, days] = line.split(",").slice(1).map(Number);
  return { first, further, days };
}
`;

const PRICE = `import { billedSteps } from "./weight.js";
import { zoneOf } from "./zones.js";

export function parcelCents(parcel) {
  const { first, further } = zoneOf(parcel.zone);
  const cents = first + further * (billedSteps(parcel) - 1);
  return parcel.express ? Math.ceil(cents * 1.5) : cents;
}

export function orderCents(parcels) {
  const sum = parcels.reduce((total, parcel) => total + parcelCents(parcel), 0);
  return parcels.length > 5 ? sum - Math.floor(sum / 10) : sum;
}
`;

const DELIVERY = `import { zoneOf } from "./zones.js";

const CUT_OFF_HOUR = 17;

function nextWorkingDay(date) {
  const next = new Date(date);
  do next.setUTCDate(next.getUTCDate() + 1);
  while (next.getUTCDay() === 0 || next.getUTCDay() === 6);
  return next;
}

export function deliveryDay(parcel, handedIn) {
  const { days } = zoneOf(parcel.zone);
  let date = handedIn.getUTCHours() >= CUT_OFF_HOUR ? nextWorkingDay(handedIn) : handedIn;
  for (let left = parcel.express ? Math.floor(days / 2) : days; left > 0; left--) date = nextWorkingDay(date);
  return date.toISOString().slice(0, 10);
}
`;

const TARIFF = Array.from(
  { length: 300 },
  (_, i) => `Z${i + 1},${401 + 7 * i},${90 + (i % 40) * 3},${3 + (i % 6)}\n`,
);

export const SAMPLE_FILES: Readonly<Record<string, string>> = {
  "package.json": '{ "name": "parcel-tariff", "private": true, "type": "module" }\n',
  "RULES.md": RULES,
  "data/zones.csv": `zone,first,further,days\n${TARIFF.join("")}`,
  "src/weight.js": WEIGHT,
  "src/zones.js": ZONES,
  "src/price.js": PRICE,
  "src/delivery.js": DELIVERY,
};

export const SAMPLE_TASK =
  "Customers report wrong prices and wrong delivery days. Find every place where the code in src breaks the tariff rules, and fix it. Keep the exported functions as they are named.";

/** Runs in the worktree, from Node's input. */
export const HIDDEN_TESTS = `import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

const { orderCents, parcelCents } = await import(pathToFileURL("src/price.js"));
const { deliveryDay } = await import(pathToFileURL("src/delivery.js"));
const parcel = (fields) => ({ zone: "Z1", grams: 300, length: 10, width: 10, height: 10, ...fields });
const day = (at, fields) => deliveryDay(parcel(fields), new Date(at));

assert.equal(parcelCents(parcel()), 401);
assert.equal(parcelCents(parcel({ grams: 1000 })), 491);
assert.equal(parcelCents(parcel({ grams: 1001 })), 581);
assert.equal(parcelCents(parcel({ length: 60 })), 581);
assert.equal(parcelCents(parcel({ express: true })), 602);
assert.equal(orderCents(Array(4).fill(parcel())), 1604);
assert.equal(orderCents(Array(5).fill(parcel())), 1805);
assert.equal(day("2026-03-02T15:59Z"), "2026-03-05");
assert.equal(day("2026-03-02T16:00Z"), "2026-03-06");
assert.equal(day("2026-03-05T09:00Z"), "2026-03-10");
assert.equal(day("2026-03-02T09:00Z", { express: true }), "2026-03-04");
`;
