// `run`, `install` and `statusline`, with a shell script in the client's place.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { until } from "../support/autopilot.ts";
import { filesUnder, read, scratchHome, startLagan, type Home } from "../support/lagan.ts";
import { Builder, bulk, ordinary } from "../support/transcript.ts";

const posix = process.platform !== "win32";

/** A `claude` that gives its version, logs every other call, and then runs `body`. */
function fakeClient(home: Home, version: string, body = "") {
  const log = join(home.home, "calls");
  const script = `#!/bin/sh\necho "$*" >> "${log}"\n[ "$1" = --version ] && echo "${version} (Claude Code)" && exit\n${body}\n`;
  const file = home.write("bin/claude", "");
  rmSync(file);
  writeFileSync(file, script, { mode: 0o755 });
  return { log, env: { PATH: `${dirname(file)}:${home.env.PATH}` } };
}

describe.runIf(posix)("run", () => {
  test("keeps its own options, and passes the rest and the exit code through", async () => {
    const home = await scratchHome();
    const { log, env } = fakeClient(home, "2.1.358", "exit 9");
    expect(
      (
        await home.run(
          ["run", "--policy", "cold", "--level", "max", "claude", "--json", "--level", "x", "--", "-V"],
          { env },
        )
      ).code,
    ).toBe(9);
    const [, pluginDir] = /^--plugin-dir (\S+) --json --level x -- -V$/m.exec(read(log)) ?? [];
    expect(JSON.parse(read(join(pluginDir!, "lagan.json"))).options).toEqual({
      policy: "cold",
      level: "max",
    });
    expect(filesUnder(join(home.home, ".claude"))).toEqual([]);
    expect((await home.run(["run", "vim"], { env })).code).toBe(2);
  });

  test("gives the plugin its flags and the config, but unattended not the config's policy", async () => {
    const home = await scratchHome();
    const phases = [{ commands: ["ship"], effort: "low" }];
    home.write(".lagan/config.json", JSON.stringify({ policy: "auto", phases }));
    const optionsFor = async (...flags: string[]) => {
      const { pluginDir } = await home.json(["run", "--print", ...flags, "claude"]);
      return JSON.parse(read(join(pluginDir, "lagan.json"))).options;
    };
    expect(await optionsFor("--mid-turn", "--max-context", "30k")).toEqual({
      policy: "auto",
      phases,
      midTurn: true,
      maxContext: 30_000,
    });
    expect(await optionsFor("--unattended")).toEqual({ phases, unattended: true });
    expect(await optionsFor("--unattended", "--policy", "cold")).toEqual({
      phases,
      unattended: true,
      policy: "cold",
    });
  });

  test("keeps the cache warm only where a plugin can, and not under a stronger --policy off", async () => {
    const home = await scratchHome();
    home.write(".lagan/config.json", JSON.stringify({ keepWarm: true }));
    const keepsWarm = async (...flags: string[]) => {
      const { pluginDir } = await home.json(["run", "--print", ...flags, "claude"]);
      return JSON.parse(read(join(pluginDir, "lagan.json"))).options.keepWarm;
    };
    expect(await keepsWarm()).toBe(true);
    expect(await keepsWarm("--policy", "off")).toBe(false);
    expect(await keepsWarm("--policy", "off", "--keep-warm")).toBe(true);
    expect(await keepsWarm("--unattended")).toBeUndefined();
    for (const [typed, why] of [
      ["run --keep-warm --optimize claude", "makes no request of its own"],
      ["run --keep-warm codex", "works only in Claude Code"],
      ["install --keep-warm --client pi", "works only in Claude Code"],
      ["serve --optimize --keep-warm", "unknown option"],
    ] as const)
      expect(await home.run(typed.split(" "))).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(why),
      });
  });

  test.for(["INT", "TERM"] as const)("passes SIG%s on", async (signal) => {
    const home = await scratchHome();
    const { env } = fakeClient(
      home,
      "2.1.358",
      `trap "exit 42" ${signal}; touch ready; while :; do sleep 0.05; done`,
    );
    const { child, done } = startLagan(home, ["run", "claude"], { env });
    await until(() => existsSync(join(home.cwd, "ready")));
    child.kill(`SIG${signal}`);
    expect((await done).code).toBe(42);
  });

  test("passes on a signal that comes just as the client starts", async () => {
    const home = await scratchHome();
    const { env } = fakeClient(home, "2.1.358", "exec sleep 5");
    const signalAtStart = home.write(
      "signal.cjs",
      `const children = require("node:child_process");
      const { spawn } = children;
      children.spawn = (...args) => [spawn(...args), process.kill(process.pid, "SIGTERM")][0];`,
    );
    const NODE_OPTIONS = `--require ${JSON.stringify(signalAtStart)}`;
    // The client's end by that signal is reported as 143. Had lagan died of it, there would be no code.
    expect((await home.spawn(["run", "claude"], { env: { ...env, NODE_OPTIONS } })).code).toBe(143);
  });

  test("and install refuse a client without function hooks", async () => {
    const home = await scratchHome();
    const { env } = fakeClient(home, "2.1.99");
    for (const args of [["run", "claude"], ["install"]]) {
      expect(await home.run(args, { env })).toMatchObject({
        code: 3,
        stderr: expect.stringMatching(/2\.1\.99.*lagan trim.*--optimize/),
      });
    }
  });
});

