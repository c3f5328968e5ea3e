// What a fork is called, where it goes, and how Claude Code is told to resume it from there.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../../base/errors.ts";
import { sha256Hex } from "../../../system/content.ts";
import { isFolder, localFolder, realPath } from "../../../system/files.ts";
import { shellWord } from "../../../system/shell-words.ts";
import type { Fork, Forking, ForkPlan, Resume } from "../../forking.ts";
import { defaultRoots, newSessionFolderName, sessionId, UUID } from "../locate.ts";
import { readFromEnd } from "../transcript/records.ts";
import { FORK_RECORD } from "../transcript/rows.ts";
import type { Session } from "../transcript/session.ts";

/** Has the form of a random UUID, which the client expects. */
export const hashToUuid = (seed: string): string =>
  sha256Hex(Buffer.from(seed)).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");

/**
 * A hash of the source's state and the options, so that the same trim finds its earlier fork. If two different forks
 * get one id, the writer sees that and tries the next `attempt`.
 */
function forkId(session: Session, { options, advice, tokensAfter }: ForkPlan, attempt: number): string {
  const last = session.transcript.rows.at(-1);
  const state = [session.id, session.branch.rows.at(-1)?.uuid, last?.offset, last?.length, tokensAfter];
  return hashToUuid(JSON.stringify([state, options, advice(""), attempt]));
}

/** A fork ends with lagan's own record until the client appends to it. */
function isUnusedFork(file: string, { tokensAfter }: ForkPlan): boolean {
  const last = readFromEnd(file, (line) => line.trimEnd() || undefined) ?? "";
  return last.startsWith(`{"type":"${FORK_RECORD}"`) && last.includes(`"tokens":${tokensAfter},`);
}

/** Where the fork may go, best first. An existing file is offered only if it may be this very fork, unused. */
export function* forkPlaces(
  session: Session,
  plan: ForkPlan,
  out = path.dirname(session.transcript.file),
): Generator<Fork, never> {
  if (isFolder(out)) {
    for (let attempt = 0; ; attempt++) {
      const id = forkId(session, plan, attempt);
      const file = path.join(out, `${id}.jsonl`);
      const existed = fs.existsSync(file);
      if (!existed || isUnusedFork(file, plan)) yield { id, path: file, existed };
    }
  }
  if (!out.endsWith(".jsonl"))
    throw new LaganError(
      `${out} is neither a folder nor a name ending in .jsonl, which Claude Code needs.`,
      "usage",
    );
  // The client takes a session's id from its file name.
  const id = UUID.test(sessionId(out)) ? sessionId(out) : forkId(session, plan, 0);
  const existed = fs.existsSync(out);
  if (!existed || isUnusedFork(out, plan)) yield { id, path: out, existed };
  throw new LaganError(`${out} already exists, and lagan never overwrites a file.`, "refused");
}

export function sessionFolder(project: string, roots: readonly string[], sourcePath: string | null): string {
  const root = roots.find((each) => sourcePath?.startsWith(each + path.sep)) ?? roots[0]!;
  return path.join(root, newSessionFolderName(project));
}

export const bashAdvice: Forking["recallAdvice"] = (command) => (pointer) =>
  `run \`${command(pointer)}\` with Bash (add --lines 10-40 or --grep RE for a part; redirect an image to a file)`;

/** Flags that let the model run one command, with any arguments. The client adds them to the user's own. */
function allowing(command: string | undefined): string[] {
  // In a rule a star matches any text, which would allow other commands too. A bracket ends the rule, even if escaped.
  if (command === undefined || /[*()]/.test(command)) return [];
  const shells = process.platform === "win32" ? ["Bash", "PowerShell"] : ["Bash"];
  return ["--allowedTools", ...shells.map((shell) => `${shell}(${command}:*)`)];
}

export function planResume(id: string, file: string, project: string | undefined): Resume {
  const root = realPath(path.dirname(path.dirname(file)));
  // The client looks an id up under the extension in lower case.
  const named = path.basename(file) === `${id}.jsonl`;
  const listed = named && /^\w/.test(id) && defaultRoots().some((known) => realPath(known) === root);
  // Given a path, the client writes to a file named after the id inside it, unless told to fork.
  const args = ["--resume", listed ? id : file, ...(named ? [] : ["--fork-session"])];
  const cwd = localFolder(project);
  const move = cwd && realPath(cwd) !== realPath(process.cwd()) ? `cd ${shellWord(cwd)} && ` : "";
  return {
    command: `${move}claude ${args.map(shellWord).join(" ")}`,
    launch: async (more, recallCommand) =>
      // The flag takes every word up to the next flag, so it goes first, where it cannot swallow the user's prompt.
      (await import("../launch.ts")).launchClient([...allowing(recallCommand), ...args, ...more], cwd),
  };
}
