import { rmSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { indexIn } from "../../src/core/cut/pointer.ts";
import { applyTrim, cutOptions, planTrim, readSession, recall } from "../../src/index.ts";
import { generatedSession } from "../support/generated.ts";
import { read, scratchHome } from "../support/lagan.ts";
import { recordsIn } from "../support/transcript.ts";
import { coverage } from "./coverage.ts";

const advice = (id: string) => `recall ${id}`;
const options = fc
  .record({ level: fc.constantFrom("standard", "max"), keep: fc.nat(3), age: fc.nat(6) })
  .map(({ age, ...choices }) => {
    const chosen = cutOptions({ ...choices, fold: true });
    return { ...chosen, fold: { ...chosen.fold!, age } };
  });

const partsIn = (file: string) =>
  recordsIn(read(file)).flatMap(({ message, isMeta }) =>
    typeof message?.content === "string"
      ? { type: isMeta ? "index" : "text", text: message.content }
      : (message?.content ?? []),
  );

test("a fold keeps every word and every pair, gives back all that it took, and is final", async () => {
  const home = await scratchHome();
  const seen = coverage({ "calls folded": 200, "calls kept beside an index": 30 });
  fc.assert(
    fc.property(generatedSession, options, ({ session, said }, chosen) => {
      rmSync(home.store, { recursive: true, force: true });
      const source = home.save(session);
      const plan = planTrim(readSession(source), chosen, advice);
      const { fork, ids } = applyTrim(plan, { home: home.store, out: home.cwd });
      const [before, after] = [partsIn(source), partsIn(fork!.path)];
      const ofType = (type: string) => after.filter((part) => part.type === type);
      expect(ofType("text").map(({ text }) => text)).toEqual(said);
      expect(ofType("tool_result").map((part) => part.tool_use_id)).toEqual(
        ofType("tool_use").map(({ id }) => id),
      );
      expect(ofType("index").map(({ text }) => indexIn(text) !== undefined)).toEqual(
        plan.cut.index ? [true] : [],
      );

      const recalled = ids.map((id) => recall(home.store, id).bytes.toString());
      for (const { block, as } of plan.cut.replacements) {
        if (as !== "folded" || block.kind !== "call") continue;
        const { id } = block.call!;
        const { content } = before.find((part) => part.tool_use_id === id);
        expect(recalled).toContain(JSON.stringify(before.find((part) => part.id === id).input));
        expect(recalled).toContain(content[0].text ?? content);
        expect(after.filter((part) => part.id === id)).toEqual([]);
        seen.count("calls folded");
      }
      if (plan.cut.index) seen.count("calls kept beside an index", ofType("tool_use").length);

      const again = readSession(fork!.path);
      expect(again.transcript.warnings.list()).toEqual([]);
      expect(planTrim(again, chosen, advice).cut.replacements).toEqual([]);
      rmSync(fork!.path);
    }),
    { seed: 3, numRuns: 80 },
  );
  seen.expectEnough();
});
