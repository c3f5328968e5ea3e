// The helper, as a program that has Node starts it: pi's and opencode's modules, and the proxy.
import { execFile } from "node:child_process";
import fs from "node:fs";
import type { Setup } from "../clients/setup/plugin-setup.ts";
import { mayHaveBudget } from "../store/home.ts";
import { askAboutLimits, type RunHelper } from "./helper-line.ts";
import type { LimitHost } from "./limit-watch.ts";

type HelperPaths = Pick<Setup, "node" | "helper" | "home">;

export function createHelperRunner({ node, helper, home }: HelperPaths): RunHelper {
  return (operation, stdin, timeout) =>
    new Promise((resolve, reject) => {
      // A version manager can remove the Node that lagan was installed with.
      const child = execFile(
        fs.existsSync(node) ? node : "node",
        [helper, operation, home],
        { env: process.env, timeout, killSignal: "SIGKILL", maxBuffer: 1 << 29 },
        (error, stdout, stderr) => {
          const exitCode = error ? error.code : 0;
          if (typeof exitCode === "number") resolve({ exitCode, stdout, stderr });
          else reject(new Error(error?.killed ? "timed out" : error?.message));
        },
      );
      child.stdin?.on("error", () => undefined).end(stdin);
    });
}

/** `hasQuotaOnFile` is set for a client whose readings are in its files, and not in the replies that lagan sees. */
export function createLimitHost(
  paths: HelperPaths,
  tell: LimitHost["tell"],
  hasQuotaOnFile = false,
): LimitHost {
  return {
    needsPolling: () => Promise.resolve(hasQuotaOnFile || mayHaveBudget(paths.home)),
    ask: (question) => askAboutLimits(createHelperRunner(paths), question),
    tell,
    after: (ms, run) => setTimeout(() => void run(), ms).unref(),
  };
}
