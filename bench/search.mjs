// `search` in 1 GB of sessions: a word that they lack beside ripgrep on one thread, and a common word beside that.
import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { lagan, loadStoryteller, median, profiled, report, timed, writeHistory } from "./measure.mjs";
import { realFolder, repeatHistory } from "./real.mjs";

const ROUNDS = 5;
const RARE_WORD = "zqxjkvbw";
const COMMON_WORD = "the";

export default async function search(folder) {
  const [config, home] = ["config", "home"].map((name) => join(folder, name));
  mkdirSync(home);
  if (realFolder) repeatHistory(config, 1e9);
  else writeHistory(await loadStoryteller(folder), config, 1e9);
  const projects = join(config, "projects");
  const searchFor = (word) => profiled([lagan, "search", word, "--json", "--dir", projects], home);
  // Real sessions may well have the others.
  const rareWords = realFolder ? [RARE_WORD] : ["GH013", "reconciliation", RARE_WORD];
  const hasRipgrep = spawnSync("rg", ["--version"]).status === 0;
  if (!hasRipgrep) console.log("  Install ripgrep to compare a rare word's search with it.");
  for (const word of hasRipgrep ? rareWords : []) {
    const rounds = Array.from({ length: ROUNDS }, () => ({
      ours: searchFor(word),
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
  const rounds = Array.from({ length: ROUNDS }, () => [COMMON_WORD, RARE_WORD].map(searchFor));
  if (!JSON.parse(rounds[0][0].stdout).more) throw new Error(`"${COMMON_WORD}" is not a common word here.`);
  const [common, rare] = [0, 1].map((i) => median(rounds.map((round) => round[i].wallMs)));
  report(
    "a common word in 1 GB, against a rare one",
    common / rare,
    3,
    "x",
    `${common.toFixed(0)} ms / ${rare.toFixed(0)} ms`,
  );
}
