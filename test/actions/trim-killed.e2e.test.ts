import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { filesUnder, isRunning, read, scratchHome, startLagan } from "../support/lagan.ts";
import { Builder, bulk, pointerIds, recordsIn } from "../support/transcript.ts";
import { PackReader } from "../../src/store/content/packs.ts";

test("killing trim at any moment leaves no pointer without its content", async () => {
  const session = new Builder();
  session.user("Go.");
  for (let i = 0; i < 400; i++) session.bash(`step ${i}`, bulk(`step ${i}`, 300));
  session.age();

  /** Both times count from the first write. */
  async function trimFor(limitMs?: number) {
    const home = await scratchHome();
    const source = home.save(session);
    const { child, done } = startLagan(home, ["trim"]);
    while (isRunning(child) && readdirSync(home.projectDir).length === 1) await sleep(1);
    const startedAt = performance.now();
    const timer = limitMs === undefined ? undefined : setTimeout(() => child.kill("SIGKILL"), limitMs);
    const { code } = await done;
    const tookMs = performance.now() - startedAt;
    clearTimeout(timer);

    for (const file of filesUnder(home.projectDir)) {
      const reader = new PackReader(home.store);
      const named = pointerIds(read(file)).map((id) => reader.recall(id).bytes.toString());
      for (const text of [
        ...named,
        ...pointerIds(named.join()).map((id) => reader.recall(id).bytes.toString()),
      ])
        expect(text).toMatch(/^(?:step \d+ line 1 |\[lagan:|\{"(?:command|lagan-call)")/);
      if (file.endsWith(".jsonl") && file !== source)
        expect(recordsIn(read(file)).at(-1).type).toBe("lagan-fork");
    }
    expect((await home.json(["trim", session.id])).cuts.length).toBeGreaterThan(400);
    await home.dispose();
    return { code, tookMs };
  }

  // The kills are spread over a whole run, so a slow machine needs no more of them.
  const whole = await trimFor();
  expect(whole.code).toBe(0);
  const codes = [];
  for (let tenth = 0; tenth < 10; tenth++) codes.push((await trimFor((whole.tookMs * tenth) / 10)).code);
  expect(codes).toContain(null);
});
