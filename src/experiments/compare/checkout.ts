// The user's repository, and worktrees of it. Each belongs to a throwaway clone that shares only the objects,
// so the model's commits, stashes and branches reach neither the user nor the next run.
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { headline } from "../../base/text.ts";
import { cannotStart, captureOutput } from "../../system/programs.ts";

export interface Checkout {
  readonly root: string;
  /** The project's folder, from the root. */
  readonly prefix: string;
  readonly commit: string;
  readonly uncommitted: boolean;
}

/** Inherited from a git hook, these would lead git in a worktree back to the user's repository. */
export function forgetRepositoryVariables(): void {
  for (const name of ["DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "OBJECT_DIRECTORY", "PREFIX"])
    delete process.env[`GIT_${name}`];
}

/** `complaint` opens the error, if it fails. */
export function git(cwd: string, args: readonly string[], complaint: string): string {
  const quiet = ["--no-optional-locks", "-c", "core.hooksPath=/dev/null"];
  const { status, stdout, stderr, error } = captureOutput("git", [...quiet, ...args], {
    cwd,
    timeout: undefined,
  });
  if (error) throw cannotStart({ command: "git", title: "git" }, error);
  if (status !== 0) throw new LaganError(`${complaint} (${headline(stderr.trim(), 200) || "git failed"}).`);
  return stdout.replace(/\r?\n$/, "");
}

/** At `wanted`, or else at the current commit. */
export function findCheckout(project: string, wanted: string | null): Checkout {
  const outside = `Each run needs a git worktree, and ${project} is in no repository`;
  const root = git(project, ["rev-parse", "--show-toplevel"], outside);
  const prefix = git(project, ["rev-parse", "--show-prefix"], outside);
  const commit = git(
    project,
    ["rev-parse", "--verify", "--end-of-options", `${wanted ?? "HEAD"}^{commit}`],
    wanted ? `${root} lacks the snapshot's commit ${wanted.slice(0, 8)}` : `${root} has no commit yet`,
  );
  const noFolder = `Commit ${commit.slice(0, 8)} has no folder ${prefix}`;
  git(root, ["cat-file", "-e", `${commit}:${prefix}`], noFolder);
  const changes = git(project, ["status", "--porcelain"], `Cannot read the state of ${root}`);
  return { root: path.resolve(root), prefix, commit, uncommitted: changes !== "" };
}

/** Returns the project's folder in the worktree. */
export function addWorktree({ root, prefix, commit }: Checkout, worktree: string): string {
  const folder = path.dirname(worktree);
  const clone = path.join(folder, "repository.git");
  const complaint = `Cannot make a worktree of ${root}`;
  git(folder, ["clone", "--quiet", "--bare", "--shared", "--template=", root, clone], complaint);
  const inClone = (...args: string[]): string => git(clone, ["--git-dir=.", ...args], complaint);
  // With no remote, nothing in a run can push to the user's repository.
  inClone("remote", "remove", inClone("remote"));
  inClone("worktree", "add", "--quiet", "--detach", worktree, commit);
  return path.resolve(worktree, prefix);
}
