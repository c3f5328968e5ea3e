// Tries out what lagan has set up in a client: loads each module, and starts each program that it names.
import fs from "node:fs";
import path from "node:path";
import { LaganError, recovering, unlessFault } from "../../base/errors.ts";
import { asObject, asString, parseJson, valueAt } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import { realPath } from "../../system/files.ts";
import { captureOutput } from "../../system/programs.ts";
import { QUICK_TIMEOUT_MS } from "./plugin-setup.ts";
import { holdsProgram } from "./program-folder.ts";

export interface Check {
  readonly name: string;
  readonly status: "ok" | "warning" | "problem";
  readonly message: string;
}

/** The lagan that runs the checks. */
export interface RunningLagan {
  readonly home: string;
  /** The file that starts this program. */
  readonly program: string;
}

export type CheckOutcome = Omit<Check, "name">;

/** A module's text is imported, since Node would take a lone `.js` file for a script. */
const LOADER = `const text = require("fs").readFileSync(process.argv[1], "base64");
import("data:text/javascript;base64," + text).then((module) => {
  if (!module.register && !module.default) throw new Error("it has no hooks");
}).catch((error) => { console.error(error.message.slice(0, 200)); process.exitCode = 1; });`;

export function expectFile(file: string): void {
  if (!fs.existsSync(file)) throw new LaganError(`${file} is missing.`);
}

/** Returns what the program printed. */
export function expectToRun(what: string, command: string, args: readonly string[]): string {
  const { status, stdout, stderr, error } = captureOutput(command, args, {
    timeout: QUICK_TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  if (status === 0) return stdout;
  if (error?.message.includes("ETIMEDOUT"))
    throw new LaganError(`${what} did not answer within ${QUICK_TIMEOUT_MS / 1000} s.`);
  const said = error?.message ?? /^\w*Error\b.*/m.exec(stderr)?.[0] ?? (stderr || stdout);
  throw new LaganError(`${what} failed: ${headline(said, 300).replace(/\.$/, "")}.`);
}

export function expectToLoad(file: string): void {
  expectFile(file);
  expectToRun(`Loading ${file}`, process.execPath, ["-e", LOADER, file]);
}

export function expectStore(used: string, { home }: RunningLagan): void {
  if (realPath(used) !== realPath(home))
    throw new LaganError(`It was set up for the store in ${used}, and this one is in ${home}.`);
}

export function expectToStart(node: string, entry: string): void {
  expectFile(entry);
  if (path.isAbsolute(node)) expectFile(node);
  expectToRun(entry, node, [entry, "--version"]);
}

/** Asks the helper as the plugin does, with a question that every version answers. Returns its folder. */
export function expectHelper(setupJson: string, here: RunningLagan): string {
  const setup = parseJson(setupJson);
  const [node, helper, home] = ["node", "helper", "home"].map((key) => asString(valueAt(setup, [key])));
  if (!node || !helper || !home) throw new LaganError("Its setup is damaged.");
  expectStore(home, here);
  expectFile(helper);
  const answer = expectToRun("Its helper", fs.existsSync(node) ? node : "node", [helper, "config", home]);
  if (!asObject(parseJson(answer))) throw new LaganError(`${helper} is damaged.`);
  return path.dirname(helper);
}

/**
 * `attempt` throws what is wrong, or returns the folder of the program that answered, which should be a copy of this one.
 * `command` is the remedy, and `fine` the message if all is well.
 */
export function tryOut(
  here: RunningLagan,
  command: string,
  fine: string,
  attempt: () => string,
): CheckOutcome {
  const again = `Run "${command}" again.`;
  return recovering(
    (): CheckOutcome =>
      holdsProgram(attempt(), path.dirname(here.program))
        ? { status: "ok", message: fine }
        : { status: "warning", message: `It runs another version of lagan, or an incomplete copy. ${again}` },
    ({ message }): CheckOutcome => ({ status: "problem", message: `${message} ${again}` }),
  );
}

/** Reports a check that cannot be made as a problem. */
export function guardCheck(name: string, check: () => Check[]): Check[] {
  return recovering(check, ({ message }): Check[] => [{ name, status: "problem", message }]);
}

/** The one check of a client for which `install` writes a file. None if it is not installed. */
export function fileChecks(
  name: string,
  here: RunningLagan,
  isInstalled: () => boolean,
  attempt: () => string,
): Check[] {
  if (!unlessFault(isInstalled)) return [];
  return [{ name, ...tryOut(here, `lagan install --client ${name}`, "Set up, and it answers.", attempt) }];
}
