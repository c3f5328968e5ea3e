// Where Codex keeps its rollouts, and what the first line of one says.
import os from "node:os";
import path from "node:path";
import { decompress } from "fzstd";
import { LaganError } from "../../base/errors.ts";
import { asString, parseJson, valueAt } from "../../base/json.ts";
import { once } from "../../base/remember.ts";
import { readWhole } from "../../system/files.ts";
import { findFiles } from "../../system/find-files.ts";
import { uuidTimeMs } from "../translated/dialect.ts";
import { asNative, type Translated, type Native } from "../translated/session.ts";
import { firstRecord } from "../translated/records.ts";

const UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
/** Going back to an earlier prompt goes on in a new file, whose name has a second id after the thread's. */
const ROLLOUT = new RegExp(String.raw`^rollout-.*?(${UUID})(?:_(${UUID}))?\.jsonl(?:\.zst)?$`, "i");
const FOLDERS = ["sessions", "archived_sessions"];

export const codexHome = (): string =>
  path.resolve(process.env.CODEX_HOME || path.join(os.homedir(), ".codex"));
export const rolloutFolders = (home = codexHome()): string[] => FOLDERS.map((name) => path.join(home, name));
/** Empty for a file that is no rollout. */
export const threadId = (file: string): string => ROLLOUT.exec(path.basename(file))?.[1] ?? "";
/** The id of this one file of a thread, by which later files name it. The first has the thread's. */
export const rolloutId = (file: string): string => ROLLOUT.exec(path.basename(file))?.[2] ?? threadId(file);

/** When the thread went back and began this file, from the time in its id. 0 for the thread's first. */
export const revertTime = (file: string): number =>
  rolloutId(file) === threadId(file) ? 0 : uuidTimeMs(rolloutId(file));

/** Undefined for a rollout that lies outside any Codex folder. */
export const homeAround = (file: string): string | undefined =>
  /^(.*)[/\\](?:archived_)?sessions[/\\]/.exec(file)?.[1];

export const isCompressed = (file: string): boolean => /\.zst$/i.test(file);

/** Undefined for a file that is not compressed. */
export function readUnpacked(file: string): Buffer | undefined {
  if (!isCompressed(file)) return undefined;
  const packed = readWhole(file);
  try {
    return Buffer.from(decompress(packed));
  } catch {
    throw new LaganError(`Cannot read ${file}: it is not valid zstd.`);
  }
}

/** Every rollout of the Codex home that holds this one. */
export function rolloutsAround(file: string): string[] {
  const home = homeAround(file);
  return listRollouts(home === undefined ? [path.dirname(file)] : rolloutFolders(home));
}

export function listRollouts(folders: readonly string[]): string[] {
  return findFiles(folders, { depth: 3, skips: () => false, wanted: (name) => threadId(name) !== "" }).files;
}

/** A first line is mostly instructions. This closes it before those, if all that `readMeta` wants has come by then. */
function beforeInstructions(line: string): string {
  const at = line.indexOf(',"base_instructions":');
  return at > 0 && /"type":"session_meta".*"id":.*"cwd":.*"source":/.test(line.slice(0, at))
    ? `${line.slice(0, at)}}}`
    : line;
}

function readFirstPayload(file: string, shorten?: (line: string) => string): Native {
  const whole = readUnpacked(file);
  const record = whole
    ? parseJson(whole.toString("utf8", 0, whole.indexOf("\n")))
    : firstRecord(file, shorten);
  return asNative(asNative(record).payload);
}

/** By file. A rollout's first line never changes. */
const metas = new Map<string, Native>();

/** Whose a rollout is, and where it ran. Empty if its first line does not say. */
export function readMeta(file: string): Native {
  if (metas.has(file)) return metas.get(file)!;
  const { id, session_id, parent_thread_id, cwd, source } = readFirstPayload(file, beforeInstructions);
  if (id !== undefined) metas.set(file, { id, session_id, parent_thread_id, cwd, source });
  return metas.get(file) ?? {};
}

/** The rollouts that hold the earlier history of a fork, or of a thread that went back. The nearest comes first. */
export function goesOnFrom(file: string): { found: string[]; isWhole: boolean } {
  const found: string[] = [];
  const around = once(() => rolloutsAround(file));
  for (;;) {
    const id = asString(valueAt(readFirstPayload(found.at(-1) ?? file), ["history_base", "thread_id"]));
    if (id === undefined) return { found, isWhole: true };
    const base = around().find((each) => rolloutId(each) === id);
    if (base === undefined || found.includes(base)) return { found, isWhole: false };
    found.push(base);
  }
}

/** From a rollout's first line. Undefined unless it is a subagent's, whose `parent` may be another subagent. */
export function parseAgent(meta: Native): (Translated["agent"] & { parent: string }) | undefined {
  const subagent = valueAt(meta.source, ["subagent"]);
  const spawn = asNative(valueAt(subagent, ["thread_spawn"]));
  const parent = asString(spawn.parent_thread_id ?? meta.parent_thread_id);
  const session = (meta.session_id !== meta.id && asString(meta.session_id)) || parent;
  if (subagent === undefined || session === undefined) return undefined;
  const type = asString(subagent) ?? asString(spawn.agent_role ?? asNative(subagent).other) ?? "subagent";
  return { session, type, parent: parent ?? session };
}
