// Measures lagan's folder by kind of file, and removes what nothing needs any more.
import fs from "node:fs";
import path from "node:path";
import { getOrInsert, sumBy } from "../base/lists.ts";
import { DAY_MS } from "../base/time.ts";
import {
  retireProgramCopies,
  sortProgramCopies,
  type ProgramCopies,
} from "../clients/setup/program-copies.ts";
import { withLease } from "../store/content/leases.ts";
import { planSweep, readRoots, sweep } from "../store/content/sweep.ts";
import {
  isRecordingFile,
  packsFolder,
  recordingsFolder,
  scratchFolder,
  snapshotsFolder,
} from "../store/home.ts";
import { isDraft } from "../system/drafts.ts";
import { attempt, listFolder, removeFile, statFilesUnder } from "../system/files.ts";
import { removeAbandonedImports } from "./archives/import-folder.ts";
import { listSetAsidePacks } from "./mend.ts";

export const DEFAULT_RECORDING_DAYS = 30;
export const UNCLAIMED_ADVICE = 'Pointers may still lead to it, so it stays until "lagan gc --unclaimed".';
/** A temporary file younger than this may be in use by a run that holds no lease. */
const IN_USE_MS = DAY_MS;

interface KindSize {
  readonly kind: string;
  readonly keptBytes: number;
  readonly freedBytes: number;
}

export interface Collected {
  readonly kinds: readonly KindSize[];
  readonly freedBytes: number;
  readonly warnings: readonly string[];
  readonly dryRun: boolean;
  readonly recordingDays: number;
}

/** By the name at the top of lagan's folder. The sweep's plan measures sound packs, so only set-aside ones come here. */
const KINDS: readonly (readonly [kind: string, pattern: RegExp])[] = [
  ["snapshots", /^snapshots$/],
  ["unclaimed content", /^packs$/],
  ["recordings", /^recordings$/],
  ["billed calls and ledger", /^(?:calls|savings|effort|warned|comparisons|exported|.*\.jsonl)$/],
  ["plugin and program", /^(?:plugin|program)$/],
];

// `--home` can name a folder that has other files too, so only files with names that lagan gives are removed.
const SCRATCH = /^scratch\/[A-Za-z0-9]{6}\/(?:log|[^/]+\.jsonl)$/;
const TEMPORARY =
  /^(?:recalled\/[0-9a-f]{12}\.\w+$|(?:launches|status)\/(?:\w+-)?[0-9a-f]{8}-[0-9a-f-]{27}(?:\.json$|\/))/;

const relativeName = (home: string, file: string): string =>
  path.relative(home, file).split(path.sep).join("/");

/** These files are written only under a lease. A sweep has waited for every lease, so a killed run left them. */
const isAbandoned = (name: string): boolean =>
  SCRATCH.test(name) || (/^(?:packs|snapshots)\//.test(name) && isDraft(path.basename(name)));

/** The caller holds the sweep's lease. */
export function removeAbandoned(home: string): void {
  removeAbandonedImports();
  const scratch = scratchFolder(home);
  for (const { file } of [scratch, packsFolder(home), snapshotsFolder(home)].flatMap(statFilesUnder))
    if (isAbandoned(relativeName(home, file))) removeFile(file);
  for (const entry of listFolder(scratch)) {
    const folder = path.join(scratch, entry.name);
    if (entry.isDirectory() && listFolder(folder).length === 0)
      attempt(`remove ${folder}`, () => fs.rmdirSync(folder));
  }
}

interface GcRequest {
  readonly recordingDays: number;
  readonly dryRun: boolean;
  /** Also erases the content that nothing names, and the remains of damaged packs. */
  readonly unclaimed: boolean;
  /** Saves the costs and savings that the recordings in a folder show, which must outlive them. */
  readonly saveFigures: (recordings: string) => Promise<void>;
}

export async function collectGarbage(home: string, request: GcRequest): Promise<Collected> {
  const programs = await sortProgramCopies(home);
  // Taking a lease would create a folder that is not there.
  if (request.dryRun || !fs.existsSync(home)) return collect(home, programs, { ...request, dryRun: true });
  if (fs.existsSync(recordingsFolder(home))) await request.saveFigures(recordingsFolder(home));
  return withLease(home, "sweep", () => collect(home, programs, request));
}

function collect(
  home: string,
  programs: ProgramCopies,
  { recordingDays, dryRun, unclaimed }: GcRequest,
): Collected {
  const now = Date.now();
  const plan = planSweep(home, readRoots(home), { unclaimed });
  const setAside = new Set(listSetAsidePacks(home));
  const sizes = new Map<string, { keptBytes: number; freedBytes: number }>([
    ["cut content", { keptBytes: plan.cutBytes, freedBytes: 0 }],
    ["snapshots", { keptBytes: plan.snapshotBytes, freedBytes: 0 }],
    ["released content", { keptBytes: 0, freedBytes: plan.freedBytes }],
  ]);
  if (plan.unclaimedBytes > 0)
    sizes.set("unclaimed content", { keptBytes: plan.unclaimedBytes, freedBytes: 0 });
  const spare: string[] = [];
  for (const { file, stats } of statFilesUnder(home)) {
    const name = relativeName(home, file);
    const [top = ""] = name.split("/");
    const draft = isDraft(path.basename(file));
    if ((top === "packs" && !draft && !setAside.has(file)) || top.startsWith(".lease-")) continue;
    const temporary = draft || isAbandoned(name) || TEMPORARY.test(name);
    const kind = temporary ? "temporary files" : KINDS.find(([, pattern]) => pattern.test(top))?.[0];
    const ageMs = now - stats.mtimeMs;
    const isSpare =
      isAbandoned(name) || (temporary && ageMs > IN_USE_MS) || (unclaimed && setAside.has(file));
    const isRecording = top === "recordings" && isRecordingFile(file);
    const goes = isRecording ? ageMs >= recordingDays * DAY_MS : isSpare;
    const retired = programs.spare.includes(path.dirname(file));
    const size = getOrInsert(sizes, kind ?? "other", () => ({ keptBytes: 0, freedBytes: 0 }));
    size[goes || retired ? "freedBytes" : "keptBytes"] += stats.size;
    if (goes) spare.push(file);
  }
  const warnings = dryRun ? [...plan.faults] : [];
  if (!dryRun) {
    for (const file of spare) removeFile(file);
    retireProgramCopies(programs);
    removeAbandoned(home);
    warnings.push(...sweep(home, { unclaimed }).faults);
  }
  if (plan.unclaimedBytes > 0) warnings.push(`Nothing names some of the stored content. ${UNCLAIMED_ADVICE}`);
  const kinds = [...sizes].map(([kind, size]) => ({ kind, ...size }));
  const freedBytes = sumBy(kinds, (kind) => kind.freedBytes);
  return { kinds, freedBytes, warnings, dryRun, recordingDays };
}
