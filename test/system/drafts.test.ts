import { existsSync, mkdtempSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { MINUTE_MS } from "../../src/base/time.ts";
import { writeWhole } from "../../src/system/drafts.ts";

test("a writer removes abandoned drafts, but a run of writes into one folder looks for them only once", () => {
  const folder = mkdtempSync(join(tmpdir(), "lagan-"));
  onTestFinished(() => {
    vi.useRealTimers();
    rmSync(folder, { recursive: true });
  });
  vi.useFakeTimers({ toFake: ["Date"] });
  const draft = join(folder, ".lagan-0123456789abcdef.tmp");
  function outlivesWrite() {
    writeFileSync(draft, "left behind");
    utimesSync(draft, 1, 1);
    writeWhole(join(folder, "file"), "text");
    return existsSync(draft);
  }
  expect(outlivesWrite()).toBe(false);
  expect(outlivesWrite()).toBe(true);
  vi.advanceTimersByTime(MINUTE_MS);
  expect(outlivesWrite()).toBe(false);
});
