// The client's hook that keeps file tools inside a worktree: `compare-guard.js WORKTREE LOG`.
// It only ever refuses. The log shows that the client runs it, and has a line for each refusal.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { asObject, asString, type JsonObject } from "../../base/json.ts";

/** Any other failure of a hook lets the call through. */
const REFUSE = 2;
const MAX_LINKS = 40;
const SEPARATOR = process.platform === "win32" ? /[/\\]/ : "/";

/** Resolves a path's links. Unlike `realpath`, it follows a link to a file that is not there yet. */
function resolveLinks(from: string, file: string, links = 0): string {
  if (links > MAX_LINKS) throw new Error("the path has a loop of links");
  const { root } = path.parse(file);
  let at = root ? path.resolve(from, root) : from;
  for (const part of file.slice(root.length).split(SEPARATOR)) {
    const next = path.join(at, part);
    const isLink = fs.lstatSync(next, { throwIfNoEntry: false })?.isSymbolicLink();
    at = isLink ? resolveLinks(at, fs.readlinkSync(next), links + 1) : next;
  }
  return at;
}

function isInside(folder: string, file: string): boolean {
  const relative = path.relative(resolveLinks(folder, folder), file);
  return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
}

const expandHome = (typed: string): string => typed.trim().replace(/^~(?=$|[/\\])/, () => os.homedir());

function listPaths(tool: unknown, input: JsonObject, cwd: string): string[] {
  const typed = [input.file_path, input.notebook_path, input.filePath, input.path];
  const named = typed.flatMap((each) => (typeof each === "string" ? expandHome(each) : []));
  const pattern = tool === "Glob" ? asString(input.pattern) : undefined;
  if (pattern === undefined) return named.length > 0 ? named : [cwd];
  const base = path.resolve(cwd, named[0] ?? "");
  // Each alternative in braces can start a path of its own.
  return [base, ...pattern.split(/[{,](?=[/~]|\.\.)/).map((each) => path.resolve(base, expandHome(each)))];
}

function findRefusal(event: JsonObject, worktree: string): string | undefined {
  const cwd = asString(event.cwd) ?? worktree;
  const reads = ["Read", "Grep", "Glob"].includes(String(event.tool_name));
  // The client saves long outputs beside the transcript, for the model to read.
  const saved = reads ? asString(event.transcript_path)?.replace(/\.jsonl$/, "") : undefined;
  const allowed = saved ? [worktree, saved] : [worktree];
  const outside = listPaths(event.tool_name, asObject(event.tool_input) ?? {}, cwd).find((file) =>
    // The client may resolve `..` before the links, or leave both to the system.
    [file, path.resolve(cwd, file)].some(
      (form) => !allowed.some((folder) => isInside(folder, resolveLinks(cwd, form))),
    ),
  );
  return outside && `${outside} is outside your copy of the project, which is in ${worktree}. Use that copy.`;
}

try {
  const [worktree, log] = process.argv.slice(2) as [string, string];
  const event = asObject(JSON.parse(await text(process.stdin))) ?? {};
  const refusal = event.hook_event_name === "PreToolUse" ? findRefusal(event, worktree) : undefined;
  fs.appendFileSync(log, refusal ? `${String(event.tool_use_id)}\n` : "");
  process.stderr.write(refusal ?? "");
  if (refusal) process.exitCode = REFUSE;
} catch (error) {
  process.stderr.write(`lagan cannot check this call: ${String(error)}`);
  process.exitCode = REFUSE;
}
