// Stores that earlier releases wrote. Never write one again: add a folder beside it for a new format.
import { createHash } from "node:crypto";
import { chmodSync, cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { SettingsDraft } from "../../../src/clients/claude-code/setup/settings-edits.ts";
import { comparisonReport } from "../../../src/reports/experiments/comparison.ts";
import { readRecords } from "../../../src/store/billing/call-records.ts";
import { readCharge, rowCount } from "../../../src/store/billing/charge-table.ts";
import { readSavings } from "../../../src/store/billing/saved-savings.ts";
import { parseConfig } from "../../../src/store/config-schema.ts";
import { readComparison } from "../../../src/store/journals/comparisons.ts";
import { ExportJournal } from "../../../src/store/journals/exported.ts";
import { readVerdicts } from "../../../src/store/journals/probes.ts";
import { readIntactChanges } from "../../../src/store/journals/settings-changes.ts";
import { read, scratchHome } from "../../support/lagan.ts";
import { startProvider } from "../../support/providers.ts";
import { Agent, startProxy } from "../../support/proxied.ts";
import { bulk, ordinary } from "../../support/transcript.ts";
import { differences } from "./differences.ts";

const fixtures = fileURLToPath(new URL("../../fixtures", import.meta.url));

test.each(readdirSync(fixtures).filter((name) => name.startsWith("store-")))(
  "%s opens whole",
  async (name) => {
    const home = await scratchHome();
    const expected = JSON.parse(read(join(fixtures, name, "expected.json")));
    cpSync(join(fixtures, name, "home"), home.store, { recursive: true });
    chmodSync(home.store, 0o700);
    const charges = readRecords(home.store).batches.flatMap(({ table }) =>
      Array.from({ length: rowCount(table) }, (_, row) => readCharge(table, row)),
    );
    expect([charges.length, charges.reduce((sum, { usage }) => sum + usage.output, 0)]).toEqual([
      expected.requests,
      expected.outputTokens,
    ]);
    expect((await home.json(["gc"])).freedBytes).toBe(0);
    expect((await home.run(["doctor"])).code).toBe(0);
    expect((await home.run(["recall", expected.cuts[0]])).stdout).toBe(bulk("import"));
    expect((await home.json(["tree", "kept"])).roots).toMatchObject([
      { snapshot: { tags: ["sample"] }, children: [{ name: "first" }] },
    ]);
    expect(read((await home.json(["branch", "kept"])).forkPath)).toContain("The parser runs twice.");
    expect(
      (await home.json(["import", join(fixtures, name, "kept.lagan"), "--name", "again"])).pointers,
    ).toBe(expected.cuts.length);
    expect((await home.json(["savings"])).totals.cuts).toBeGreaterThanOrEqual(expected.savedCuts);

    // A cut that the proxy made then is made again now, byte for byte.
    const upstream = await startProvider("anthropic");
    const proxy = await startProxy(home, upstream.url, ["--optimize", "--policy", "off"]);
    const agent = Object.assign(new Agent(proxy.url), { session: expected.proxied });
    await agent.post((await home.run(["context", expected.proxied, "--raw"])).stdout);
    expect(upstream.requests[0]!.raw.toString()).toContain("[lagan:");
    expect(createHash("sha256").update(upstream.requests[0]!.raw).digest("hex")).toBe(expected.sentSha256);
  },
);

test("the release's logs, config and saved bench results open", async () => {
  const home = await scratchHome();
  const from = join(fixtures, "store-1");
  const store = join(from, "home");
  expect(readVerdicts(store)).toMatchObject([{ question: "turn-start", verdict: "cache-safe" }]);
  expect(readComparison(store, "c1")).toMatchObject({
    runs: [{ arm: "cut", cutTokens: 12_000 }],
    spentUsd: 0.25,
    damagedLines: 0,
  });
  const { arms } = comparisonReport(readComparison(store, "c1"), {
    id: "c1",
    names: { cut: "a", whole: "b" },
    runsPerArm: 1,
    historyModel: undefined,
    stopped: null,
  });
  expect(arms[0]).toMatchObject({ requests: { value: 1 }, turnsWithoutCalls: null });
  const exported = new ExportJournal(store, "e1");
  exported.refresh();
  expect([[...exported.accepted.keys()], [...exported.offered.keys()], exported.rejectedSpans]).toEqual([
    ["a1"],
    ["b2"],
    1,
  ]);

  home.write(".lagan/config.json", read(join(from, "config.json")));
  home.save(ordinary());
  expect((await home.json(["trim", "--dry-run"])).level).toBe("safe");
  const { version: _, ...saved } = JSON.parse(read(join(from, "bench.json")));
  expect(differences(saved, await home.json(["bench", "--from", join(from, "bench.json")]))).toEqual([]);
});

test("the release's saved savings keep their figures, and gain the counts that it lacked", () => {
  const cuts = [...readSavings(join(fixtures, "store-1/home")).values()].flatMap((figures) => figures.cuts);
  const counts = { repeats: 0, refusedEdits: 0, summariesAvoided: 0 };
  expect(cuts).toMatchObject([
    { kind: "proxy", windowBefore: 17_795, billedUsd: 0.002875, ...counts },
    { kind: "fork", ...counts },
  ]);
});

test.each(['{"shorten": false, "keep": 3}', '{"version": 1, "shorten": true, "keep": 3}'])(
  "the release's config %s opens without the setting that has gone",
  (text) => {
    expect(parseConfig("config.json", Buffer.from(text))).toEqual({ version: 2, keep: 3 });
  },
);

// The user's own empty object and list must stay, and the `permissions` that the release made must go.
test("the release's changes to the settings are taken back byte for byte", async () => {
  const from = join(fixtures, "settings-changes-1");
  const file = (await scratchHome()).write("settings.json", read(join(from, "after.json")));
  const changes = readIntactChanges(from).map((change) => ({ ...change, file }));
  const draft = new SettingsDraft(file, changes);
  for (const change of changes.toReversed()) draft.takeBack(change);
  expect(draft.text).toBe(read(join(from, "before.json")));
});
