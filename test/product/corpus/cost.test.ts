// The reports on cost, on real sessions. `CCUSAGE_USD` is what `ccusage claude daily --offline` (20.0.24) gives for
// them. lagan's total is a little higher: in two requests the split by lifetime falls short of the tokens written, and
// lagan bills them all.
import { execFileSync } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { otherAgent } from "../../support/real-client/binary.ts";
import { expectSharesToAddUp, sumOf } from "../../support/billing.ts";
import { filesUnder, read, scratchHome } from "../../support/lagan.ts";
import { asPercent, mainSessions, projects } from "./corpus.ts";

const CCUSAGE_USD = 1388.74;

test("the totals are the corpus's, and every split adds up to them", async () => {
  const home = await scratchHome();
  const { totals, unpricedModels } = await home.json(["cost", "--dir", projects]);
  expect(totals).toMatchObject({
    requests: 10_584,
    inputTokens: 400_342,
    outputTokens: 5_227_133,
    cacheWriteTokens: 38_127_244,
    cacheReadTokens: 1_850_751_297,
  });
  expect(unpricedModels).toEqual([]);
  expect(Math.abs(totals.usd / CCUSAGE_USD - 1)).toBeLessThan(0.005);
  console.log(`$${totals.usd.toFixed(2)}, against ccusage's $${CCUSAGE_USD}`);
  for (const by of ["tool", "cause"])
    expectSharesToAddUp(await home.json(["cost", "--dir", projects, "--by", by]));
});

test("trimming every session changes no total", async () => {
  const home = await scratchHome();
  const copy = join(home.home, ".claude", "projects");
  cpSync(projects, copy, { recursive: true });
  const before = await home.json(["cost", "--by", "session"]);
  let forks = 0;
  for (const { file } of mainSessions)
    if ((await home.json(["trim", file.replace(projects, copy)])).forkPath) forks++;
  expect(forks).toBeGreaterThan(mainSessions.length / 2);
  const { rows, totals } = await home.json(["cost", "--by", "session"]);
  expect({ rows, totals }).toEqual({ rows: before.rows, totals: before.totals });
});

test("most of what rewrites cost has a cause that the transcript proves", async () => {
  const home = await scratchHome();
  const { events, sessions } = await home.json(["audit", "--all", "--dir", projects]);
  const misses = (events as { cause?: string; detail: string; usd: number }[]).filter(({ cause }) => cause);
  const named = misses.filter(({ cause }) => cause !== "unknown");
  // These rest on an inference, or on the API's word for the place alone.
  const proven = named.filter(
    ({ cause, detail }) => !/^(?:thinking|settings|history)-/.test(cause!) && !detail.includes("deferred"),
  );
  const share = (some: typeof misses) => sumOf(some, "usd") / sumOf(misses, "usd");
  console.log(
    `${misses.length} misses cost $${sumOf(misses, "usd").toFixed(2)}: ${asPercent(share(named))} has a cause, ${asPercent(share(proven))} a proven one`,
  );
  expect(share(proven)).toBeGreaterThan(0.6);
  expect(sessions).toHaveLength(mainSessions.length);
});

const ccusage = otherAgent("ccusage");

test.runIf(ccusage.available)("the five-hour blocks are ccusage's", async () => {
  const home = await scratchHome();
  // Its blocks, unlike its days, leave out the subagents' requests that only progress notes record.
  const copy = join(home.home, ".claude", "projects");
  cpSync(projects, copy, { recursive: true });
  for (const file of filesUnder(copy))
    writeFileSync(file, read(file).replace(/^.*"type":"progress".*\n/gm, ""));
  const { rows } = await home.json(["cost", "--by", "block"]);
  const { blocks } = JSON.parse(
    execFileSync(ccusage.path(), ["claude", "blocks", "--json", "--offline"], {
      env: home.env,
      encoding: "utf8",
    }),
  );
  expect(rows.length).toBeGreaterThan(50);
  expect(rows.map((row) => [row.key, row.inputTokens, row.outputTokens, row.cacheReadTokens])).toEqual(
    blocks
      .filter(({ isGap, totalTokens }) => !isGap && totalTokens > 0)
      .map(({ startTime, tokenCounts: t }) => [
        startTime,
        t.inputTokens,
        t.outputTokens,
        t.cacheReadInputTokens,
      ]),
  );
});

test("a session that mostly ran subagents shows them", async () => {
  const home = await scratchHome();
  const { agents, totals } = await home.json(["cost", "fe5e1c67", "--dir", projects]);
  expect(totals.usd).toBeCloseTo(2.39, 2);
  expect(sumOf(agents.slice(1), "usd")).toBeCloseTo(2.28, 2);
  for (const command of ["context", "audit"])
    expect((await home.json([command, "fe5e1c67", "--dir", projects])).agents).toEqual(agents);
});

test("most of what the listings cost was never used", async () => {
  const home = await scratchHome();
  const { totals, items, sessions } = await home.json(["diet", "--all", "--dir", projects]);
  console.log({ sessions, ...totals });
  expect(
    sumOf(
      items.filter(({ kind }) => kind !== "plugin"),
      "usd",
    ),
  ).toBeCloseTo(totals.usd, 6);
  expect(totals.neverUsedUsd / totals.usd).toBeGreaterThan(0.7);
  expect(totals.savedUsd).toBeLessThan(totals.neverUsedUsd);
});
