// Every route of the dashboard, as the release answered it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { expectAsReleased, golden } from "./golden.ts";
import { fullScene, onWindows, program, type Scene } from "./scene.ts";

/** A child, because the reports run in worker threads, whose clocks only a preloaded script can stop. */
async function startDashboard(scene: Scene) {
  const child = spawn(process.execPath, [program, "ui", "--json", "--port", "0"], {
    env: scene.env(),
    cwd: scene.cwd,
  });
  const closed = once(child, "close");
  scene.box.onDispose(async () => (child.kill(), closed));
  const [firstLine] = await Promise.race([once(child.stdout, "data"), closed]);
  return String(JSON.parse(String(firstLine)).url);
}

describe.skipIf(onWindows)("as released", () => {
  test("the dashboard's routes", async () => {
    const scene = await fullScene();
    const pinned = golden("dashboard", scene);
    await scene.run("snapshot study");
    pinned.isRandom(await scene.snapshotId("study"), "id of study");
    const url = await startDashboard(scene);
    const ask = (route: string, headers = {}) => fetch(new URL(scene.expand(route), url), { headers });
    async function pin(route: string) {
      const response = await ask(`api/${route}`);
      const { error, ...json } = await response.json();
      pinned.value(route, { status: response.status, json, error: error && typeof error });
      if (error) pinned.words(route, `${error}\n`);
      return json;
    }

    for (const route of [
      "about",
      "spend",
      "spend?since=3d&until=yesterday&project=up",
      "sessions",
      "sessions?search=import&sort=cost&reverse=1&limit=2",
      "bill?id=$rich",
      "bill?id=nothing",
      "tree",
      "session?id=$rich",
      "audit?id=$rich",
      "trims?id=$rich",
      "session?id=$recorded",
      "requests",
      "requests?id=$recorded&limit=2",
      "request?id=$recorded&number=9",
      "requestPart?id=$recorded&number=9&path=messages[0]",
      "text?id=$compacted&part0=Tool results&part1=Bash&from=1",
      "autopilot",
      "week",
      "week?project=other",
      "nothing",
      "session?id=nothing",
      "trims?id=$recorded",
      "request?id=$recorded&number=first",
    ])
      await pin(route);

    // Each request for the replay moves it on a little, by as much as the machine's speed allows.
    await expect
      .poll(async () => (await (await ask("api/replay?limit=3")).json()).done, { interval: 1 })
      .toBe(3);
    await pin("replay?limit=3");

    const etag = (await ask("api/bill?id=$rich")).headers.get("etag");
    pinned.value("an unchanged answer", (await ask("api/bill?id=$rich", { "if-none-match": etag })).status);
    for (const file of ["", "dashboard.js", "dashboard.css", "dashboard.svg"]) {
      const { status, headers } = await ask(file);
      pinned.value(`/${file}`, { status, type: headers.get("content-type") });
    }
    await expectAsReleased(pinned);
  });
});
