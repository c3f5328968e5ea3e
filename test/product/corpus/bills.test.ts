// The simulator and `cost` read a session by separate paths, so each checks the other.
import { join } from "node:path";
import { expect, test } from "vitest";
import { identifyClient } from "../../../src/clients/registry.ts";
import { chargeKey } from "../../../src/core/billing/charge.ts";
import { listUsd } from "../../../src/core/billing/pricing.ts";
import { simulate } from "../../../src/core/replay/simulator.ts";
import type { Timeline } from "../../../src/core/replay/timeline.ts";
import { modelTable } from "../../../src/index.ts";
import { Bill } from "../../../src/sessions/billing/bill.ts";
import { listSessions } from "../../../src/sessions/find.ts";
import { openFile } from "../../../src/sessions/open.ts";
import { mainSessions, otherClients } from "./corpus.ts";

const models = modelTable();
const filesOf = (client: string) =>
  client === "claude-code"
    ? mainSessions.map(({ file }) => file)
    : listSessions([join(otherClients, client)]).files;

/** The bill of the main conversation and its summaries, less its requests that the timeline lacks. */
function billOf(file: string, timeline: Timeline) {
  const calls = timeline.flatMap(({ call, restart }) => [call, ...(restart?.summary?.billed ?? [])]);
  const keys = new Set(calls.map(({ id }) => chargeKey(id)));
  const bill = { usd: 0, lacking: 0 };
  new Bill([identifyClient(file).reading.scan(file, undefined).batch]).each((charge) => {
    if (charge.agent !== "main" && charge.agent !== "compaction") return;
    if (charge.request && !keys.has(charge.key)) bill.lacking++;
    else bill.usd += listUsd(charge, models) ?? 0;
  });
  return bill;
}

// A timeline has no request that is off the lines it follows, such as those on a branch that was left in pi.
test.for([
  ["claude-code", 84, 1],
  ["codex", 34, 0],
  ["pi", 13, 42],
  ["opencode", 32, 0],
] as const)("%s: with no cuts, the simulator gives each bill", ([client, sessions, lacking]) => {
  const compared = filesOf(client).flatMap((file) => {
    const { timeline } = openFile(file, models).replay(() => true);
    const { usd, priced } = simulate(timeline, {});
    return priced ? { file, simulatedUsd: usd, ...billOf(file, timeline) } : [];
  });
  expect(compared).toHaveLength(sessions);
  expect(compared.filter(({ usd, simulatedUsd }) => Math.abs(usd - simulatedUsd) > 1e-6)).toEqual([]);
  expect(compared.reduce((sum, each) => sum + each.lacking, 0)).toBe(lacking);
});
