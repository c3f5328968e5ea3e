// `search` for a word that 1 GB of sessions lacks, beside ripgrep on one thread.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { lagan, loadStoryteller, median, profiled, report, timed, writeHistory } from "./measure.mjs";

const ROUNDS = 5;

export default async function search(folder) {
  const [config, home] = ["config", "home"].map((name) => join(folder, name));
  mkdirSync(home);
  writeHistory(await loadStoryteller(folder), config, 1e9);
  const projects = join(config, "projects");
  for (const word of ["GH013", "reconciliation", "zqxjkvbw"]) {
    const rounds = Array.from({ length: ROUNDS }, () => ({
      ours: profiled([lagan, "search", word, "--json", "--dir", projects], home),
      theirs: timed("rg", ["-j1", "-i", word, projects], home, { env: { PATH: process.env.PATH } }, 1),
    }));
    const [ours, theirs] = ["ours", "theirs"].map((side) =>
      median(rounds.map((round) => round[side].wallMs)),
    );
    const peakMb = Math.max(...rounds.map((round) => round.ours.peakMb));
    report(
      `"${word}" in 1 GB, against rg -j1 -i`,
      ours / theirs,
      3,
      "x",
      `${ours.toFixed(0)} ms / ${theirs.toFixed(0)} ms, in ${peakMb.toFixed(0)} MB`,
    );
  }
}
