// Which tools a user's sessions have called.
import { unlessFault } from "../../base/errors.ts";
import { realPath } from "../../system/files.ts";
import { findFiles } from "../../system/find-files.ts";
import type { ToolHistory } from "../offers.ts";
import { classifyFile } from "./identify.ts";
import { CLAUDE_CODE } from "./launch.ts";
import { isAgentFile } from "./locate.ts";
import { readOffers } from "./offers.ts";

/** The client offers these when it cannot go on without them, however rare that is. */
const NEEDED_WHEN_OFFERED = ["StructuredOutput", "ExitPlanMode"];
/** The history says nothing of another client's tools, whose names are in lower case. */
const CLAUDE_CODE_TOOL = /^(?:[A-Z]|mcp__)/;

export function readToolHistory(roots: readonly string[]): ToolHistory {
  const { files, faults } = findFiles(roots.map(realPath), {
    depth: Infinity,
    skips: (name) => name === "tool-results",
    wanted: (name) => classifyFile(name) !== undefined,
  });
  const called = new Set<string>();
  let sessions = 0;
  let calls = 0;
  for (const file of files) {
    const before = calls;
    for (const { kind, name } of unlessFault(() => readOffers(file).uses, faults) ?? []) {
      if (kind !== "tool") continue;
      called.add(name);
      calls++;
    }
    if (calls > before && !isAgentFile(file)) sessions++;
  }
  const isUnused = (name: string): boolean =>
    CLAUDE_CODE_TOOL.test(name) && !called.has(name) && !NEEDED_WHEN_OFFERED.includes(name);
  return { owner: CLAUDE_CODE.title, called, isUnused, sessions, calls, faults };
}