describe.runIf(posix)("unattended", () => {
  test("starts no process, so it signals, launches and installs nothing, and writes nothing under the client's folder", async () => {
    const home = await scratchHome();
    const { log, env } = fakeClient(home, "2.1.358");
    const source = home.save(ordinary());
    const run = (...args: string[]) => home.run(args, { env: { ...env, LAGAN_UNATTENDED: "1" } });
    const inside = [
      ["trim"],
      ["trim", "--out", home.projectDir],
      ["bench", "--out", join(home.projectDir, "a.json")],
      ["cost", "--home", join(home.projectDir, "store")],
    ];
    for (const args of [
      ["run", "claude"],
      ["install"],
      ["uninstall"],
      ["trim", "--out", home.cwd, "--resume"],
      ...inside,
    ]) {
      expect(await run(...args), args.join(" ")).toMatchObject({
        code: 3,
        stderr: expect.stringMatching(/unattended/i),
      });
    }
    for (const args of [[], ["trim", "--dry-run"], ["trim", "--out", home.cwd], ["run", "--print", "claude"]])
      expect((await run(...args)).code).toBe(0);
    expect((await home.run(["--unattended", "install"], { env })).code).toBe(3);
    expect((await run("doctor")).stdout.match(/^ok +guarantee/gm)).toHaveLength(6);
    expect(existsSync(log)).toBe(false);
    expect(filesUnder(join(home.home, ".claude"))).toEqual([source]);
  });
});

test("statusline gives the window, the time left, both prices and what a cut would free", async () => {
  const home = await scratchHome();
  const session = ordinary();
  session.bash("./big", bulk("big", 900));
  session.say("Seen.");

  const transcript = home.save(session.age());
  const line = (input: unknown) => home.run(["statusline"], { stdin: JSON.stringify(input) ?? "" });
  const status = {
    transcript_path: transcript,
    model: { id: "claude-opus-5-6[1m]" },
    context_window: { current_usage: { input_tokens: 1000, cache_read_input_tokens: 99_000 } },
    prompt_cache: { warm: true, ttl: "1h", expires_at: Date.now() / 1000 + 1250 },
  };
  const first = (await line(status)).stdout;
  expect(first).toMatch(
    /^100k tokens · cache 20m · next ~\$0\.020 warm, ~\$0\.80 cold · cut frees ~1\dk · 10% of the 967k summary point\n$/,
  );
  expect((await line(status)).stdout).toBe(first);
  expect((await line({ ...status, prompt_cache: undefined, model: { id: "other-1\x1b" } })).stdout).toMatch(
    /^100k tokens · cache cold · unpriced/,
  );
  expect((await line({})).stdout).toBe("no request yet\n");
  expect(await line(undefined)).toMatchObject({ code: 2, stderr: expect.stringContaining("statusLine") });
});

test("statusline offers no cut that would add more than it takes", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Look.");
  for (let i = 0; i < 5; i++) session.bash(`ls ${i}`, "a.ts\nb.ts\n");
  const stdin = JSON.stringify({ transcript_path: home.save(session.age(12)) });
  const { stdout } = await home.run(["statusline"], { stdin });
  expect(stdout).toContain("summary point");
  expect(stdout).not.toContain("cut frees");
});

describe.runIf(posix)("install", () => {
  const ENABLED = `[ "$2" = list ] && echo '[{"id":"lagan@lagan","enabled":true}]' || echo '[]'`;
  const checks = async (home: Home, name: string, options: object) =>
    JSON.parse((await home.run(["doctor", "--json"], options)).stdout).checks.filter(
      (check: any) => check.name === name,
    );

  test("remembers flags, and not the environment", async () => {
    const home = await scratchHome();
    const { env } = fakeClient(home, "2.1.358", ENABLED);
    const { folder } = await home.json(["install", "--keep", "3"], { env: { ...env, LAGAN_LEVEL: "max" } });
    expect(JSON.parse(read(join(folder, "lagan/lagan.json"))).options).toEqual({ keep: 3 });
  });

  test("is not undone by uninstall --demo", async () => {
    const home = await scratchHome();
    const { env } = fakeClient(home, "2.1.358", ENABLED);
    const { folder } = await home.json(["install"], { env });
    expect([(await home.run(["uninstall", "--demo"], { env })).code, existsSync(folder)]).toEqual([2, true]);
  });

  test("that failed, or that the client has lost, is not called set up", async () => {
    const home = await scratchHome();
    const { env } = fakeClient(home, "2.1.358", "echo '[]'");
    expect((await home.run(["install"], { env })).code).toBe(1);
    expect(await checks(home, "plugin", { env })).toMatchObject([
      { message: expect.stringContaining("Not installed") },
    ]);
    fakeClient(home, "2.1.358", ENABLED);
    await home.json(["install"], { env });
    fakeClient(home, "2.1.358", "echo '[]'");
    expect(await checks(home, "plugin", { env })).toMatchObject([{ status: "warning" }]);
  });

  test("doctor reads the settings in .claude.json and at the repository's root", async () => {
    const home = await scratchHome();
    const settings = JSON.stringify({ env: { DISABLE_PROMPT_CACHING: "1" } });
    const files = [".claude.json", "repo/.claude/settings.local.json"].map((name) =>
      home.write(name, settings),
    );
    home.write("repo/.git/HEAD", "");
    const found = await checks(home, "cache settings", { cwd: dirname(home.write("repo/web/file", "")) });
    expect(found).toMatchObject(files.map((file) => ({ message: expect.stringContaining(file) })));
  });
});
