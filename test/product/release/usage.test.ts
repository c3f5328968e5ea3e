// The commands and flags that the release has, and its exit codes for wrong usage.
import { describe, test } from "vitest";
import { expectAsReleased, golden } from "./golden.ts";
import { emptyScene, fullScene, onWindows } from "./scene.ts";

const COMMANDS =
  `sessions context cost audit ui trim recall snapshot branch tree export import delete gc run serve
  install uninstall statusline bench savings probe compare doctor completion`.split(/\s+/);

/** Each flag in a page of help, with what it takes: nothing, `<>` for a value or `[]` for an optional one. */
function flagsIn(help: string) {
  const flags = [...help.matchAll(/^ {2}(?:(-\w), )?(--[\w-]+)(?: ([<[])\S+?(\.\.\.)?[>\]])?/gm)];
  return Object.fromEntries(
    flags.flatMap(([, short, long, bracket, many = ""]) => {
      const takes = bracket === undefined ? "" : bracket === "<" ? `<${many}>` : `[${many}]`;
      return [short ?? [], long].flat().map((flag) => [flag, takes]);
    }),
  );
}

describe.skipIf(onWindows)("as released", () => {
  test("commands, flags and help", async () => {
    const scene = await emptyScene();
    const pinned = golden("help", scene);
    const { stdout: top } = await scene.run("--help");
    for (const command of ["", ...COMMANDS]) {
      const { stdout } = await pinned.run(`${command} --help`.trim());
      // A command's help leaves out the common flags that do nothing for it. It must still take them.
      const { "--since": _, ...shared } = flagsIn(top);
      pinned.value(`the flags of lagan ${command}`.trim(), { ...shared, ...flagsIn(stdout) });
    }
    await pinned.each(["--version", "completion bash", "complete -- tr", "complete -- cost --by ="]);
    await expectAsReleased(pinned);
  });

  test("with no sessions", async () => {
    const pinned = golden("empty", await emptyScene());
    await pinned.both(["sessions", "cost", "savings", "tree", "doctor"]);
    await pinned.each(["", "context", "audit --all", "bench --all", "gc", "doctor --unattended"]);
    await expectAsReleased(pinned);
  });

  test("errors", async () => {
    const scene = await fullScene();
    const pinned = golden("errors", scene);
    scene.write("project/notes.txt", "Not a transcript.\n");
    await pinned.each([
      "trimm",
      "cost --bye day",
      "cost --by colour",
      "cost --since never",
      "cost --timezone Mars/Olympus",
      "cost --json --csv",
      "sessions --limit 0",
      "sessions --dir missing",
      "--demo --dir . sessions",
      "context nothing --json",
      "context notes.txt",
      "context $rich --latest",
      "context $rich --raw",
      "context $recorded --request 99",
      "audit $rich --requests",
      "trim $recorded",
      "trim $subagentFile --level max",
      "trim --out notes.txt",
      "trim --rule none",
      "recall 000000000000",
      "recall what",
      "snapshot a/b",
      "snapshot wire $recorded",
      "branch missing",
      "import notes.txt",
      "bench --from notes.txt",
    ]);
    await pinned.run("trim", { env: { LAGAN_LEVEL: "most" } });
    for (const config of ['{"levle": "max"}', '{"version": 99}']) {
      scene.write("home/.lagan/config.json", config);
      await pinned.run("sessions");
    }
    await expectAsReleased(pinned);
  });
});
