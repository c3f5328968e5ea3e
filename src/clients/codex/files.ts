// Where Codex keeps its rollouts, and what the first line of one says.
import os from "node:os";
import path from "node:path";
import { decompress } from "fzstd";
import { LaganError } from "../../base/errors.ts";
import { asString, parseJson, valueAt } from "../../base/json.ts";
import { readWhole } from "../../system/files.ts";
import { findFiles } from "../../system/find-files.ts";
import { nativeOf, type Translated, type Native } from "../translated/session.ts";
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
export const revertedAt = (file: string): number =>
  rolloutId(file) === threadId(file) ? 0 : Number.parseInt(rolloutId(file).replace("-", "").slice(0, 12), 16);

/** Undefined for a rollout that lies outside any Codex folder. */
export const homeAround = (file: string): string | undefined =>
  /^(.*)[/\\](?:archived_)?sessions[/\\]/.exec(file)?.[1];

export const isCompressed = (file: string): boolean => /\.zst$/i.test(file);

/** Undefined for a file that is not compressed. */
export function unpacked(file: string): Buffer | undefined {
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
  return rolloutsIn(home === undefined ? [path.dirname(file)] : rolloutFolders(home));
}

export function rolloutsIn(folders: readonly string[]): string[] {
  return findFiles(folders, { depth: 3, skips: () => false, wanted: (name) => threadId(name) !== "" }).files;
}

/** All that lagan wants of a `session_meta` comes before the instructions, which are most of it. */
export function beforeInstructions(line: string): string {
  const at = line.indexOf(',"base_instructions":');
  return at > 0 && /"type":"session_meta".*"id":.*"cwd":.*"source":/.test(line.slice(0, at))
    ? `${line.slice(0, at)}}}`
    : line;
}

const metas = new Map<string, Native>();

/** A rollout's first line never changes. */
export function metaOf(file: string): Native {
  if (metas.has(file)) return metas.get(file)!;
  const whole = unpacked(file);
  const { payload } = whole
    ? nativeOf(parseJson(whole.toString("utf8", 0, whole.indexOf(0x0a))))
    : firstRecord(file, beforeInstructions);
  const { id, session_id, parent_thread_id, cwd, source } = nativeOf(payload);
  if (id !== undefined) metas.set(file, { id, session_id, parent_thread_id, cwd, source });
  return metas.get(file) ?? {};
}

/** Undefined unless it is a subagent's. */
export function agentIn({
  id,
  session_id,
  parent_thread_id,
  source,
}: Native): (Translated["agent"] & { parent: string }) | undefined {
  const subagent = valueAt(source, ["subagent"]);
  const spawn = nativeOf(valueAt(subagent, ["thread_spawn"]));
  const parent = asString(spawn.parent_thread_id ?? parent_thread_id);
  const session = (session_id !== id && asString(session_id)) || parent;
  const type = asString(subagent) ?? asString(spawn.agent_role ?? nativeOf(subagent).other) ?? "subagent";
  return subagent === undefined || session === undefined
    ? undefined
    : { session, type, parent: parent ?? session };
}
