// `lagan --version` beside Node running an empty file.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { lagan, median, report, timed } from "./measure.mjs";

export default function startup(folder) {
  const empty = join(folder, "empty.js");
  writeFileSync(empty, "");
  const runs = Array.from({ length: 41 }, () =>
    [[empty], [lagan, "--version"]].map((args) => timed(process.execPath, args, folder).wallMs),
  );
  const [bare, version] = [0, 1].map((i) => median(runs.map((run) => run[i])));
  report(
    "--version against bare node",
    version / bare,
    1.6,
    "x",
    `${version.toFixed(0)} ms / ${bare.toFixed(0)} ms`,
  );
}
