import { expect, test } from "vitest";
import { metered, parseMeter } from "../../../src/core/billing/meter.ts";
import { modelTable } from "../../../src/core/billing/models.ts";
import { isOnExtraUsage, keepReading } from "../../../src/store/journals/readings.ts";
import { scratchHome } from "../../support/lagan.ts";

test.each(["claude-opus-5-6", "claude-opus-5", "claude-fable-5-2"])(
  "on a subscription, a read of %s weighs a hundredth of an input token",
  (id) => {
    const listed = modelTable()(id);
    const { read, ...others } = metered(listed, parseMeter("subscription")).prices!;
    expect(read / others.input).toBeCloseTo(0.01, 9);
    expect(listed.prices).toMatchObject(others);
  },
);

test("extra usage lasts from when a window of Claude's is used up until it resets", async () => {
  const { store } = await scratchHome();
  const resetsAt = Date.UTC(2026, 11, 20);
  const at = resetsAt - 3_600_000;
  const keep = (usedPercent: number, client?: string) =>
    keepReading(store, {
      at,
      source: "proxy",
      client,
      windows: [{ name: "seven_day", usedPercent, resetsAt: resetsAt + (client ? 9e6 : 0) }],
    });
  keep(99);
  keep(100, "codex");
  expect(isOnExtraUsage(store, at, "claude-opus-5")).toBe(false);
  keep(100);
  expect(isOnExtraUsage(store, at, "claude-opus-5")).toBe(true);
  expect(isOnExtraUsage(store, resetsAt + 1, "claude-opus-5")).toBe(false);
});
