// Ends work that may never end by itself, such as matching a regular expression that someone else wrote.
import vm from "node:vm";
import { LaganError } from "../base/errors.ts";

/** Runs `work`, and after `limitMs` stops it and throws `complaint`. */
export function withinTime<T>(limitMs: number, complaint: string, work: () => T): T {
  try {
    return vm.runInNewContext("work()", { work }, { timeout: limitMs }) as T;
  } catch (error) {
    // The error comes from the other context, so it is no instance of this one's Error.
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new LaganError(complaint, "refused");
  }
}
