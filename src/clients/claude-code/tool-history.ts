// Which tools a user's sessions have called. It looks at bytes, and parses a line only if its form is unusual.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asArray, asObject, asString, parseJson, valueAt } from "../../base/json.ts";
import { realPath, withFile } from "../../system/files.ts";
import { findFiles } from "../../system/find-files.ts";
import { eachLine } from "../../system/lines.ts";
import { claudeCode } from "./client.ts";

export interface ToolHistory {
  readonly called: ReadonlySet<string>;
  /** Main sessions that called a tool. */
  readonly sessions: number;
  readonly calls: number;
  /** Why files or folders could not be read. */
  readonly faults: readonly string[];
}

/** Inside a string the quotes would be escaped, so this is never someone's text. */
const MARK = Buffer.from('"tool_use"');
const USUAL = /^"tool_use","id":"[^"]*","name":"([\w.-]+)"/;
const USUAL_BYTES = 400;

function parsedNames(line: Buffer): string[] {
  // The client cannot read a damaged line either.
  return asArray(valueAt(parseJson(line.toString()), ["message", "content"]))
    .map(asObject)
    .flatMap((block) => (block?.type === "tool_use" ? (asString(block.name) ?? []) : []));
}

function namesIn(line: Buffer): string[] {
  const names: string[] = [];
  for (let at = line.indexOf(MARK); at >= 0; at = line.indexOf(MARK, at + 1)) {
    if (line.toString("latin1", Math.max(0, at - 14), at) === '"stop_reason":') continue;
    const name = USUAL.exec(line.toString("latin1", at, at + USUAL_BYTES))?.[1];
    if (name === undefined) return parsedNames(line);
    names.push(name);
  }
  return names;
}

export function readToolHistory(roots: readonly string[]): ToolHistory {
  const { files, faults } = findFiles(roots.map(realPath), {
    depth: Infinity,
    skip: "tool-results",
    wanted: (name) => claudeCode.roleOf(name) !== undefined,
  });
  const called = new Set<string>();
  let [sessions, calls] = [0, 0];
  for (const file of files) {
    const before = calls;
    unlessFault(() => {
      withFile(file, (fd, end) =>
        eachLine({ file, fd, end }, ({ bytes }) => {
          const names = namesIn(bytes);
          for (const name of names) called.add(name);
          calls += names.length;
        }),
      );
    }, faults);
    if (calls > before && !path.basename(file).startsWith("agent-")) sessions++;
  }
  return { called, sessions, calls, faults };
}
