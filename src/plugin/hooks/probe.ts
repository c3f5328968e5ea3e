// The hooks of the plugin that `lagan probe` loads: a tool that serves made-up pages, a switch of effort, and a refresh.
import { asCount } from "../../base/json.ts";
import { PROBE_FILE, type ProbeSetup } from "../../clients/claude-code/plugin-files.ts";
import { REFRESH } from "../../core/upkeep/refresh.ts";
import type { Host, On } from "./host.ts";

const state: { setup?: Promise<ProbeSetup>; turn: number } = { turn: 0 };

function loadSetup($: Host): Promise<ProbeSetup> {
  return (state.setup ??= $.fs
    .read(`${$.plugin.root}/${PROBE_FILE}`)
    .then((text) => JSON.parse(text) as ProbeSetup));
}

export function register(on: On): void {
  on("session.start", async ($, event, next) => {
    await $.tool.register({
      name: "page",
      // Tools open the prefix, so no two runs share a cache entry.
      description: `Shows one page of list ${(await loadSetup($)).nonce}.`,
      inputSchema: { type: "object", properties: { number: { type: "number" } }, required: ["number"] },
      isDeferred: false,
      isReadOnly: true,
    });
    return next(event);
  });

  on("tool.check", { tool: "mcp__lagan-probe__page" }, () => ({ decision: "allow" }));

  on("tool.run", { tool: "mcp__lagan-probe__page" }, async ($, event) => ({
    result: (await loadSetup($)).pages[asCount(event.number) - 1] ?? "There is no such page.",
  }));

  on("turn.complete", async ($, event, next) => {
    if (state.turn === 1 && (await loadSetup($)).refreshes) await $.model.complete({ ...REFRESH, from: {} });
    return next(event);
  });

  on("turn.step", async function* ($, event, next) {
    if (event.index === 0) state.turn++;
    const { lower } = await loadSetup($);
    const isLowered = lower?.turn === state.turn && lower.step === event.index;
    return yield* next(isLowered ? { ...event, effort: lower.effort } : event);
  });
}
