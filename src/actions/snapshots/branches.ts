// Starts new sessions from a snapshot. They are the same up to a closing message, which holds each one's focus.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import type { CutOptions, RecallAdvice } from "../../core/cut/cut.ts";
import { LaganError } from "../../base/errors.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { makePrivateFolder, withFile } from "../../system/files.ts";
import { Draft } from "../../system/drafts.ts";
import { withLease } from "../../store/content/leases.ts";
import { readLedger } from "../../store/content/ledger.ts";
import { eachLine } from "../../system/lines.ts";
import { checkedName, nameKey } from "../../system/names.ts";
import { PackReader } from "../../store/content/packs.ts";
import {
  bytesOf,
  readSnapshot,
  TRANSCRIPT,
  type Snapshot,
  type StoredFile,
} from "../../store/content/snapshots.ts";
import { JsonBytes } from "../../base/json-spans.ts";
import { zeroUsage } from "../../clients/claude-code/fork/write.ts";
import { recordsOn } from "../../clients/claude-code/transcript/records.ts";
import { readSession } from "../../clients/claude-code/transcript/session.ts";
import { applyTrim, planTrim, type Fork, type TrimPlan } from "../trim.ts";
import { withScratchFile } from "./scratch.ts";

export interface BranchRequest {
  readonly snapshot: Snapshot;
  readonly branches: readonly { readonly name: string; readonly focus: string | undefined }[];
  /** With no rules, nothing is cut. */
  readonly options: CutOptions;
  readonly advice: RecallAdvice;
  /** The folder that the branches work in, and the one in which the client keeps its sessions. */
  readonly project: string;
  readonly folder: string;
  readonly dryRun: boolean;
}

export interface Branched {
  readonly plan: TrimPlan;
  readonly ids: readonly string[];
  readonly forks: readonly (Fork & { readonly name: string })[];
}

/** The names of a snapshot's branches whose sessions are still there. */
export function branchNames(home: string, { id }: Snapshot): string[] {
  return readLedger(home).entries.flatMap((entry) =>
    entry.kind === "fork" && entry.branch?.snapshot === id && fs.existsSync(entry.forkPath)
      ? entry.branch.name
      : [],
  );
}

function checkNames(home: string, { snapshot, branches }: BranchRequest): void {
  const taken = new Set(branchNames(home, snapshot).map(nameKey));
  for (const { name } of branches) {
    if (taken.size === taken.add(nameKey(checkedName(name, "branch"))).size)
      throw new LaganError(
        `"${snapshot.name}" has a branch named "${name}" already. Choose another name.`,
        "refused",
      );
  }
}

/** What has changed since the history was written. Editing the history instead would unbind its thinking. */
function changesSince({ snapshot, project, advice }: BranchRequest, ownFolder: string): string[] {
  const { pointers, files, sourcePath } = snapshot;
  return [
    ...(snapshot.project !== "" && snapshot.project !== project
      ? [`The project was in ${snapshot.project} and is now in ${project}; use the new path.`]
      : []),
    ...(sourcePath === null && pointers[0]
      ? [
          `On this machine, to get back what a lagan pointer stands for, ${advice(pointers[0])}, with that pointer's id.`,
        ]
      : []),
    ...(files.some((file) => file.path.startsWith("tool-results/"))
      ? [`Tool outputs that were saved to files are now in ${path.join(ownFolder, "tool-results")}.`]
      : []),
  ];
}

/** A subagent's calls were billed to the source, so its copy has no usage. */
function writeSubagent(source: string, id: string, draft: Draft): void {
  withFile(source, (fd, end) =>
    eachLine({ file: source, fd, end }, (line) => {
      for (const { offset, length } of recordsOn(source, line, () => undefined)) {
        const json = new JsonBytes(
          line.bytes.toString("latin1", offset - line.offset, offset - line.offset + length),
        );
        zeroUsage(json);
        json.replace(["sessionId"], JSON.stringify(id));
        draft.write(`${json.edited()}\n`, "latin1");
      }
    }),
  );
}

function restore(file: StoredFile, ownFolder: string, home: string, packs: PackReader): void {
  const target = path.join(ownFolder, ...file.path.split("/"));
  makePrivateFolder(path.dirname(target));
  const draft = new Draft(path.dirname(target));
  try {
    if (file.path.endsWith(".jsonl"))
      withScratchFile(home, "log", bytesOf(file, packs), (source) =>
        writeSubagent(source, path.basename(ownFolder), draft),
      );
    else for (const chunk of bytesOf(file, packs)) draft.write(chunk);
    draft.replace(target);
  } finally {
    draft.discard();
  }
}

export function makeBranches(request: BranchRequest, home: string, models: ModelTable): Branched {
  return withLease(home, "write", () => {
    const { options, advice, project, folder, dryRun } = request;
    // Read again under the lease: it may have been deleted, and its pieces freed.
    const snapshot = readSnapshot(home, request.snapshot.name);
    checkNames(home, request);
    const packs = new PackReader(home);
    const transcript = snapshot.files.find((file) => file.path === TRANSCRIPT)!;
    // The client's log of its side calls is only a bill.
    const sides = snapshot.files.filter((file) => file !== transcript && !file.path.endsWith(".record"));
    return withScratchFile(home, `${snapshot.sessionId}.jsonl`, bytesOf(transcript, packs), (file) => {
      const plan = planTrim(readSession(file, models), options, advice);
      if (!dryRun) makePrivateFolder(folder);
      const made = request.branches.map(({ name, focus }) => {
        const ownFolder = path.join(folder, randomUUID());
        const notes = changesSince(request, ownFolder);
        const closing = [
          ...(focus ? [`Focus for this session: ${focus}`] : []),
          ...(notes.length > 0 ? [`[lagan: ${notes.join(" ")}]`] : []),
        ];
        if (!dryRun) for (const side of sides) restore(side, ownFolder, home, packs);
        const branch = { name, snapshot, cwd: project, closing: closing.join("\n\n") };
        return { name, ...applyTrim(plan, { home, out: `${ownFolder}.jsonl`, dryRun, branch }) };
      });
      return { plan, ids: made[0]!.ids, forks: made.map(({ name, fork }) => ({ ...fork!, name })) };
    });
  });
}
