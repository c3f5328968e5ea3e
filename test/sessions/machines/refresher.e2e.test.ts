import { expect, test } from "vitest";
import { clientAvailable } from "../../support/real-client/index.ts";
import { autopilot } from "../../support/autopilot.ts";
import { allBytes, costOn, machine, newFolder } from "./machines.ts";

test.runIf(clientAvailable)(
  "in the real client, the plugin shares a session with no report run there",
  async () => {
    const folder = await newFolder();
    const { api, start } = await autopilot();
    const desk = await machine("desk", folder);
    const client = start({ env: { LAGAN_SHARED: folder, LAGAN_MACHINE: "laptop" } });
    for (const requests of [1, 2]) {
      api.script = [{ text: "Done." }];
      expect((await client.send("Prune the plum orchard.")).result).toBe("Done.");
      const rows = async () => (await costOn(desk, "--by", "machine")).rows;
      await expect.poll(rows, { interval: 500 }).toMatchObject([{ key: "laptop", requests }]);
    }
    await client.end();
    expect(allBytes(folder)).not.toContain("orchard");
  },
);
