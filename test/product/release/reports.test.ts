// The commands that only read, as the release answered them.
import { join } from "node:path";
import { describe, test } from "vitest";
import { read } from "../../support/lagan.ts";
import { expectAsReleased, golden, sha256 } from "./golden.ts";
import { emptyScene, fullScene, onWindows } from "./scene.ts";
import { HOUR_MS, NOW } from "./sessions.ts";

describe.skipIf(onWindows)("as released", () => {
  test("the overview, sessions and savings", async () => {
    const scene = await fullScene();
    const pinned = golden("overview", scene);
    await pinned.both(["", "sessions", "savings"]);
    await pinned.each([
      // The second overview reuses the first one's replays.
      "",
      "sessions import --sort size --reverse",
      "sessions --warm",
      "sessions --project other --sort title",
      "sessions --model opus --min-tokens 21k --limit 2 --sort project",
      "sessions --all --sort model --dir $root/home/.claude/projects/-made-up",
    ]);
    await expectAsReleased(pinned);
  });

  test("cost", async () => {
    const pinned = golden("cost", await fullScene());
    const groupings = ["week", "month", "project", "session", "model", "agent", "tool", "cause"];
    await pinned.both(["cost", ...groupings.map((by) => `cost --by ${by}`)]);
    await pinned.each([
      "cost --csv",
      "cost --by session --csv",
      "cost --by tool --depth 1 --csv",
      "cost --by cause --csv",
      "cost --since 7d --project up",
      'cost --json --since "Dec 24" --until yesterday --timezone Pacific/Auckland',
    ]);
    await expectAsReleased(pinned);
  });

  test("context", async () => {
    const scene = await fullScene();
    const pinned = golden("context", scene);
    await pinned.both([
      "context --depth 3",
      "context $compacted",
      "context $damagedFile",
      "context $recorded",
      "context $recorded --request 9 --sent",
    ]);
    await pinned.each([
      "context --latest --depth 1",
      `context ${scene.names.forked!.slice(0, 6)}`,
      "context $unpriced",
      "context $subagentFile",
      "context $recorded --request 2",
    ]);
    for (const line of ["context $recorded --raw", "context $recorded --raw --sent --request 9"]) {
      const { code, bytes } = await scene.run(line);
      pinned.value(line, { code, sizeBytes: bytes.length, sha256: sha256(bytes) });
    }
    await expectAsReleased(pinned);
  });

  test("audit", async () => {
    const pinned = golden("audit", await fullScene());
    await pinned.both(["audit", "audit --all", "audit $recorded", "audit $recorded --requests"]);
    await pinned.each([
      "audit $compacted",
      "audit $piloted",
      "audit --all --since 3d --limit 2 --timezone Asia/Tokyo",
    ]);
    await expectAsReleased(pinned);
  });

  test("bench", async () => {
    const scene = await fullScene();
    const pinned = golden("bench", scene);
    await pinned.both(["bench --all", "bench $recorded"]);
    await pinned.each([
      "bench",
      "bench --json --level max --model claude-sonnet-5-6 --cache-hit-rate 90% --max-context 40k",
      "bench --level safe --keep 2 --min-size 500 --no-rule duplicate --out saved.json --chart chart.svg",
      "bench --from saved.json",
    ]);
    pinned.value("saved.json", JSON.parse(read(join(scene.cwd, "saved.json"))));
    await expectAsReleased(pinned);
  });

  test("the status line", async () => {
    const pinned = golden("statusline", await fullScene());
    const usage = {
      input_tokens: 2,
      cache_read_input_tokens: 60_000,
      cache_creation_input_tokens: 900,
      output_tokens: 50,
    };
    for (const input of [
      { transcript_path: "$richFile" },
      {
        transcript_path: "$richFile",
        model: { id: "claude-sonnet-5-6" },
        context_window: { current_usage: usage },
        prompt_cache: { ttl: "1h", expires_at: (NOW + HOUR_MS / 2) / 1000 },
      },
      { transcript_path: "$unpricedFile" },
      {},
    ])
      await pinned.both(["statusline"], { stdin: JSON.stringify(input) });
    await pinned.run("statusline", { stdin: "not JSON" });
    await expectAsReleased(pinned);
  });

  test("the demo", async () => {
    const pinned = golden("demo", await emptyScene());
    await pinned.both([
      "--demo sessions",
      "--demo context",
      "--demo cost --by tool --depth 1",
      "--demo bench --all",
    ]);
    // A pointer names the demo's temporary folder, so what a cut frees is pinned only to the cent.
    await pinned.each(["--demo", "--demo cost", "--demo audit --all"]);
    await expectAsReleased(pinned);
  });
});
