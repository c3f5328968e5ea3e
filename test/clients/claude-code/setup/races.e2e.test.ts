import { expect, test } from "vitest";
import { history } from "../../../support/diet-history.ts";
import { read } from "../../../support/lagan.ts";

test("applies that run at once all take effect, and one undo takes them all back", async () => {
  const { home, settings } = await history(20);
  const mine = '{"permissions": {"deny": ["WebFetch"]}}';
  home.write(".claude/settings.json", mine);
  for (let round = 0; round < 3; round++) {
    const names = ["critic", "my jira", "chart", "Sketch", "Timer"];
    await Promise.all(names.map((name) => home.spawnJson(["diet", "--yes", "--apply", name])));
    const { deferred } = JSON.parse(read(`${home.store}/plugin/diet/diet.json`));
    expect(deferred.toSorted()).toEqual(["Sketch", "Timer"]);
    expect((await home.json(["diet", "--undo"])).undone).toHaveLength(4);
    expect(read(settings)).toBe(mine);
  }
});
