import { join } from "node:path";
import { expect, test } from "vitest";
import { leaveOut } from "../../../scripts/leave-out.mjs";
import { countPauses, readTimelines, scoreHalves } from "../../../scripts/pauses.mjs";
import { asPercent, projects, source } from "./corpus.ts";

const timelines = readTimelines(join(source, "pauses.tsv"));

test("with its owner left out of the fit, a session that is kept warm costs far less than in either client", () => {
  const { score } = leaveOut(projects, join(source, "MANIFEST.tsv"), countPauses(timelines));
  const [short, long] = ["5m", "1h"].map(
    (lifetime) => score({ lifetime, meter: "api", windowTokens: 1_000_000, keepWarm: true }).pooled,
  );
  console.log(`${asPercent(short)} below the 5m client and ${asPercent(long)} below the 1h one, modelled`);
  expect(short).toBeGreaterThanOrEqual(0.4);
  expect(long).toBeGreaterThanOrEqual(0.17);
});

test("refreshes alone save on other people's pauses, and leave few sessions dearer", () => {
  const halves = scoreHalves(timelines);
  console.log(JSON.stringify(halves));
  for (const { keepWarm, threeRefreshes } of halves) {
    expect(keepWarm.saved).toBeGreaterThanOrEqual(0.14);
    expect(keepWarm.dearer).toBeLessThan(threeRefreshes.dearer / 3);
  }
});
