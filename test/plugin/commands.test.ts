import { spawnSync } from "node:child_process";
import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable, runClient, startClient } from "../client/index.ts";
import {
  autopilot,
  bash,
  coldSession,
  expectClean,
  pathWithClient,
  pointersIn,
  said,
  sent,
  until,
} from "../support/autopilot.ts";
import { entry, filesUnder, read, scratchHome, startLagan, type Home } from "../support/lagan.ts";
import { bulk, ordinary } from "../support/transcript.ts";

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

  test("and install refuse a client without function hooks", async () => {
    const home = await scratchHome();
    const { env } = fakeClient(home, "2.1.99");
    for (const args of [["run", "claude"], ["install"]]) {
      expect(await home.run(args, { env })).toMatchObject({
        code: 3,
        stderr: expect.stringMatching(/no function hooks.*lagan trim.*proxy/),
      });
    }
  });
});

test.runIf(posix && clientAvailable)(
  "install and uninstall can be repeated, survive an upgrade, and leave other settings alone",
  async () => {
    const pilot = await autopilot();
    const { home, api } = pilot;
    const env = { PATH: pathWithClient(home) };
    const mine = { hooks: { Stop: [{ hooks: [{ type: "command", command: "true" }] }] }, env: { MINE: "1" } };
    const settings = home.write(".claude/settings.json", JSON.stringify(mine));
    const copy = join(home.home, "old-lagan");
    cpSync(dirname(entry), join(copy, "dist"), { recursive: true });
    writeFileSync(join(copy, "package.json"), '{"type":"module"}');
    rmSync(join(home.store, "program"), { recursive: true });
    const install = () =>
      spawnSync(process.execPath, [join(copy, "dist", "lagan.js"), "install"], {
        env: { ...home.env, ...env },
        encoding: "utf8",
      });
    expect(install()).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/is installed[^]*thinking[^]*rewind[^]*transcript file grows/),
    });
    expect((await home.run(["doctor"], { env })).stdout).toContain("plugin: Set up.");
    const once = read(settings);
    expect(install()).toMatchObject({ status: 0, stdout: expect.stringContaining("up to date") });
    expect(read(settings)).toBe(once);
    rmSync(copy, { recursive: true });

    const resume = await coldSession(pilot);
    home.write(".lagan/config.json", '{"policy": "off"} // for now');
    await runClient(home, api, { prompt: "Off.", resume, args: ["--fork-session"] });
    expect(pointersIn(api.mainRequests.at(-1))).toBe(0);
    await runClient(home, api, {
      prompt: "On.",
      resume,
      args: ["--fork-session"],
      env: { LAGAN_POLICY: "cold" },
    });
    expect(pointersIn(api.mainRequests.at(-1))).toBe(3);
    // Loaded for a run as well as installed, it still cuts once.
    rmSync(join(home.store, "config.json"));
    const both = pilot.start({ resume });
    await both.send("Both.");
    await both.end();
    expect(said(both)).toEqual([expect.stringContaining("Cut about")]);
    expectClean(api);

    for (const outcome of ["is removed", "was not installed"])
      expect((await home.run(["uninstall"], { env })).stdout).toContain(outcome);
    expect(JSON.parse(read(settings))).toEqual({ ...mine, enabledPlugins: {}, extraKnownMarketplaces: {} });
    const after = startClient(home, api);
    await after.send("Hello.");
    expect(JSON.stringify(api.mainRequests.at(-1)?.body.tools)).not.toContain("lagan");

    writeFileSync(settings, '{"permissions":');
    expect((await home.run(["install"], { env })).code).toBe(1);
    expect(read(settings)).toBe('{"permissions":');
  },
);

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
        stderr: expect.stringContaining("Unattended"),
      });
    }
    for (const args of [[], ["trim", "--dry-run"], ["trim", "--out", home.cwd], ["run", "--print", "claude"]])
      expect((await run(...args)).code).toBe(0);
    expect((await home.run(["--unattended", "install"], { env })).code).toBe(3);
    expect((await run("doctor")).stdout.match(/^ok +guarantee/gm)).toHaveLength(6);
    expect(existsSync(log)).toBe(false);
    expect(filesUnder(join(home.home, ".claude"))).toEqual([source]);
  });

  test.runIf(clientAvailable)(
    "without --policy, shows the model nothing, cuts nothing and blocks no summary",
    async () => {
      const pilot = await autopilot("--unattended");
      const { home, api, large } = pilot;
      home.write(".lagan/config.json", '{"policy": "auto"}');
      const client = pilot.start({
        resume: await coldSession(pilot),
        env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" },
      });
      api.script = [{ tools: [bash("cat big0"), large(), large()] }];
      await client.send("I am back.");
      expect(
        api.requests.filter(({ raw }) => /mcp__lagan|\[lagan|\/lagan\b(?!-)/.test(raw.toString())),
      ).toHaveLength(0);
      expect(api.requests.filter((request) => request.class === "compaction")).toHaveLength(1);
    },
  );

  test.runIf(clientAvailable)("with --policy, shows the model only pointers and recall", async () => {
    const pilot = await autopilot("--unattended", "--policy", "cold");
    const client = pilot.start({ resume: await coldSession(pilot) });
    pilot.api.script = [1, 2].map(() => ({ tools: [bash("cat big0")] }));
    await client.send("I am back.");
    const last = pilot.api.mainRequests.at(-1);
    expect(sent(last).match(/\[lagan/g)).toHaveLength(3);
    expect(sent(last).split("big0 line 600")).toHaveLength(3);
    expect(last?.body.tools?.filter(({ name }) => name?.includes("lagan"))).toHaveLength(1);
  });
});

test("statusline gives the window, the time left, both prices and what a cut would free", async () => {
  const home = await scratchHome();
  const session = ordinary();
  session.bash("./big", bulk("big", 900));
  session.say("Seen.");

  const transcript = home.save(session.age());
  const line = (input: unknown) =>
    spawnSync(process.execPath, [entry, "statusline"], {
      env: home.env,
      input: JSON.stringify(input),
      encoding: "utf8",
    });
  const status = {
    transcript_path: transcript,
    model: { id: "claude-opus-5-6[1m]" },
    context_window: { current_usage: { input_tokens: 1000, cache_read_input_tokens: 99_000 } },
    prompt_cache: { warm: true, ttl: "1h", expires_at: Date.now() / 1000 + 1250 },
  };
  const first = line(status).stdout;
  expect(first).toMatch(/^100k tokens · cache 20m · next ~\$0\.020 warm, ~\$0\.80 cold · cut frees ~1\dk\n$/);
  expect(line(status).stdout).toBe(first);
  expect(line({ ...status, prompt_cache: undefined, model: { id: "other\x1b" } }).stdout).toMatch(
    /^100k tokens · cache cold · unpriced/,
  );
  expect(line({}).stdout).toBe("no request yet\n");
  expect(line(undefined)).toMatchObject({ status: 2, stderr: expect.stringContaining("statusLine") });
});
