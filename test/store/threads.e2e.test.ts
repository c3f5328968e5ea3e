// What only real threads and signals can show about the store.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { packTar } from "modern-tar";
import { expect, test } from "vitest";
import { entry, scratchHome, startLagan } from "../support/lagan.ts";
import { ordinary } from "../support/transcript.ts";

test("threads of one process can all write through the library", async () => {
  const home = await scratchHome();
  const files = Array.from({ length: 40 }, (_, i) => home.save(ordinary(`session ${i}`)));
  const script = home.write(
    "threads.mjs",
    `import { isMainThread, Worker, workerData } from "node:worker_threads";
    import * as lagan from "${pathToFileURL(join(entry, "../index.js")).href}";
    const files = ${JSON.stringify(files)};
    if (isMainThread) for (let i = 0; i < 4; i++) new Worker(new URL(import.meta.url), { workerData: i });
    else for (const file of files.slice(workerData * 10, workerData * 10 + 10))
      lagan.applyTrim(lagan.planTrim(lagan.readSession(file), lagan.cutOptions(), String), { home: lagan.laganHome() });`,
  );
  execFileSync(process.execPath, [script], { env: home.env });
  expect(readdirSync(home.projectDir)).toHaveLength(80);
});

test.skipIf(process.platform === "win32")("Ctrl-C in an import leaves nothing behind", async () => {
  const home = await scratchHome();
  const temporary = join(home.home, "temporary");
  mkdirSync(temporary);
  const data = Buffer.alloc(300 << 20, "private ");
  const archive = home.write(
    "big.cmv",
    gzipSync(await packTar([{ header: { name: "session/a.jsonl", size: data.length }, data }]), { level: 1 }),
  );
  const { child, done } = startLagan(home, ["import", archive], { env: { TMPDIR: temporary } });
  await expect.poll(() => readdirSync(temporary, { recursive: true }).length, { interval: 5 }).toBe(2);
  child.kill("SIGINT");
  expect((await done).stderr).toContain("interrupted");
  expect(readdirSync(temporary)).toEqual([]);
});
