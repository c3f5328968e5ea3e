import fs from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { StoredContent } from "../../src/proxy/optimise/stored-content.ts";
import { resolveOptimising } from "../../src/proxy/optimising.ts";
import type { Workspace } from "../../src/sessions/workspace.ts";
import { withLease } from "../../src/store/content/leases.ts";
import { packsFolder, programFolder } from "../../src/store/home.ts";
import { scratchHome } from "../support/lagan.ts";
import { Builder, uuidOf } from "../support/transcript.ts";

test("a request waits for no search of Codex's folders once Claude Code's transcript has answered", async () => {
  const scratch = await scratchHome();
  const session = new Builder();
  session.user("Go.");
  session.say("Gone.");
  scratch.save(session);
  const rollouts = join(scratch.home, "codex", "sessions");
  fs.mkdirSync(rollouts, { recursive: true });
  vi.stubEnv("CODEX_HOME", dirname(rollouts));
  const listing = vi.spyOn(fs, "readdirSync");
  onTestFinished(() => {
    listing.mockRestore();
    vi.unstubAllEnvs();
  });
  const hasSearchedCodex = () => listing.mock.calls.some(([folder]) => folder === rollouts);

  const home = join(scratch.home, "store");
  const workspace: Partial<Workspace> = { home, config: {}, roots: [dirname(scratch.projectDir)] };
  const source = { home, programDir: programFolder(home), version: "0.0.0" };
  const context = { source, clients: [], clientArgs: [], notice: () => undefined, warn: () => undefined };
  const { lastAnsweredAt } = resolveOptimising(workspace as Workspace, { optimize: true }, context);

  expect(lastAnsweredAt(session.id)).toBe(Date.parse(JSON.parse(session.lines().at(-1)!).timestamp));
  expect(hasSearchedCodex()).toBe(false);
  expect(lastAnsweredAt(uuidOf("another"))).toBeUndefined();
  expect(hasSearchedCodex()).toBe(true);
});

test("a pack that cannot be cleared away does not leave the proxy holding the store's lease", async () => {
  const home = join((await scratchHome()).home, "store");
  const write = () =>
    new StoredContent(home).withPack((pack) => {
      pack.put({ kind: "text", bytes: Buffer.from("a result") });
      const draft = join(packsFolder(home), fs.readdirSync(packsFolder(home))[0]!);
      fs.rmSync(draft);
      fs.mkdirSync(draft);
    });
  expect(write).toThrow(/directory/);
  expect(withLease(home, "sweep", () => "swept")).toBe("swept");
});
