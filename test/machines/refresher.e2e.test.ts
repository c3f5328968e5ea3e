import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { clientAvailable } from "../client/index.ts";
import { autopilot } from "../support/autopilot.ts";
import { allBytes, costOn, machine, newFolder } from "./machines.ts";

test.runIf(clientAvailable)(
  "in the real client, the plugin shares a session with no report run",
  async () => {
    const folder = await newFolder();
    const { api, start } = await autopilot();
    api.script = [{ text: "Done." }];
    const client = start({ env: { LAGAN_SHARED: folder, LAGAN_MACHINE: "laptop" } });
    expect((await client.send("Prune the plum orchard.")).result).toBe("Done.");
    await expect.poll(() => readdirSync(folder).some((name) => name.endsWith(".lagan"))).toBe(true);
    await client.end();
    const { rows } = await costOn(await machine("desk", folder), "--by", "machine");
    expect(rows).toMatchObject([{ key: "laptop", requests: 1 }]);
    expect(allBytes(folder)).not.toContain("orchard");
  },
);
