import { renameSync, rmSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { filesUnder, installedHome, scratchHome, type Home, type RunOptions } from "../../support/lagan.ts";
import { ordinary } from "../../support/transcript.ts";

async function findings(home: Home, name: string, options?: RunOptions) {
  const { stdout } = await home.run(["doctor", "--json"], { env: { PATH: home.cwd, ...options?.env } });
  const checks: { name: string; status: string; message: string }[] = JSON.parse(stdout).checks;
  return checks.filter((check) => check.name === name).map(({ status, message }) => `${status}: ${message}`);
}

test("doctor names the client, the folders, the prices' age and the store's growth", async () => {
  const home = await installedHome();
  home.save(ordinary());
  await home.json(["trim"], { now: "2026-12-01T09:00:00Z" });
  expect(await home.screen(["savings"])).toMatchSnapshot();
  const longAgo = new Date(Date.now() - 15 * 86_400_000);
  for (const file of filesUnder(home.store)) utimesSync(file, longAgo, longAgo);
  expect((await home.run(["doctor"], { env: { PATH: home.cwd } })).code).toBe(0);
  expect(await findings(home, "transcripts")).toEqual([expect.stringMatching(/^ok: 2 /)]);
  expect(await findings(home, "client")).toEqual([expect.stringContaining("2.1.358")]);
  expect(await findings(home, "cache settings")).toEqual([expect.stringMatching(/^ok: /)]);
  expect(await findings(home, "prices")).toEqual([expect.stringMatching(/\d{4}-\d\d-\d\d, \d+ days?/)]);
  expect(await findings(home, "store")).toEqual([expect.stringMatching(/^ok: .*\d \w+ a week\. 6 /)]);
  expect(await findings(home, "plugin")).toEqual([expect.stringContaining("Not installed")]);
  rmSync(join(home.store, "packs"), { recursive: true });
  expect(await findings(home, "store")).toContainEqual(expect.stringMatching(/^problem: 6 pointers/));
});

test("doctor finds settings that defeat the cache, and the line of a broken one", async () => {
  const home = await scratchHome();
  home.write(".claude/settings.json", '\ufeff{\r\n// mine\r\n"env": {"DISABLE_PROMPT_CACHING": "1",},}');
  expect(await findings(home, "cache settings", { env: { FORCE_PROMPT_CACHING_5M: "true" } })).toEqual([
    expect.stringMatching(/^warning: FORCE_PROMPT_CACHING_5M in the environment/),
    expect.stringMatching(/^warning: DISABLE_PROMPT_CACHING in .*settings\.json/),
  ]);
  home.write(".claude/settings.json", '{\n"env": }');
  expect(await findings(home, "cache settings")).toEqual([
    expect.stringMatching(/^problem: .*settings\.json:2:/),
  ]);
});

test("doctor reports lagan's own broken config, and goes on", async () => {
  const home = await scratchHome();
  home.write(".lagan/config.json", '{\n"keep": "many"}');
  expect(await findings(home, "config")).toEqual([expect.stringMatching(/^problem: .*config\.json:2: keep/)]);
  expect(await findings(home, "prices")).toHaveLength(1);
});

test.for(["pi", "opencode", "codex"])("doctor tries out what was installed in %s", async (client) => {
  const home = await scratchHome();
  await home.json(["install", "--client", client], { env: { PATH: home.cwd } });
  expect(await findings(home, client)).toEqual([expect.stringMatching(/^ok: /)]);
  const copy = dirname(filesUnder(join(home.store, "program"))[0]!);
  rmSync(join(copy, "scan-worker.js"));
  expect(await findings(home, client)).toEqual([expect.stringMatching(/^warning: .*incomplete copy/)]);
  rmSync(copy, { recursive: true });
  expect(await findings(home, client)).toEqual([expect.stringMatching(/^problem: .* is missing/)]);
  const moved = join(home.home, "moved");
  renameSync(home.store, moved);
  expect(await findings(home, client, { env: { LAGAN_HOME: moved } })).toEqual([
    expect.stringMatching(/^problem: It was set up for the store in/),
  ]);
});
