// With the real client: lagan says that it works only where it does.
import { execFileSync } from "node:child_process";
import { copyFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable } from "../support/real-client/index.ts";
import { autopilot, pathWithClient, said, summariesIn } from "../support/autopilot.ts";
import { entry, read, scratchHome, type Home } from "../support/lagan.ts";

const onPlan = (plan: string) => ({ CLAUDE_CODE_OAUTH_TOKEN: "dummy", CLAUDE_CODE_SUBSCRIPTION_TYPE: plan });

async function finding(home: Home, name: string, variables: Record<string, string> = {}) {
  const { stdout } = await home.run(["doctor", "--json"], {
    env: { PATH: pathWithClient(home), ...variables },
  });
  const check = JSON.parse(stdout).checks.find((each) => each.name === name);
  return `${check?.status}: ${check?.message}`;
}

describe.runIf(process.platform !== "win32" && clientAvailable)("the real client", () => {
  test.for(["team", "max"])("on the plan %s, /lagan trim pays for no summary", async (plan) => {
    const pilot = await autopilot();
    pilot.api.script = pilot.work();
    const client = pilot.start({ env: { ANTHROPIC_API_KEY: undefined, ...onPlan(plan) } });
    await client.send("Work.");
    const { result } = await client.send("/lagan trim");
    await client.send("More.");
    await client.end();
    expect(summariesIn(pilot.api)).toBe(0);
    expect(result).toMatch(plan === "team" ? /cuts nothing.*still work.*administrator/ : /Trimming/);
    expect(said(client).filter((text) => text.includes("bars plugins"))).toHaveLength(
      plan === "team" ? 1 : 0,
    );
  });

  test("install promises no cuts on a Team plan, and doctor finds each way that the plugin breaks", async () => {
    const home = await scratchHome();
    const env = { PATH: pathWithClient(home) };
    const state = home.write(".claude.json", '{"oauthAccount": {"organizationType": "claude_team"}}');
    const { stdout } = await home.run(["install"], { env });
    expect(stdout.replaceAll("\n", " ")).toContain("bars plugins from cutting on a Team plan");
    expect(stdout).not.toContain("From the next session");
    expect(await finding(home, "plugin")).toMatch(/^problem: .*Team plan/);
    rmSync(state);
    expect(await finding(home, "plugin")).toMatch(/^ok: Set up/);

    const { helper } = JSON.parse(read(join(home.store, "plugin/marketplace/lagan/lagan.json")));
    writeFileSync(helper, 'console.log("{}")');
    expect(await finding(home, "plugin")).toMatch(/^warning: It runs another version/);
    writeFileSync(helper, "setTimeout(() => {}, 60_000)");
    expect(await finding(home, "plugin")).toMatch(/^problem: Its helper did not answer within 5 s/);
    rmSync(join(home.store, "program"), { recursive: true });
    expect(await finding(home, "plugin")).toMatch(/^problem: .* is missing/);
    const moved = { LAGAN_HOME: join(home.home, "moved") };
    renameSync(home.store, moved.LAGAN_HOME);
    for (const variables of [moved, {}])
      expect(await finding(home, "plugin", variables)).toMatch(/^problem: .*which is gone/);
    await home.json(["install"], { env: { ...env, ...moved } });
    expect(await finding(home, "plugin", moved)).toMatch(/^ok: /);
  });

  test("stored commands outlive the Node that installed them", async () => {
    const home = await scratchHome();
    const env = { ...home.env, PATH: pathWithClient(home) };
    const node = join(home.home, "old node");
    copyFileSync(process.execPath, node);
    execFileSync(node, [entry, "install", "--status-line"], { env });
    execFileSync(node, [entry, "install", "--client", "codex"], { env });
    rmSync(node);
    const inShell = (command: string) =>
      execFileSync("sh", ["-c", command], { env, input: "{}", encoding: "utf8" });
    const { statusLine } = JSON.parse(read(join(home.home, ".claude/settings.json")));
    expect(inShell(statusLine.command)).toBe("no request yet\n");
    const { recallCommand } = JSON.parse(read(join(home.store, "plugin/marketplace/lagan/lagan.json")));
    expect(inShell(recallCommand.replace("{id}", "--help"))).toContain("lagan recall");
    expect(await finding(home, "codex")).toMatch(/^ok: /);
  });

  test("installing again mends the status line of 0.1.0, and leaves one that the user built around it", async () => {
    const home = await scratchHome();
    const env = { PATH: pathWithClient(home) };
    const dead = `'/gone/it'\\''s/node' ${home.store}/program/0.1.0-0123456789ab/lagan.js statusline`;
    const installedOver = async (command: string) => {
      const file = home.write(
        ".claude/settings.json",
        JSON.stringify({ statusLine: { type: "command", command, padding: 2 } }),
      );
      const before = await finding(home, "status line");
      await home.json(["install"], { env });
      return { before, ...JSON.parse(read(file)).statusLine };
    };
    const { before, command, padding } = await installedOver(dead);
    expect(execFileSync("sh", ["-c", command], { env: home.env, input: "{}", encoding: "utf8" })).toBe(
      "no request yet\n",
    );
    expect([before, padding]).toEqual([expect.stringMatching(/^problem: /), 2]);
    expect((await installedOver(`${dead} | cut -c1-40`)).command).toBe(`${dead} | cut -c1-40`);
  });
});
