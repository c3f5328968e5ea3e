// Each client's threshold, from settings as its users write them.
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { CLIENTS } from "../../src/clients/registry.ts";
import { findSender } from "../../src/clients/sender.ts";
import type { ClientFacts } from "../../src/clients/summarising.ts";
import { modelTable } from "../../src/core/billing/models.ts";
import { scratchHome } from "../support/lagan.ts";

afterEach(() => void vi.unstubAllEnvs());

const SONNET = "claude-sonnet-4-6";
const limited = (compaction = {}) => ({
  compaction,
  provider: {
    openai: { models: { "gpt-5.5": { limit: { context: 400_000, input: 272_000, output: 128_000 } } } },
  },
});

test.for<
  [program: string, model: string, ClientFacts, files: Record<string, string | object>, threshold: number]
>([
  ["codex_exec", "gpt-5.5", {}, {}, 244_800],
  ["codex_exec", "gpt-5.5", { windowTokens: 121_600 }, {}, 115_200],
  [
    "codex_exec",
    "gpt-5.5",
    {},
    { "codex/config.toml": "\uFEFFmodel_auto_compact_token_limit = 90_000\r\n" },
    90_000,
  ],
  ["codex_exec", "gpt-5.5", {}, { "codex/config.toml": "model_auto_compact_token_limit = 900000" }, 244_800],
  ["codex_exec", "gpt-5.5", {}, { "codex/config.toml": "not TOML" }, 244_800],
  ["pi", SONNET, {}, {}, 983_616],
  ["pi", "gpt-5.5", {}, {}, 255_616],
  ["pi", SONNET, { windowTokens: 200_000 }, { "pi/settings.json": "{" }, 183_616],
  ["pi", SONNET, {}, { "pi/settings.json": { compaction: { enabled: false } } }, Infinity],
  [
    "pi",
    SONNET,
    {},
    {
      "pi/settings.json": { compaction: { reserveTokens: 1 } },
      "work/.pi/settings.json": { compaction: { reserveTokens: 700_000 } },
    },
    300_000,
  ],
  [
    "pi",
    SONNET,
    {},
    {
      "pi/settings.json": {
        compaction: { modelOverrides: { [`anthropic/${SONNET}`]: { reserveTokens: 400_000 } } },
      },
    },
    600_000,
  ],
  ["opencode", SONNET, { version: "1.19.5" }, {}, 968_000],
  ["opencode", SONNET, { version: "2.2.5" }, {}, 850_000],
  ["opencode", "gpt-5.5", { version: "1" }, { "config/opencode/opencode.jsonc": limited() }, 252_000],
  ["opencode", "gpt-5.5", { version: "1" }, { "cache/opencode/models.json": limited().provider }, 252_000],
  ["opencode", "gpt-5.5", { version: "2" }, { "work/opencode.json": limited({ buffer: 72_000 }) }, 200_000],
  ["opencode", "gpt-5.5", { version: "2" }, { "work/opencode.json": limited({ auto: false }) }, Infinity],
])("%s on %s, with %j and %j, summarises at %d", async ([program, model, facts, files, threshold]) => {
  const home = await scratchHome();
  const folders = {
    CODEX_HOME: "codex",
    PI_CODING_AGENT_DIR: "pi",
    XDG_CONFIG_HOME: "config",
    XDG_CACHE_HOME: "cache",
  };
  for (const [name, folder] of Object.entries(folders)) vi.stubEnv(name, join(home.home, folder));
  vi.stubEnv("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "100000");
  for (const [name, content] of Object.entries(files))
    home.write(name, typeof content === "string" ? content : JSON.stringify(content));

  const summariser = findSender(CLIENTS, program)!.summariser(modelTable()(model), {
    ...facts,
    project: join(home.home, "work"),
  });
  expect(summariser).toMatchObject({ thresholdTokens: threshold, idleTokens: Infinity });
});
