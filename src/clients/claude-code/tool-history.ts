// Which tools a user's sessions have called.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { realPath } from "../../system/files.ts";
import { findFiles } from "../../system/find-files.ts";
import { offersIn } from "./offers.ts";
import { roleOf } from "./identify.ts";

export interface ToolHistory {
  readonly called: ReadonlySet<string>;
  /** Main sessions that called a tool. */
  readonly sessions: number;
  readonly calls: number;
  /** Why files or folders could not be read. */
  readonly faults: readonly string[];
}

export function readToolHistory(roots: readonly string[]): ToolHistory {
  const { files, faults } = findFiles(roots.map(realPath), {
    depth: Infinity,
    skips: (name) => name === "tool-results",
    wanted: (name) => roleOf(name) !== undefined,
  });
  const called = new Set<string>();
  let [sessions, calls] = [0, 0];
  for (const file of files) {
    const before = calls;
    for (const { kind, name } of unlessFault(() => offersIn(file).uses, faults) ?? []) {
      if (kind !== "tool") continue;
      called.add(name);
      calls++;
    }
    if (calls > before && !path.basename(file).startsWith("agent-")) sessions++;
  }
  return { called, sessions, calls, faults };
}
