import { spawnSync } from "node:child_process";
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { clientAvailable, runClient, startClient } from "../support/real-client/index.ts";
import {
  autopilot,
  coldSession,
  expectClean,
  pathWithClient,
  pointersIn,
  said,
  WORK_MARKS,
} from "../support/autopilot.ts";
import { entry, read } from "../support/lagan.ts";

test.runIf(process.platform !== "win32" && clientAvailable)(
  "install and uninstall can be repeated, survive an upgrade, and leave other settings alone",
  async () => {
    const pilot = await autopilot();
    const { home, api } = pilot;
    const env = { PATH: pathWithClient(home) };
    const mine = { hooks: { Stop: [{ hooks: [{ type: "command", command: "true" }] }] }, env: { MINE: "1" } };
    // The client's own commands would change the order, the line ends, the number and the mode's name, and drop the bad rule.
    const spelled = `\ufeff{\r\n\t"zz": 1.0, "permissions": {"deny": ["Bad("], "defaultMode": "manual"},\r\n\t${JSON.stringify(mine).slice(1)}\r\n`;
    const settings = home.write(".claude/settings.json", spelled);
    const copy = join(home.home, "old-lagan");
    cpSync(dirname(entry), join(copy, "dist"), { recursive: true });
    writeFileSync(join(copy, "package.json"), '{"type":"module"}');
    rmSync(join(home.store, "program"), { recursive: true });
    const install = () =>
      spawnSync(process.execPath, [join(copy, "dist", "lagan.js"), "install"], {
        env: { ...home.env, ...env },
        encoding: "utf8",
      });
    const first = install();
    expect([first.status, first.stdout]).toMatchSnapshot("install");
    expect((await home.run(["doctor"], { env })).stdout).toContain("plugin: Set up.");
    const once = read(settings);
    const again = install();
    expect([again.status, again.stdout.split(".")[0]]).toMatchSnapshot("install again");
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
    expect(pointersIn(api.mainRequests.at(-1))).toBe(WORK_MARKS);
    // Loaded for a run as well as installed, it still cuts once.
    rmSync(join(home.store, "config.json"));
    const both = pilot.start({ resume });
    await both.send("Both.");
    await both.end();
    expect([said(both).length, pointersIn(api.mainRequests.at(-1))]).toEqual([1, WORK_MARKS]);
    expectClean(api);

    const uninstall = async () => (await home.run(["uninstall"], { env })).stdout.split(".")[0];
    expect([await uninstall(), await uninstall()]).toMatchInlineSnapshot(`
      [
        "The plugin is removed",
        "The plugin was not installed",
      ]
    `);
    expect(read(settings)).toBe(spelled);
    const after = startClient(home, api);
    await after.send("Hello.");
    expect(JSON.stringify(api.mainRequests.at(-1)?.body.tools)).not.toContain("lagan");

    writeFileSync(settings, '{"permissions":');
    expect((await home.run(["install"], { env })).code).toBe(1);
    expect(read(settings)).toBe('{"permissions":');
  },
);
