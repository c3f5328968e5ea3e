import { expect, test } from "vitest";
import { browse, browserAvailable, startUi } from "../../support/dashboard.ts";
import { bill, prompted } from "../../support/billing.ts";
import { machine, newFolder } from "./machines.ts";

const HOSTILE = "<img src=x onerror=alert(1)>";

test.runIf(browserAvailable)("the dashboard covers every machine, and a label stays text", async () => {
  const folder = await newFolder();
  const far = await machine(HOSTILE, folder);
  const desk = await machine("desk", folder);
  far.save(bill(prompted("far", Date.now() - 20_000), { output: 500_000 }));
  desk.save(bill(prompted("near", Date.now() - 20_000), { output: 1000 }));
  await far.json(["cost"]);
  const ui = await browse(desk, (await startUi(desk)).url);
  await ui.open("");
  expect((await ui.rows("By machine")).map(([label]) => label)).toEqual([HOSTILE, "desk"]);
  expect(await ui.text()).toContain(`It covers 2 machines: desk (this one), ${HOSTILE} (as of`);
});
