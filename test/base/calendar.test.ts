import { expect, test } from "vitest";
import { Calendar } from "../../src/base/calendar.ts";

const now = Date.parse("2026-12-25T10:00Z");
const berlin = new Calendar("Europe/Berlin");

test.for([
  ["2026-12-01", "2026-12-01 00:00", "2026-12-02 00:00"],
  ["20261201", "2026-12-01 00:00", "2026-12-02 00:00"],
  ["1.12.2026", "2026-12-01 00:00", "2026-12-02 00:00"],
  ["12/24/26", "2026-12-24 00:00", "2026-12-25 00:00"],
  [" Dec 1 ", "2026-12-01 00:00", "2026-12-02 00:00"],
  ["Dec 30", "2025-12-30 00:00", "2025-12-31 00:00"],
  ["12/30", "2025-12-30 00:00", "2025-12-31 00:00"],
  ["2026-10", "2026-10-01 00:00", "2026-11-01 00:00"],
  ["november", "2026-11-01 00:00", "2026-12-01 00:00"],
  ["january", "2026-01-01 00:00", "2026-02-01 00:00"],
  ["2025", "2025-01-01 00:00", "2026-01-01 00:00"],
  ["yesterday", "2026-12-24 00:00", "2026-12-25 00:00"],
  ["saturday", "2026-12-19 00:00", "2026-12-20 00:00"],
  ["3 days ago", "2026-12-22 00:00", "2026-12-23 00:00"],
  ["7d", "2026-12-18 11:00", "2026-12-18 11:00"],
  ["2026-07-01 14:30", "2026-07-01 14:30", "2026-07-01 14:30"],
  ["2026-07-01T14:30:00Z", "2026-07-01 16:30", "2026-07-01 16:30"],
])("%s is %s to %s", async ([typed, ...ends]) => {
  const { since, until } = await berlin.period(typed!, now);
  expect([berlin.minute(since), berlin.minute(until)]).toEqual(ends);
});

test.for(["", "soon", "2026-02-30", "2026-13", "3/4/2026", "Dec 1 or so"])("%j is refused", async (typed) => {
  await expect(berlin.period(typed, now)).rejects.toMatchObject({
    fault: "usage",
    message: expect.stringContaining(typed),
  });
});

test("a day has the hours that its clock changes give it", async () => {
  const hours = async (zone: string, day: string) => {
    const { since, until } = await new Calendar(zone).period(day, now);
    return (until - since) / 3_600_000;
  };
  expect(await hours("Europe/Berlin", "2026-10-25")).toBe(25);
  // This one begins at 01:00.
  expect(await hours("America/Santiago", "2026-09-06")).toBe(23);
  expect(await hours("America/Santiago", "2026-09-05")).toBe(24);
});
