// Plays a session through one adapter, cutting after each chapter, and judges every cut.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { CutOptions } from "../../../src/core/cut/cut.ts";
import { cutOptions } from "../../../src/index.ts";
import { digest, sign } from "../../support/simulated-api/signature.ts";
import { reviewThinking } from "../../support/simulated-api/thinking.ts";
import { ADAPTERS, storeIn, type AdapterName } from "./adapters.ts";
import { MODEL, type Entry, type Sent } from "./entries.ts";
import { timesFor, type Chapter } from "./paper.ts";
import { Judgement, promptOf } from "./promises.ts";

const standard = cutOptions();

export const SETTINGS = {
  safe: cutOptions({ level: "safe" }),
  standard,
  max: cutOptions({ level: "max" }),
  "no fold": cutOptions({ fold: false }),
  "max, no fold": cutOptions({ level: "max", fold: false }),
  /** The last resort before a summary. */
  deepest: { ...standard, tight: true, keep: 1, fold: { ...standard.fold!, age: 0, briefLogs: true } },
} satisfies Record<string, CutOptions>;

/** A generated result with this text prints the latest real log, as a tool that reads the transcript would. */
export const COPY_OF_A_LOG = "COPY OF A LOG";
/** A generated thinking block with this signature gets a real one, bound to what the adapter has sent. */
export const UNSIGNED = "unsigned";

/** The entries as they would have come out. `requestAfter` gives what is sent once some of them have happened. */
function following(
  entries: readonly Entry[],
  requestAfter: (made: Entry[]) => Sent[],
  log = "No log yet.",
): Entry[] {
  const made: Entry[] = [];
  for (const entry of entries) {
    if (entry.kind === "user") {
      const content = entry.content.map((block) =>
        block.content === COPY_OF_A_LOG ? { ...block, content: log } : block,
      );
      made.push({ ...entry, content });
    } else if (entry.kind === "response" && entry.block.signature === UNSIGNED) {
      const { binding } = reviewThinking(promptOf(requestAfter(made)), false);
      const signature = sign({ id: entry.id, model: MODEL, tokens: 100, textDigest: digest(""), ...binding });
      made.push({ ...entry, block: { ...entry.block, signature } });
    } else made.push(entry);
  }
  return made;
}

/** Returns the judgement of each cut, and the chapters as they came out. */
export async function tryAdapter(name: AdapterName, folder: string, chapters: readonly Chapter[]) {
  mkdirSync(folder, { recursive: true });
  const adapter = ADAPTERS[name](folder);
  /** How this adapter's client sends entries that no cut has touched. */
  const uncut = (entries: Entry[]) => {
    const fresh = ADAPTERS[name](join(folder, "uncut"));
    fresh.add(entries);
    return fresh.sent().filter(({ content }) => content.length > 0);
  };
  const played: Chapter[] = [];
  const judgements: Judgement[] = [];
  let sent: Sent[] = [];
  for (const { entries: planned, options } of chapters) {
    const log = [...(judgements.at(-1)?.logs.values() ?? [])].at(-1)?.text;
    const entries = following(planned, (made) => [...sent, ...uncut(made)], log);
    played.push({ entries, options });
    adapter.add(entries);
    for (let i = 0; i < timesFor(options); i++) await adapter.cut(options);
    sent = adapter.sent();
    const happened = played.flatMap((chapter) => chapter.entries);
    judgements.push(new Judgement(happened, sent, storeIn(folder)));
    judgements.at(-1)!.expectPromisesKept();
    const cutAgain = await adapter.cut(options);
    if (cutAgain) expect(adapter.sent(), "after a second cut").toEqual(sent);
    expect(cutAgain, "a second cut").toBe(false);
  }
  if (adapter.restore) {
    rmSync(join(storeIn(folder), "packs"), { recursive: true, force: true });
    adapter.restore();
    new Judgement(
      played.flatMap(({ entries }) => entries),
      sent,
      storeIn(folder),
    ).expectPromisesKept();
  }
  return { judgements, played };
}
