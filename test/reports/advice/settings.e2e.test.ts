// Each setting that advice names does in the real client what advice says, and what the client records is read.
import { expect, test } from "vitest";
import { claudeCode } from "../../../src/clients/claude-code/client.ts";
import { chosenClient } from "../../../src/clients/registry.ts";
import type { OverviewReport } from "../../../src/reports/overview.ts";
import { clientAvailable, runClient } from "../../support/real-client/index.ts";
import { available, stage } from "../../support/real-client/other-clients.ts";
import { agent, effortOf } from "../../support/autopilot.ts";
import { scratchHome } from "../../support/lagan.ts";
import { scratchApi } from "../../support/wire.ts";

const levers = claudeCode.levers!;

/** Runs these commands as one, with a subagent. */
async function runWith(...commands: string[]) {
  const home = await scratchHome();
  const api = await scratchApi();
  const words = commands
    .flatMap((command) => command.split(" "))
    .filter((word) => !/^(?:claude|-p)$/.test(word));
  const env = Object.fromEntries(words.filter((word) => word.includes("=")).map((word) => word.split("=")));
  api.script = [{ tools: [agent("Look around.")] }, { text: "Seen." }, { text: "Done." }];
  await runClient(home, api, {
    prompt: "Go.",
    env,
    args: words.filter((word) => !word.includes("=")),
    allowedTools: ["Agent"],
  });
  const subagent = api.requests.find((request) => request.class === "subagent")!;
  return { home, main: api.mainRequests[0]!, subagent };
}

const hasHourCache = ({ body }: { body: object }) => JSON.stringify(body).includes('"ttl":"1h"');

test.skipIf(!clientAvailable)(
  "the real client's effort, subagents and headless runs get advice that it follows",
  async () => {
    const before = await runWith(levers.withEffort!("xhigh"), levers.withLifetime!("1h", "subagents"));
    expect([hasHourCache(before.main), hasHourCache(before.subagent)]).toEqual([false, true]);
    const { advice }: OverviewReport = await before.home.json([]);
    const commandOf = (name: string) => advice.find(({ lever }) => lever === name)!.command;
    expect(commandOf("effort")).toBe("claude --effort high");

    const after = await runWith(
      commandOf("headless"),
      commandOf("subagents"),
      levers.withLifetime!("1h", "main"),
      levers.withModel!("claude-opus-5-5"),
    );
    expect([after.main.body.model, effortOf(after.main), hasHourCache(after.main)]).toEqual([
      "claude-opus-5-5",
      "low",
      true,
    ]);
    expect(after.subagent.body.model).toBe(levers.cheaperSubagents!.model);
  },
);

test.skipIf(!available).for([
  ["codex", ["effort", "headless"]],
  ["pi", ["effort"]],
] as const)("the real %s takes its setting for effort, and records it", async ([name, expected]) => {
  const client = await stage(name, "openai");
  const [, ...before] = chosenClient(name).levers!.withEffort!("high").split(" ");
  await client.turn("Go.", [{ text: "Done. ".repeat(2000) }], { before });
  const { advice }: OverviewReport = await client.json();
  expect(advice.map(({ lever }) => lever).toSorted()).toEqual(expected);
  expect(advice.find(({ lever }) => lever === "effort")).toMatchObject({
    title: expect.stringContaining(`In ${name}: Lower effort from high to medium`),
    basis: "at-stake",
  });
});
