// What the store holds, by kind, and what of it can go.
import fs from "node:fs";
import path from "node:path";
import { attempt, isDraft, statsUnder } from "./files.ts";
import { isRecording } from "./recordings.ts";
import { applySweep, planSweep, readRoots } from "./sweep.ts";

export const DEFAULT_RECORDING_DAYS = 30;
const DAY_MS = 86_400_000;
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
  ["temporary files", /^(?:scratch|recalled|launches|status)$/],
];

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
    const [top = ""] = path.relative(home, file).split(path.sep);
    const draft = isDraft(path.basename(file));
    if ((top === "packs" && !draft) || top.startsWith(".lease-")) continue;
    const kind = draft ? "temporary files" : (KINDS.find(([, pattern]) => pattern.test(top))?.[0] ?? "other");
    const ageMs = now - stats.mtimeMs;
    // Whoever writes to these holds a lease, so what is there now was left by a run that was killed.
    const abandoned = top === "packs" || top === "scratch";
    const goes = isRecording(file)
      ? ageMs >= recordingDays * DAY_MS
      : abandoned || (kind === "temporary files" && ageMs > IN_USE_MS);
    const size = sizes.get(kind) ?? { keptBytes: 0, freedBytes: 0 };
    size[goes ? "freedBytes" : "keptBytes"] += stats.size;
    sizes.set(kind, size);
    if (goes) spare.push(file);
  }
  const warnings = [...sweep.faults];
  if (!dryRun) {
    for (const file of [...spare, path.join(home, "scratch")])
      attempt(`remove ${file}`, () => fs.rmSync(file, { force: true, recursive: true }));
    warnings.push(...applySweep(home, sweep));
  }
  const kinds = [...sizes].map(([kind, size]) => ({ kind, ...size }));
  return { kinds, freedBytes: kinds.reduce((sum, { freedBytes }) => sum + freedBytes, 0), warnings };
}
