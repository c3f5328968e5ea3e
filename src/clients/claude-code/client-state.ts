// The little that lagan reads of the client's state file, `.claude.json`.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { containerEnd, JsonBytes } from "../../base/json-spans.ts";
import { asObject } from "../../base/json.ts";
import { readWhole } from "../../system/files.ts";
import type { ClientFlags } from "../client.ts";

/** Flags known to govern clearing and caps, and any whose name says that it does. */
const GOVERNING =
  /^tengu_(?:hawthorn_\w+|pewter_kestrel|slate_heron|session_memory|cache_plum_violet)$|compact|tool_result/;

/** `projectsDirs` are the absolute folders of `--dir`. The file is then in their config folder, or beside that. */
export function stateFile(projectsDirs?: readonly string[]): string | undefined {
  const folders = projectsDirs?.flatMap((dir) => [path.dirname(dir), path.dirname(path.dirname(dir))]) ?? [
    process.env.CLAUDE_CONFIG_DIR || os.homedir(),
  ];
  return folders.map((folder) => path.resolve(folder, ".claude.json")).find((file) => fs.existsSync(file));
}

/** One member of the state file. The file also holds account details, so nothing else in it is parsed. */
function readMember(file: string, ...keys: string[]): unknown {
  const raw = readWhole(file)
    .toString("latin1")
    .replace(/^(?:\xef\xbb\xbf)?\s*/, "");
  try {
    if (raw !== "" && containerEnd(raw, 0) < 0) throw new SyntaxError("unfinished");
    const span = new JsonBytes(raw).find(keys);
    return span && JSON.parse(Buffer.from(raw.slice(span.start, span.end), "latin1").toString());
  } catch {
    // The parser's own message would quote the file.
    throw new LaganError(`Cannot read ${file}: it is not valid JSON.`);
  }
}

/** One member of the user's own state file. Undefined if there is no such file. */
export function readState(...keys: string[]): unknown {
  const file = stateFile();
  return file && readMember(file, ...keys);
}

/** The server's feature flags that govern clearing, as the client last cached them. */
export function readFlags(projectsDirs: readonly string[] | undefined): ClientFlags | undefined {
  const file = stateFile(projectsDirs);
  if (file === undefined) return undefined;
  const all = Object.entries(asObject(readMember(file, "cachedGrowthBookFeatures")) ?? {});
  return { file, flags: Object.fromEntries(all.filter(([name]) => GOVERNING.test(name))) };
}
