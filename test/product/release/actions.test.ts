// The commands that write, and the files that they write, as in the release.
import { join } from "node:path";
import { describe, test } from "vitest";
import { read } from "../../support/lagan.ts";
import { recordsIn } from "../../support/transcript.ts";
import { expectAsReleased, golden, sha256 } from "./golden.ts";
import { fullScene, onWindows, type Scene } from "./scene.ts";
import { MINUTE_MS, NOW } from "./sessions.ts";

const ledgerOf = (scene: Scene) => recordsIn(read(join(scene.store, "ledger.jsonl")));
const forksOf = (scene: Scene) => ledgerOf(scene).filter(({ kind }) => kind === "fork");

describe.skipIf(onWindows)("as released", () => {
  test("trim and recall", async () => {
    const scene = await fullScene();
    const pinned = golden("trim", scene);
    await pinned.both(["trim --dry-run --explain", "trim $unpriced --dry-run"]);
    await pinned.run("trim --dry-run", { env: { LAGAN_LEVEL: "safe", LAGAN_KEEP: "1" } });
    await pinned.run("trim --dry-run --keep 0 --min-size 4k --no-rule duplicate");
    for (const line of [
      "trim",
      "trim --json --level safe",
      "trim --json --level max",
      "trim $compacted --resume -- --model opus",
      "trim $damaged --out fork.jsonl",
    ]) {
      scene.now += MINUTE_MS;
      await pinned.run(line);
    }
    const [first, , third] = forksOf(scene);
    Object.assign(scene.names, { fork: first.forkId, id: first.ids[0] });
    await pinned.each([
      "trim",
      "trim $fork",
      "context $fork",
      "recall $id --lines 2-4",
      "recall $id --grep 39[89]",
    ]);
    await pinned.both(["savings", "tree"]);
    await pinned.run("recall $id --json --lines 1-2");
    const [id] = third.ids;
    pinned.value(`recall ${id}`, sha256((await scene.run(`recall ${id}`)).bytes));
    pinned.value("the ledger", forksOf(scene));
    await expectAsReleased(pinned);
  });

  test("snapshot, branch, tree, export, import, delete and gc", async () => {
    const scene = await fullScene();
    const pinned = golden("snapshots", scene);
    const step = async (...lines: string[]) => {
      for (const line of lines) {
        scene.now += MINUTE_MS;
        await pinned.run(line);
      }
    };
    const nameForks = () => {
      for (const { forkId, branch } of forksOf(scene)) {
        pinned.isRandom(forkId, `id of ${branch.name}`);
        pinned.isRandom(forkId.slice(0, 8), `short id of ${branch.name}`);
      }
    };
    await step(
      'snapshot study -d "Before the fix" -t money,draft',
      "snapshot early $compacted --at 2 --json",
      "branch study --dry-run --explain",
    );
    await step(
      'branch study -n tax --focus "Only the tax."',
      "branch early --json --no-trim -n whole",
      "branch study --level safe -n left right",
    );
    scene.names.tax = forksOf(scene)[0].forkId;
    await step(
      "snapshot later $tax",
      "branch later --json -n again --level max",
      "export later",
      "export study --json -o other.lagan",
      "export later",
    );
    await step("import later.lagan", "import later.lagan -n copy", "import other.lagan --json -n second");
    nameForks();
    await pinned.both(["tree", "tree study"]);
    await pinned.each(["tree tax", "tree -t money"]);
    for (const name of ["study", "early", "later", "copy", "second"])
      pinned.isRandom(await scene.snapshotId(name), `id of ${name}`);
    await pinned.both(["delete copy --dry-run", "delete --session $recorded --dry-run"]);
    await step(
      "delete copy",
      "delete copy --yes",
      "delete second --yes --json",
      "delete --session $rich --yes",
    );
    scene.dateFiles(NOW - 3 * 24 * 60 * MINUTE_MS);
    await pinned.both(["gc --dry-run --recording-days 1"]);
    await step("gc", "gc --json", "tree");
    await expectAsReleased(pinned);
  });

  test("the commands that start the client", async () => {
    const scene = await fullScene();
    const pinned = golden("client", scene);
    const settings = (folder: string) => {
      const { version, kind, options } = JSON.parse(read(join(folder, "lagan.json")));
      pinned.value("lagan.json", { version, kind, options });
    };
    await pinned.each(["run claude --model opus", "run --print claude -p hello", "install"]);
    settings(
      (await pinned.run("run --json --print --policy cold --level max --mid-turn claude")).json.pluginDir,
    );
    settings(join((await pinned.run("install --json --keep 3 --max-context 90k")).json.folder, "lagan"));
    await pinned.both(["uninstall"]);
    await pinned.each(["install", "run claude", "probe effort"], { env: { CLIENT_VERSION: "2.0.1" } });
    await pinned.each([
      "--unattended install",
      "--unattended run claude",
      "--unattended probe cut",
      "--demo probe effort",
      "probe cut --at mid-loop",
      "run vim",
      "run codex",
      "run --proxy --print claude",
      "serve --level max",
      "serve --upstream nowhere",
      "compare",
      "compare --sample",
      "compare --sample --autopilot --runs 2 --max-usd 3",
      "compare --sample --task x",
    ]);
    await expectAsReleased(pinned);
  });
});
