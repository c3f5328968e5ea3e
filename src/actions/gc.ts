// What the store holds, by kind, and what of it can go.
import fs from "node:fs";
import path from "node:path";
import { DAY_MS } from "../base/time.ts";
import { attempt, listFolder, removeFile, statsUnder } from "../system/files.ts";
import { isDraft } from "../system/drafts.ts";
import { isRecording } from "../clients/recorded/recordings.ts";
import { applySweep, planSweep, readRoots } from "../store/content/sweep.ts";
import { packsFolder, scratchFolder } from "../store/home.ts";

export const DEFAULT_RECORDING_DAYS = 30;
/** Anything younger may be in use by a run that holds no lease. */
const IN_USE_MS = DAY_MS;

export interface KindSize {
  readonly kind: string;
  readonly keptBytes: number;
  readonly freedBytes: number;
}

export interface Collected {
  readonly kinds: readonly KindSize[];
  readonly freedBytes: number;
  readonly warnings: readonly string[];
}

const KINDS: readonly (readonly [kind: string, pattern: RegExp])[] = [
  ["snapshots", /^snapshots$/],
  ["recordings", /^recordings$/],
  ["billed calls and ledger", /^(?:calls|savings|effort|comparisons|exported|.*\.jsonl)$/],
  ["plugin and program", /^(?:plugin|program)$/],
];

// `--home` can name a folder that has other files too, so only what lagan would have named goes.
const SCRATCH = /^scratch\/[A-Za-z0-9]{6}\/(?:log|[^/]+\.jsonl)$/;
const TEMPORARY =
  /^(?:recalled\/[0-9a-f]{12}\.\w+$|(?:launches|status)\/(?:\w+-)?[0-9a-f]{8}-[0-9a-f-]{27}(?:\.json$|\/))/;

const within = (home: string, file: string): string => path.relative(home, file).split(path.sep).join("/");

/** Whoever writes these holds a lease, so under the sweep's they were left by a run that was killed. */
const isAbandoned = (name: string): boolean =>
  SCRATCH.test(name) || (name.startsWith("packs/") && isDraft(path.basename(name)));

/** The caller holds the sweep's lease. */
export function removeAbandoned(home: string): void {
  const scratch = scratchFolder(home);
  for (const { file } of [scratch, packsFolder(home)].flatMap(statsUnder))
    if (isAbandoned(within(home, file))) removeFile(file);
  for (const entry of listFolder(scratch)) {
    const folder = path.join(scratch, entry.name);
    if (entry.isDirectory() && listFolder(folder).length === 0)
      attempt(`remove ${folder}`, () => fs.rmdirSync(folder));
  }
}

interface Timing {
  readonly now: number;
  readonly recordingDays: number;
  readonly dryRun: boolean;
}

/** Unless it is a dry run, the caller holds the sweep's lease. */
export function collect(home: string, { now, recordingDays, dryRun }: Timing): Collected {
  const sweep = planSweep(home, readRoots(home));
  const sizes = new Map<string, { keptBytes: number; freedBytes: number }>([
    ["cut content", { keptBytes: sweep.cutBytes, freedBytes: 0 }],
    ["snapshots", { keptBytes: sweep.snapshotBytes, freedBytes: 0 }],
    ["released content", { keptBytes: 0, freedBytes: sweep.freedBytes }],
  ]);
  const spare: string[] = [];
  for (const { file, stats } of statsUnder(home)) {
    const name = within(home, file);
    const [top = ""] = name.split("/");
    const draft = isDraft(path.basename(file));
    if ((top === "packs" && !draft) || top.startsWith(".lease-")) continue;
    const temporary = draft || isAbandoned(name) || TEMPORARY.test(name);
    const kind = temporary
      ? "temporary files"
      : (KINDS.find(([, pattern]) => pattern.test(top))?.[0] ?? "other");
    const ageMs = now - stats.mtimeMs;
    const goes =
      top === "recordings" && isRecording(file)
        ? ageMs >= recordingDays * DAY_MS
        : isAbandoned(name) || (temporary && ageMs > IN_USE_MS);
    const size = sizes.get(kind) ?? { keptBytes: 0, freedBytes: 0 };
    size[goes ? "freedBytes" : "keptBytes"] += stats.size;
    sizes.set(kind, size);
    if (goes) spare.push(file);
  }
  const warnings = [...sweep.faults];
  if (!dryRun) {
    for (const file of spare) removeFile(file);
    removeAbandoned(home);
    warnings.push(...applySweep(home, sweep));
  }
  const kinds = [...sizes].map(([kind, size]) => ({ kind, ...size }));
  return { kinds, freedBytes: kinds.reduce((sum, { freedBytes }) => sum + freedBytes, 0), warnings };
}
