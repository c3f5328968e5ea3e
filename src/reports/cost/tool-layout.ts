// What `cost --by tool` needs of a transcript: where each block lay in the window, and what it was about.
// It has no prices and no selection in it, so the index can keep it. Columns load faster than objects.
import { getOrInsert } from "../../base/lists.ts";
import { layOutWindow, type WindowLayout } from "../../core/billing/carrying.ts";
import { chargeKey } from "../../core/billing/charge.ts";
import { makeFileSharer } from "../../core/conversation/call-files.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { WeighedEra } from "../../clients/client.ts";
import { Extracts, modelFacts } from "../../sessions/billing/extracts.ts";
import { openFile } from "../../sessions/open.ts";
import type { Workspace } from "../../sessions/workspace.ts";

export interface EraLayout extends WindowLayout {
  /** For each pass of a request: its charge's key, and the step before which it carried the blocks. */
  readonly passes: { readonly keys: Float64Array; readonly steps: Uint32Array };
  /** For each share of a block: the block, its subject as a position in `subjects`, and its part of the block. */
  readonly shares: {
    readonly blocks: Uint32Array;
    readonly subjects: Uint32Array;
    readonly weights: Float64Array;
  };
  /** The report's row, and the part of that row. */
  readonly subjects: readonly RowAndPart[];
}

type RowAndPart = readonly [name: string, part: string];

function plainSubject({ kind, label }: Block): RowAndPart {
  if (kind === "injected" || kind === "log") return ["injected context", label];
  return [kind === "thinking" ? "thinking" : "conversation", ""];
}

function eraLayout({ conversation, prefixTokens }: WeighedEra): EraLayout {
  const passes = conversation.calls.flatMap((call, i) =>
    (call?.passes ?? []).map((_, pass) => ({ key: chargeKey(call!.id, pass), step: i + 1 })),
  );
  const subjects: RowAndPart[] = [];
  const positions = new Map<string, number>();
  const subjectIndex = (subject: RowAndPart): number =>
    getOrInsert(positions, subject.join("\0"), () => subjects.push(subject) - 1);
  const findShares = makeFileSharer(conversation.blocks);
  const shares = conversation.blocks.flatMap((block, index) =>
    findShares(block).map(({ name, weight }) => ({
      index,
      subject: subjectIndex(block.call ? [block.call.name, name] : plainSubject(block)),
      weight,
    })),
  );
  return {
    ...layOutWindow(conversation, prefixTokens),
    passes: {
      keys: new Float64Array(passes.map(({ key }) => key)),
      steps: new Uint32Array(passes.map(({ step }) => step)),
    },
    shares: {
      blocks: new Uint32Array(shares.map(({ index }) => index)),
      subjects: new Uint32Array(shares.map(({ subject }) => subject)),
      weights: new Float64Array(shares.map(({ weight }) => weight)),
    },
    subjects,
  };
}

export function toolLayouts({ home, models, config }: Workspace): Extracts<EraLayout[]> {
  return new Extracts(home, {
    kind: "tools",
    settings: modelFacts(config),
    read(file) {
      const layouts: EraLayout[] = [];
      for (const era of openFile(file, models).eras("all"))
        if (!era.figuresOnly) layouts.push(eraLayout(era));
      return layouts;
    },
  });
}
