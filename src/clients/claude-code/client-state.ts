// The little that lagan reads of the client's own files: its state file and its settings.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { asObject, type JsonObject } from "../../base/json.ts";
import { readWhole } from "../../system/files.ts";
import { containerEnd, JsonBytes } from "../../base/json-spans.ts";
import type { ClientFlags } from "../client.ts";

/** Flags known to govern clearing and caps, and any whose name says that it does. */
const GOVERNING =
  /^tengu_(?:hawthorn_\w+|pewter_kestrel|slate_heron|session_memory|cache_plum_violet)$|compact|tool_result/;

/** `.claude.json`. `projectsDirs` are absolute folders that the user named; a config folder holds the file, or lies beside it. */
export function stateFile(projectsDirs?: readonly string[]): string | undefined {
  const folders = projectsDirs?.flatMap((dir) => [path.dirname(dir), path.dirname(path.dirname(dir))]) ?? [
    process.env.CLAUDE_CONFIG_DIR || os.homedir(),
  ];
  return folders.map((folder) => path.resolve(folder, ".claude.json")).find((file) => fs.existsSync(file));
}

/** One member of the state file. The file also holds account details, so nothing else in it is parsed. */
export function stateMember(file: string, ...keys: string[]): unknown {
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

export function readFlags(file: string): ClientFlags {
  const all = Object.entries(asObject(stateMember(file, "cachedGrowthBookFeatures")) ?? {});
  return { file, flags: Object.fromEntries(all.filter(([name]) => GOVERNING.test(name))) };
}

export interface Hazard {
  readonly name: string;
  /** The file that sets it, or "the environment". */
  readonly where: string;
  readonly effect: string;
}

const ON = /^(?:1|true|yes|on)$/i;

const HAZARDS: readonly (readonly [name: RegExp, value: RegExp, effect: string])[] = [
  [
    /^DISABLE_PROMPT_CACHING(?:_[A-Z]+)?$/,
    ON,
    "turns the cache off: every request pays the full input price",
  ],
  [/^FORCE_PROMPT_CACHING_5M$/, ON, "any pause over 5 minutes rewrites the whole window"],
  [
    /^(?:CLAUDE_CODE_PROMPT_CACHE_TTL|promptCacheTtl)$/,
    /^5m$/,
    "any pause over 5 minutes rewrites the whole window",
  ],
  [
    /^ENABLE_TOOL_SEARCH$/,
    /^(?:0|false|no|off)$/i,
    "every tool is in the prefix, so a server that connects late rewrites it all",
  ],
  [
    /^CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS$/,
    ON,
    "changes of effort and tools rewrite the window instead of being appended",
  ],
  [/^CLAUDE_CODE_EXTRA_BODY$/, /clear_tool_uses/, "each clearing by the server rewrites all that follows it"],
  [
    /^(?:model|ANTHROPIC_MODEL)$/,
    /^opusplan/,
    "entering or leaving plan mode switches the model, which has a cache of its own",
  ],
];

/** Names the settings that defeat the cache. Their values are never shown. */
export function hazardsIn(settings: JsonObject, where: string): Hazard[] {
  return Object.entries({ ...settings, ...asObject(settings.env) }).flatMap(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return HAZARDS.filter(([names, values]) => names.test(name) && values.test(text)).map(([, , effect]) => ({
      name,
      where,
      effect,
    }));
  });
}
