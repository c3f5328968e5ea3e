import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectPartsToAddUp, scratchHome } from "../../support/lagan.ts";
import { otherClients } from "./corpus.ts";

test.for([
  ["codex", [2887, 16_472_724, 226_723_584, 0, 860_220]],
  ["pi", [1937, 987_900, 194_884_993, 7_897_707, 496_180]],
  ["opencode", [769, 7_485_548, 39_844_610, 0, 198_147]],
] as const)("%s: the totals are the corpus's, and each window adds up", async ([client, expected]) => {
  const home = await scratchHome();
  const where = ["--dir", join(otherClients, client)];
  const { totals } = await home.json(["cost", ...where]);
  const { requests, inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens } = totals;
  expect([requests, inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens]).toEqual(expected);

  const { sessions } = await home.json(["sessions", ...where]);
  expect(sessions.length).toBeGreaterThan(10);
  for (const { id } of sessions) {
    const { parts, totalTokens } = await home.json(["context", id, ...where]);
    expectPartsToAddUp(parts, totalTokens);
  }
  const { policies } = await home.json(["bench", "--all", ...where]);
  const { savedVsClientPercent } = policies.find(({ name }: { name: string }) => name === "auto");
  console.log(`${client}: auto is ${savedVsClientPercent.toFixed(1)}% below the client, modelled`);
});

// Counted in the files' text, with none of lagan's readers. A summary that ends a session changes no request.
test.for([
  ["codex", /"type":"compacted"/g, '"last_token_usage"', 9],
  ["pi", /"type":"compaction"/g, '"role":"assistant"', 5],
  ["opencode", /"type": ?"compaction"/g, '"tokens"', 0],
] as const)(
  '%s: "as it ran" counts the summaries that the files record',
  async ([client, summary, request, expected]) => {
    const folder = join(otherClients, client);
    const recorded = readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8"))
      .flatMap((text) => text.slice(0, text.lastIndexOf(request)).match(summary) ?? []);
    expect(recorded).toHaveLength(expected);
    // With a model named, a session on an unpriced one is replayed too.
    const flags = ["--all", "--dir", folder, "--model", "claude-opus-5-6"];
    const { policies } = await (await scratchHome()).json(["bench", ...flags]);
    expect(policies.find(({ name }: { name: string }) => name === "billed").summaries).toBe(recorded.length);
  },
);
