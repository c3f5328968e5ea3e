// The library's functions and types, as a program written against the release uses them.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { read } from "../../support/lagan.ts";
import { expectAsReleased, golden } from "./golden.ts";
import { fullScene, onWindows, program } from "./scene.ts";

const checkout = dirname(dirname(program));
const tsc = join(checkout, "node_modules/.bin/tsc");

describe.skipIf(onWindows)("as released", () => {
  test("a program that uses the whole library compiles, and prints the same", async () => {
    const scene = await fullScene();
    const inCheckout = (path: string) => join(checkout, path);
    const installed = dirname(
      scene.write("project/node_modules/lagan-cli/package.json", read(inCheckout("package.json"))),
    );
    cpSync(inCheckout("dist"), join(installed, "dist"), {
      recursive: true,
      filter: (path) => !path.endsWith("types"),
    });
    symlinkSync(inCheckout("node_modules/@types"), join(scene.cwd, "node_modules/@types"));
    execFileSync(tsc, ["-p", inCheckout("tsconfig.types.json"), "--outDir", join(installed, "dist/types")]);

    const user = scene.write(
      "project/user.mts",
      read(fileURLToPath(new URL("library-user.ts", import.meta.url))),
    );
    const flags = ["--strict", "--module", "nodenext", "--types", "node", "--skipLibCheck"];
    expect(spawnSync(tsc, [...flags, user], { cwd: scene.cwd, encoding: "utf8" })).toMatchObject({
      stdout: "",
      status: 0,
    });

    const printed = execFileSync(process.execPath, ["user.mjs", scene.names.richFile!], {
      cwd: scene.cwd,
      env: scene.env(),
    });
    const pinned = golden("library", scene);
    pinned.value("library-user.ts", JSON.parse(printed.toString()));
    await expectAsReleased(pinned);
  });
});
