// The sample sessions behind `--demo`, with a store of their own, in a temporary folder.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError } from "../../../base/errors.ts";
import { HOUR_MS } from "../../../base/time.ts";
import { writeWhole } from "../../../system/drafts.ts";
import { makePrivateFolder, modifiedMs } from "../../../system/files.ts";
import { projectFolderName } from "../locate.ts";
import { tell, type Story } from "./story.ts";

/** The samples are dated from now, so they are written again once they have aged. */
const FRESH_MS = HOUR_MS / 2;

const harbour = { cwd: "/samples/harbour", model: "claude-opus-5-6", ttl: "1h" } as const;
const tides = { cwd: "/samples/tide-tables", model: "claude-sonnet-5-6", ttl: "5m" } as const;

const SAMPLES: readonly (readonly [endedHoursAgo: number, story: Story])[] = [
  [0.2, { ...harbour, seed: 1, title: "Split invoices by berth", turns: 26, breaks: { 9: 75, 18: 130 } }],
  [20, { ...tides, seed: 2, title: "Speed up the tide import", turns: 12, breaks: { 3: 12, 6: 9, 10: 40 } }],
  [
    47,
    {
      ...harbour,
      seed: 3,
      title: "Move permits to the new API",
      turns: 30,
      breaks: { 12: 900 },
      compactAt: 22,
    },
  ],
  [96, { ...tides, seed: 4, title: "Fix the leap-year test", turns: 2 }],
  [122, { ...harbour, seed: 5, title: "Review the crane scheduler", turns: 14, breaks: { 8: 65 } }],
];

function writeSample(root: string, story: Story, endAt: number): void {
  // The story is told twice, since its start depends on how long it lasts.
  const { id, endAt: lengthMs } = tell(story, 0, () => undefined);
  let text = "";
  tell(story, endAt - lengthMs, (record) => (text += `${JSON.stringify(record)}\n`));
  writeWhole(path.join(root, projectFolderName(story.cwd), `${id}.jsonl`), text);
}

/** The folder's name is fixed, so that one `--demo` command can recall what another has cut. */
export function prepareDemo(now: number): { root: string; home: string } {
  const uid = process.getuid?.();
  const folder = path.join(os.tmpdir(), `lagan-demo-${uid ?? "user"}`);
  makePrivateFolder(folder);
  const stats = fs.lstatSync(folder);
  if (!stats.isDirectory() || (uid !== undefined && stats.uid !== uid))
    throw new LaganError(`${folder} belongs to someone else. Set TMPDIR to another folder.`, "refused");
  const demo = { root: path.join(folder, "projects"), home: path.join(folder, "home") };
  const stamp = path.join(folder, "written");
  if (now - modifiedMs(stamp) > FRESH_MS) {
    for (const old of [demo.root, demo.home]) fs.rmSync(old, { recursive: true, force: true });
    for (const [hoursAgo, story] of SAMPLES) writeSample(demo.root, story, now - hoursAgo * HOUR_MS);
    fs.writeFileSync(stamp, "");
  }
  return demo;
}
