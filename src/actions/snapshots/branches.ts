// Starts new sessions from a snapshot. They are the same up to a closing message, which holds each one's focus.
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { addIfNew } from "../../base/lists.ts";
import type { Fork, ForkPlan, SideFile } from "../../clients/forking.ts";
import { recallCommand } from "../../clients/setup/recall-command.ts";
import type { CutOptions, RecallAdvice } from "../../core/cut/cut.ts";
import { isThere } from "../../sessions/find.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { readLedger } from "../../store/content/ledger.ts";
import type { Snapshot } from "../../store/content/snapshots.ts";
import { absolutePath } from "../../store/home.ts";
import { DraftFile } from "../../system/drafts.ts";
import { isFolder, localFolder, makePrivateFolder, realPath } from "../../system/files.ts";
import { checkedName, nameKey } from "../../system/names.ts";
import { writeTrim } from "../trim.ts";
import { withOpenSource, type OpenSnapshot } from "./opening.ts";
import { withScratchFile } from "./scratch.ts";
import { readGitCommit } from "./take.ts";

export interface BranchRequest {
  /** Left out, there is one branch, numbered after the snapshot. */
  readonly names: readonly string[] | undefined;
  /** None, one for all the branches, or one for each. */
  readonly focus?: readonly string[] | undefined;
  /** With no rules, nothing is cut. */
  readonly options: CutOptions;
  readonly advice: RecallAdvice;
  /** The folder that the branches work in, and the one that their files go in. */
  readonly project: string;
  readonly folder: string;
  readonly dryRun: boolean;
}

export interface Branched
  extends Pick<OpenSnapshot, "snapshot" | "forking">, Pick<BranchRequest, "project" | "dryRun"> {
  readonly plan: ForkPlan;
  readonly ids: readonly string[];
  readonly forks: readonly (Fork & { readonly name: string })[];
  readonly warnings: readonly string[];
}

type Naming = Pick<BranchRequest, "names" | "focus">;

/** A name is free again once its branch's file has gone. */
export function chooseBranchNames(
  { home, snapshot }: OpenSnapshot,
  { names: typed, focus = [] }: Naming,
): string[] {
  if (focus.length > 1 && focus.length !== (typed?.length ?? 1))
    throw new LaganError("Give one --focus for all the branches, or one for each name.", "usage");
  const used = readLedger(home).entries.flatMap((entry) =>
    entry.kind === "fork" && entry.branch?.snapshot === snapshot.id && isThere(entry.forkPath)
      ? entry.branch.name
      : [],
  );
  let number = 1;
  while (used.includes(`${snapshot.name}-${number}`)) number++;
  const taken = new Set(used.map(nameKey));
  return (typed ?? [`${snapshot.name}-${number}`]).map((each) => {
    const name = checkedName(each, "branch");
    if (addIfNew(taken, nameKey(name))) return name;
    throw new LaganError(
      `"${snapshot.name}" has a branch named "${name}" already. Choose another name.`,
      "refused",
    );
  });
}

/** The message that gives the ith branch its focus. Empty if it has none. */
export function focusNote({ focus = [] }: Naming, i: number): string {
  const aim = (focus[i] ?? focus[0])?.trim();
  return aim ? `Focus for this session: ${aim}` : "";
}

/** Warns if the project has moved on since the snapshot was taken. */
export function warnIfStale({ gitCommit: then }: Snapshot, project: string): string[] {
  const now = then && readGitCommit(project);
  if (!then || !now || now === then) return [];
  return [
    `The project is at commit ${now.slice(0, 8)}, and was at ${then.slice(0, 8)}: what the session read may be out of date.`,
  ];
}

/** What has changed since the history was written. It is said at the end, because editing the history would invalidate its thinking. */
function describeChanges(snapshot: Snapshot, { project, advice }: BranchRequest): string[] {
  const { project: old, pointers, sourcePath } = snapshot;
  const notes: string[] = [];
  if (old !== "" && old !== project)
    notes.push(`The project was in ${old} and is now in ${project}; use the new path.`);
  if (sourcePath === null && pointers[0])
    notes.push(
      `On this machine, to get back what a lagan pointer stands for, ${advice(pointers[0])}, with that pointer's id.`,
    );
  return notes;
}

