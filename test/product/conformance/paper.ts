// The replay's way of cutting, which sends nothing. Its shape is held against a fork's.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { isCut } from "../../../src/core/conversation/conversation.ts";
import { NOMINAL_ADVICE, type CutOptions } from "../../../src/core/cut/cut.ts";
import { simulate, type Strategy } from "../../../src/core/replay/simulator.ts";
import { modelTable, planCut, readReplayable } from "../../../src/index.ts";
import { Builder } from "../../support/transcript.ts";
import { addRows } from "./adapters.ts";
import { textBlock, type Entry } from "./entries.ts";
import type { Judgement, Shape } from "./promises.ts";

/** The shape after each chapter has been played and cut. */
function shapesOnPaper(folder: string, chapters: readonly Chapter[]): Shape[] {
  const session = new Builder();
  const responses = new Set<string>();
  const cutsBefore = new Map<number, CutOptions[]>();
  for (const { entries, options } of chapters) {
    addRows(session, entries);
    for (const entry of entries) if (entry.kind === "response") responses.add(entry.id);
    cutsBefore.set(responses.size + 1, [...(cutsBefore.get(responses.size + 1) ?? []), options]);
  }
  addRows(session, [{ kind: "response", id: "msg_last", block: textBlock("The end.") }]);
  const file = join(folder, "paper.jsonl");
  writeFileSync(file, session.text());

  const shapes: Shape[] = [];
  const strategy: Strategy = (run, { step }) => {
    for (const options of cutsBefore.get(step) ?? []) {
      for (let i = 0; i < timesFor(options); i++)
        run.apply(planCut(run.conversation, options, NOMINAL_ADVICE));
      // A recall that the replay has imagined answers no call.
      const pointers = run.conversation.blocks.flatMap(
        (block) => (block.kind === "result" && isCut(block) && block.toolUseId) || [],
      );
      shapes.push({
        calls: run.conversation.blocks.flatMap(({ kind, call }) => (kind === "call" ? call!.id : [])),
        pointers: [...new Set(pointers)],
        logs: run.conversation.blocks.flatMap(({ toolUseId, facts }) =>
          facts?.log ? `${toolUseId} ${facts.log.calls}` : [],
        ),
      });
    }
  };
  simulate(readReplayable(file, modelTable()).eras, { strategy });
  return shapes;
}

/**
 * The first cut must be the fork's exactly. Returns, for each call in the later ones, whether it fares the same.
 * Those can differ by a round, since a
 * fork no longer counts its folded requests in an error's age, and on paper a pointer has only its likely size.
 */
export function compareWithPaper(
  folder: string,
  chapters: readonly Chapter[],
  forks: readonly Judgement[],
): boolean[] {
  const shapes = shapesOnPaper(folder, chapters);
  const callsIn = ({ calls, logs }: Shape) =>
    logs.reduce((sum, log) => sum + Number(log.split(" ")[1]), calls.length);
  expect(shapes[0], `on paper, in ${folder}`).toEqual(forks[0]!.shape);
  expect(shapes.map(callsIn), "calls that are kept or logged").toEqual(
    forks.map(({ shape }) => callsIn(shape)),
  );
  const ids = chapters.flatMap(({ entries }) =>
    entries.flatMap((entry) => (entry.kind === "response" && entry.block.id) || []),
  );
  const fate = ({ calls, pointers }: Shape, id: string) => `${calls.includes(id)} ${pointers.includes(id)}`;
  return shapes.flatMap((shape, i) =>
    i === 0 ? [] : ids.slice(0, callsIn(shape)).map((id) => fate(shape, id) === fate(forks[i]!.shape, id)),
  );
}

/** The deepest cut shortens only the logs that it finds, so those that it writes wait for the next one. */
export const timesFor = ({ fold }: CutOptions) => (fold?.briefLogs ? 2 : 1);

/** A stretch of a session, and the cut that follows it. */
export interface Chapter {
  readonly entries: readonly Entry[];
  readonly options: CutOptions;
}
