import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { coverage } from "../../support/coverage.ts";
import { scratchHome } from "../../support/lagan.ts";
import { ADAPTERS, type AdapterName } from "./adapters.ts";
import { compareWithPaper } from "./paper.ts";
import { growingSession } from "./sessions.ts";
import { tryAdapter } from "./trial.ts";

const numRuns = Number(process.env.LAGAN_TEST_RUNS ?? 8);
const NAMES = Object.keys(ADAPTERS) as AdapterName[];
const samples = fc.sample(growingSession, { seed: 7, numRuns: 2 * numRuns, unbiased: true });
/** The adapters share the core, so each plays half of the sessions. */
const sessionsFor = (name: AdapterName) => samples.filter((_, i) => i % 2 === NAMES.indexOf(name) % 2);

test.for(NAMES)("the %s keeps every promise of a cut", { timeout: 3_600_000 }, async (name) => {
  const { home } = await scratchHome();
  const seen = coverage({
    logs: 25,
    pointers: 60,
    "logs folded further": 3,
    "logs near the cap": 1,
    "logs that quote a frame": 1,
  });
  const agreed: boolean[] = [];
  for (const [i, chapters] of sessionsFor(name).entries()) {
    const folder = join(home, String(i));
    const { judgements, played } = await tryAdapter(name, folder, chapters).catch((error: Error) => {
      error.message = `session ${i}: ${error.message}`;
      throw error;
    });
    if (name === "fork") agreed.push(...compareWithPaper(folder, played, judgements));
    for (const { logs, shape } of judgements) {
      seen.count("pointers", shape.pointers.length);
      for (const { text, lines } of logs.values()) {
        seen.count("logs");
        seen.count(
          "logs folded further",
          lines.some((line) => "callsIn" in line),
        );
        seen.count("logs near the cap", text.length > 25_000);
        seen.count("logs that quote a frame", /\n +\[lagan:\w+ (?:end|log)/.test(text));
      }
    }
  }
  seen.expectEnough();
  expect(agreed.filter(Boolean).length, "calls that fare the same on paper").toBeGreaterThanOrEqual(
    agreed.length * 0.97,
  );
});