function restoreSideFile({ stored, target, rewrite }: SideFile, { home, read }: OpenSnapshot): void {
  makePrivateFolder(path.dirname(target));
  const draft = new DraftFile(path.dirname(target));
  try {
    const bytes = read(stored);
    if (rewrite)
      withScratchFile(home, "log", bytes, (source) => rewrite(source, (raw) => draft.write(raw, "latin1")));
    else for (const chunk of bytes) draft.write(chunk);
    draft.replace(target);
  } finally {
    draft.discard();
  }
}

export function writeBranches(open: OpenSnapshot, request: BranchRequest): Branched {
  const { home, snapshot, forking } = open;
  const { project, folder, dryRun } = request;
  const names = chooseBranchNames(open, request);
  const plan = forking.plan(request.options, request.advice);
  if (!dryRun) makePrivateFolder(folder);
  const made = names.map((name, i) => {
    const files = forking.branchFiles(snapshot, folder);
    const notes = [...describeChanges(snapshot, request), ...files.notes].join(" ");
    const closing = [focusNote(request, i), notes && `[lagan: ${notes}]`].filter(Boolean);
    if (!dryRun) for (const side of files.sideFiles) restoreSideFile(side, open);
    const branch = { name, snapshot, cwd: project, closing: closing.join("\n\n") };
    return { name, ...writeTrim(forking, plan, { home, out: files.file, dryRun, branch }) };
  });
  const forks = made.map(({ name, fork }) => ({ ...fork!, name }));
  const { facts, warnings: found } = forking.source;
  const warnings = found.map((warning) => warning.replace(facts.path, snapshot.name));
  return { snapshot, forking, project, dryRun, plan, ids: made[0]!.ids, forks, warnings };
}

export interface TypedRequest extends Pick<BranchRequest, "names" | "focus" | "options" | "dryRun"> {
  /** As the user typed them; by default the snapshot's project, and the client's folder for that. */
  readonly project: string | undefined;
  readonly out: string | undefined;
  /** Go on from the end of this prompt's turn. */
  readonly at?: number | undefined;
  /** Throws if the branches may not be written there. */
  readonly checkFolder: (folder: string) => void;
}

function resolveFolder(typed: string | undefined): string | undefined {
  const folder = typed === undefined ? undefined : realPath(absolutePath(typed));
  if (folder && !isFolder(folder)) throw new LaganError(`${folder} is not a folder.`, "usage");
  return folder;
}

export interface BranchPlace {
  /** The folder that the branches work in. */
  readonly project: string;
  /** The one that the user chose for their files. */
  readonly out: string | undefined;
}

/** Opens what the user named, which is a snapshot or else a session's id or path, under the store's lease. */
export function withBranchSource<T>(
  workspace: Workspace,
  name: string,
  request: TypedRequest,
  work: (open: OpenSnapshot, place: BranchPlace) => T,
): T {
  const chosen = resolveFolder(request.project);
  const out = resolveFolder(request.out);
  return withOpenSource(workspace, name, request.at, (open) => {
    const { sourcePath, project: old } = open.snapshot;
    // An imported snapshot's project is a path on another machine, even if this one has it too.
    const isImported = sourcePath === null;
    const own = !isImported && (workspace.demo ? old : localFolder(old));
    return work(open, { project: chosen ?? (own || process.cwd()), out });
  });
}

/** Branches in the source's own client. */
export function branchInOwnClient(
  { home, roots, program }: Workspace,
  open: OpenSnapshot,
  request: TypedRequest,
  { project, out }: BranchPlace,
): Branched {
  const folder = out ?? open.forking.sessionFolder(project, roots, open.snapshot.sourcePath);
  if (!request.dryRun) request.checkFolder(folder);
  const advice = open.forking.recallAdvice(recallCommand(program, home));
  const branched = writeBranches(open, { ...request, advice, project, folder });
  return { ...branched, warnings: [...branched.warnings, ...warnIfStale(open.snapshot, project)] };
}
