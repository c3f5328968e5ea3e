// Runs the exchange in another process, and gives up on a folder that does not answer. A thread would not do:
// one that waits for a dead mount cannot be ended, and keeps its whole process from exiting.
import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { parseJson } from "../../base/json.ts";
import type { Errand, Exchanged } from "./exchange.ts";

/** A busy machine can be slow to start Node, which is no fault of the folder's. */
const START_MS = 20_000;
/** For one step in the folder. A report must not wait long, but the refresher can. */
export const REPORT_PATIENCE_MS = 3000;

/** Never rejects. A child that is silent for `patienceMs` is abandoned, and also killed if `maySignal`. */
export function exchange(
  { home, folder, id }: Omit<Errand, "beat">,
  { patienceMs, maySignal }: { readonly patienceMs: number; readonly maySignal: boolean },
): Promise<Exchanged> {
  const entry = fileURLToPath(new URL("shared-exchange.js", import.meta.url));
  const child = spawn(process.execPath, [entry, home, folder, id], {
    stdio: ["ignore", "pipe", "ignore"],
    windowsHide: true,
  });
  return new Promise((resolve) => {
    let output = "";
    const end = (why: string): void => {
      clearTimeout(timer);
      const unreadable = [`The shared folder ${folder} ${why}.`];
      const answer = parseJson(output) as Exchanged | undefined;
      resolve(answer ?? { isSent: false, hasTwin: false, warnings: [], unreadable });
    };
    const giveUp = (): void => {
      if (maySignal) child.kill("SIGKILL");
      child.stdout.destroy();
      child.unref();
      end("does not answer");
    };
    let timer = setTimeout(giveUp, START_MS);
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      output += chunk;
      clearTimeout(timer);
      timer = setTimeout(giveUp, patienceMs);
    });
    child.on("error", () => end("could not be read")).on("close", () => end("could not be read"));
  });
}
