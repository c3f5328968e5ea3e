// The export from real processes: beside a proxy that is stopped, and from runs that overlap or are killed.
import { expect, test } from "vitest";
import { until } from "../support/autopilot.ts";
import { bill, prompted } from "../support/billing.ts";
import {
  answering,
  expectTotalsOnce,
  hanging,
  scratchCollector,
  taking,
  tokensIn,
} from "../support/collector.ts";
import { scratchHome, startLagan } from "../support/lagan.ts";
import { postMessage, startServe } from "../support/serving.ts";
import { ordinary } from "../support/transcript.ts";
import { scratchApi } from "../support/wire.ts";

async function team() {
  const home = await scratchHome();
  const api = await scratchApi();
  const collector = await scratchCollector();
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

test("runs at once send each call once, and a killed one holds nobody up", async () => {
  const { home, collector } = await team();
  const session = prompted();
  for (let i = 0; i < 1200; i++) bill(session, { input: i + 1, output: 7 });
  home.save(session);
  const args = ["cost", "--otlp", collector.url];
  const send = () => home.spawnJson(args);
  collector.answer = hanging;
  const { child, done } = startLagan(home, args);
  await until(() => collector.posts.length > 0);
  child.kill("SIGKILL");
  await done;
  collector.answer = (...given) => setTimeout(() => taking(...given), 100);
  const [{ totals }] = await Promise.all([send(), send(), send()]);
  expectTotalsOnce(collector.spans, totals);
});
