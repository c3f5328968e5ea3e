import { expect, test } from "vitest";
import { until } from "../support/autopilot.ts";
import {
  answering,
  expectTotalsOnce,
  hanging,
  scratchCollector,
  taking,
  tokensIn,
  total,
} from "../support/collector.ts";
import { scratchHome } from "../support/lagan.ts";
import { cutSession, running } from "../support/proxied.ts";
import { postMessage, startServe } from "../support/serving.ts";
import { ordinary } from "../support/transcript.ts";
import { scratchApi } from "../support/wire.ts";

async function team() {
  const [home, api, collector] = [await scratchHome(), await scratchApi(), await scratchCollector()];
  async function serve(env: Record<string, string> = { OTEL_BSP_SCHEDULE_DELAY: "50" }) {
    const proxy = await startServe(home, ["--port", "0", "--upstream", api.url, "--otlp", collector.url], {
      env,
      asChild: true,
    });
    async function ask() {
      const response = await postMessage(proxy.url);
      expect(response.status, await response.text()).toBe(200);
    }
    return { ...proxy, ask };
  }
  return { home, collector, serve, requests: () => tokensIn(collector.spans).requests };
}

test("it warns once in an outage, catches up, and shares its marks with cost", async () => {
  const { home, collector, serve, requests } = await team();
  const proxy = await serve();
  await proxy.ask();
  await until(() => requests() === 1);
  collector.answer = answering(500);
  await proxy.ask();
  home.save(ordinary());
  await until(() => collector.posts.length > 4);
  collector.answer = taking;
  await until(() => proxy.output().includes("has caught up"));
  expect(proxy.output().match(/warning: .*500/g)).toHaveLength(1);

  await proxy.ask();
  const { totals } = await home.json(["cost", "--otlp", collector.url]);
  expect((await proxy.stop()).code).toBe(0);
  expectTotalsOnce(collector.spans, totals);
});

test("a collector that hangs delays no request and no exit, and a restart sends the rest", async () => {
  const { home, collector, serve, requests } = await team();
  collector.answer = hanging;
  const proxy = await serve({ OTEL_BSP_SCHEDULE_DELAY: "50", OTEL_EXPORTER_OTLP_TIMEOUT: "600000" });
  await proxy.ask();
  await until(() => collector.posts.length === 1);
  for (let i = 0; i < 5; i++) await proxy.ask();
  const { code, stdout } = await proxy.stop();
  expect([code, stdout]).toEqual([0, expect.stringContaining("no time to finish")]);
  expect(collector.posts).toHaveLength(1);

  collector.answer = taking;
  await serve();
  await until(() => requests() === 6);
  expectTotalsOnce(collector.spans, (await home.json(["cost"])).totals);
});

test("what came since the last round is sent on exit", async () => {
  const { home, collector, serve, requests } = await team();
  home.save(ordinary());
  const proxy = await serve({ OTEL_BSP_SCHEDULE_DELAY: "3600000" });
  await until(() => requests() > 0);
  await proxy.ask();
  await proxy.stop();
  expectTotalsOnce(collector.spans, (await home.json(["cost"])).totals);
});

test("bad settings stop it from starting", async () => {
  const { serve } = await team();
  await expect(serve({ OTEL_RESOURCE_ATTRIBUTES: "no-value" })).rejects.toThrow(
    "OTEL_RESOURCE_ATTRIBUTES must be",
  );
});

test("savings add up to those of lagan savings as a session goes on", async () => {
  const [{ home, proxy, turn }, collector] = [await cutSession(), await scratchCollector()];
  const cuts = () => collector.spans.filter(({ name }) => name === "lagan cut");
  await home.json(["cost", "--otlp", collector.url, "--project", "elsewhere"]);
  expect(collector.spans).toEqual([]);
  for (const spans of [1, 2]) {
    await turn([running(2), { text: "Done." }]);
    await proxy.settle();
    const cost = await home.json(["cost", "--otlp", collector.url]);
    const { totals } = await home.json(["savings"]);
    expect(totals.savedUsd).not.toBe(0);
    expect(total(cuts(), "lagan.savings.usd")).toBeCloseTo(totals.savedUsd, 10);
    expect([cuts().length, total(cuts(), "lagan.cuts")]).toEqual([spans, totals.cuts]);
    expectTotalsOnce(collector.spans, cost.totals);
  }
  expect(cuts()[0]!.attributes).toMatchObject({ "lagan.basis": "modelled", "lagan.cut.kind": "proxy" });
});
