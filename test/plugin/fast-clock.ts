// Lets hours pass at once for the plugins of a real client, and for the simulated API's cache.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname } from "node:path";
import { DAY_MS } from "../../src/base/time.ts";
import type { SimulatedApi } from "../support/simulated-api/index.ts";
import type { Home } from "../support/lagan.ts";
import { bundle } from "./host/hooks.ts";
import { refreshesIn } from "./pauses.ts";

export async function fastClock(home: Home, api: SimulatedApi) {
  // It starts in the past, so that the pauses do not carry it into the future.
  const jumps = [{ realAt: 0, offsetMs: -DAY_MS }];
  const now = () => Date.now() + jumps.at(-1)!.offsetMs;
  const timers = new Map<ServerResponse, { dueAt: number; requests: number }>();
  const requests = () =>
    api.requests.filter((each) => each.class !== "auxiliary").length + refreshesIn(api).length;
  const server = createServer(({ url }, response) => {
    const [, name, ms] = url!.split("/");
    if (name === "now") return void response.end(String(now()));
    timers.set(response, { dueAt: now() + Number(ms), requests: requests() });
    response.on("close", () => timers.delete(response));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  home.onDispose(async () => server.close().closeAllConnections());
  home.write("clock/hooks/hooks.json", '{"modules": ["./clock.js"]}');
  home.write("clock/hooks/clock.js", bundle(new URL("fast-clock-hooks.ts", import.meta.url), "esm"));
  const manifest = home.write("clock/.claude-plugin/plugin.json", '{"name": "clock", "version": "1.0.0"}');

  function jumpTo(at: number) {
    const ms = Math.max(0, at - now());
    api.clock.advance(ms);
    jumps.push({ realAt: Date.now(), offsetMs: jumps.at(-1)!.offsetMs + ms });
  }

  return {
    args: ["--plugin-dir", dirname(dirname(manifest))],
    env: { FAST_CLOCK: `http://127.0.0.1:${(server.address() as AddressInfo).port}` },
    now,
    /** When the timer that followed the latest request is due. Earlier ones belong to pauses that have ended. */
    dueAt: () => [...timers.values()].findLast((timer) => timer.requests === requests())?.dueAt ?? Infinity,
    hasTimers: () => timers.size > 0,
    /** Runs the timers that are then due. */
    moveTo(at: number) {
      jumpTo(at);
      for (const [response, { dueAt }] of timers)
        if (dueAt <= now() && timers.delete(response)) response.end("0");
    },
    /** The client and lagan's helper stamp their files by the real clock. */
    restamp(file: string) {
      const restamped = readFileSync(file, "utf8").replace(
        /"(timestamp|at)":"([^"]+Z)"/g,
        (_, key, stamp) => {
          const at = Date.parse(stamp);
          return `"${key}":"${new Date(at + jumps.findLast(({ realAt }) => realAt < at)!.offsetMs).toISOString()}"`;
        },
      );
      writeFileSync(file, restamped);
    },
  };
}
