import { rmSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  applyTrim,
  contextReport,
  cutOptions,
  LaganError,
  planTrim,
  readSession,
  recall,
} from "../../src/index.ts";
import { generatedSession } from "../support/generated.ts";
import { expectPartsToAddUp, read, scratchHome } from "../support/lagan.ts";
import { pointerIds, recordsIn } from "../support/transcript.ts";
import { coverage } from "../support/coverage.ts";

const numRuns = Number(process.env.LAGAN_TEST_RUNS ?? 45);
const advice = (id: string) => `recall ${id}`;
const options = fc
  .record({
    level: fc.constantFrom("safe", "standard", "max"),
    keep: fc.option(fc.nat(3), { nil: undefined }),
    minChars: fc.option(fc.nat(400), { nil: undefined }),
  })
  .map(cutOptions);

const blocksIn = (fork: string) =>
  recordsIn(fork).flatMap(({ message, attachment }) =>
    typeof message?.content === "string"
      ? [{ type: "text", text: message.content }]
      : (message?.content ?? attachment ?? []),
  );

test("a fork is a whole chain of the size that was planned, and its source is unchanged", async () => {
  const home = await scratchHome();
  const seen = coverage({ cuts: 130, "thinking dropped": 10, "thinking kept": 8 });
  fc.assert(
    fc.property(generatedSession, options, ({ session, originals }, chosen) => {
      rmSync(home.store, { recursive: true, force: true });
      const source = home.save(session);
      const before = readSession(source);
      const report = contextReport(before, 0);
      expectPartsToAddUp([...report.parts], report.totalTokens);
      const plan = planTrim(before, chosen, advice);
      const { fork, ids } = applyTrim(plan, { home: home.store, out: home.cwd });
      const text = read(fork!.path);
      const blocks = blocksIn(text);
      const signatures = blocks.filter(({ type }) => type === "thinking").length;
      seen.count("cuts", ids.length);
      seen.count("thinking dropped", plan.cut.droppedThinking.length > 0);
      seen.count("thinking kept", ids.length > 0 && signatures > 0);

      // test/product/conformance checks what is sent and what comes back. These are the promises of a fork's file.
      expect(read(source)).toBe(session.text());
      for (const { id, block } of plan.cut.replacements.map((each, i) => ({ ...each, id: ids[i]! }))) {
        if (block.kind === "result")
          expect(originals.some((original) => original.equals(recall(home.store, id).bytes))).toBe(true);
      }
      // Only the first pointer or log says how to recall.
      expect(text.match(/, recall \w+/g) ?? []).toHaveLength(Number(text.includes("[lagan:")));
      expect(text).not.toMatch(/\\ud[89ab]/);
      // Every call keeps its result, the chain is whole, and no thinking follows an edit.
      expect(blocks.flatMap((block) => block.tool_use_id ?? [])).toEqual(
        blocks.flatMap((block) => block.id ?? []),
      );
      const chain = recordsIn(text).filter(({ uuid }) => uuid);
      expect(chain.map(({ parentUuid }) => parentUuid)).toEqual([
        null,
        ...chain.slice(0, -1).map(({ uuid }) => uuid),
      ]);
      if (ids.length > 0) expect(text.slice(text.indexOf("[lagan:"))).not.toContain('"signature"');
      // Cutting twice changes nothing more.
      const after = readSession(fork!.path);
      expect(after.transcript.warnings.list()).toEqual([]);
      expect(planTrim(after, chosen, advice).cut.replacements).toEqual([]);
      expect(after.window.totalTokens).toBe(plan.tokensAfter);
      expect(plan.tokensAfter).toBeLessThanOrEqual(plan.tokensBefore);
      rmSync(fork!.path);
    }),
    { seed: 1, numRuns },
  );
  seen.expectEnough();
});

/** Replaces the value that `choice` picks, anywhere inside `value`. */
function mutate(value: unknown, choices: number[], junk: unknown): unknown {
  const [choice, ...rest] = choices;
  if (choice === undefined || typeof value !== "object" || value === null) return junk;
  const keys = Object.keys(value);
  const key = keys[choice % keys.length] ?? "0";
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, {
    [key]: mutate(Reflect.get(value, key), rest, junk),
  });
}

test("a damaged transcript is read or refused, never a crash, and its fork is sound", async () => {
  const home = await scratchHome();
  const junk = fc.oneof(
    fc.jsonValue({ maxDepth: 1 }),
    fc.constantFrom("tool_result", "thinking", "user", 1e308, -1),
  );
  const wound = fc.record({
    row: fc.nat(),
    path: fc.array(fc.nat(), { minLength: 1, maxLength: 5 }),
    junk,
    how: fc.nat(7),
    other: fc.nat(),
  });
  const seen = coverage({ forks: 18, cuts: 90, "damage reported": 18 });
  fc.assert(
    fc.property(generatedSession, fc.array(wound, { minLength: 1, maxLength: 12 }), ({ session }, wounds) => {
      const { records } = session;
      const lines = session.lines();
      for (const { row, path, junk: value, how, other } of wounds) {
        const i = row % records.length;
        const j = other % records.length;
        if (how === 0) lines[i] = lines[i]!.slice(0, other % 300) + lines[j];
        else if (how === 1) [lines[i], lines[j]] = [lines[j]!, lines[i]!];
        else if (how === 2) lines[i] = JSON.stringify({ ...records[i], parentUuid: records[j]!.uuid });
        else if (how === 3) lines[i] = JSON.stringify(mutate(records[i], path, value));
        else lines[i] = JSON.stringify({ ...records[i], message: mutate(records[i]!.message, path, value) });
      }
      let parsed;
      try {
        parsed = readSession(home.save(session, lines.join("\n")));
      } catch (error) {
        expect(error).toBeInstanceOf(LaganError);
        return;
      }
      const report = contextReport(parsed, 0);
      expectPartsToAddUp([...report.parts], report.totalTokens);
      seen.count("damage reported", parsed.transcript.warnings.list().length > 0);
      if (parsed.branch.sidechain) return;
      const { fork, ids } = applyTrim(planTrim(parsed, cutOptions({ level: "max" }), advice), {
        home: home.store,
      });
      if (!fork) return;
      seen.count("forks");
      seen.count("cuts", ids.length);
      expect(recordsIn(read(fork.path)).at(-1).type).toBe("lagan-fork");
      for (const id of new Set([...ids, ...pointerIds(read(fork.path))])) recall(home.store, id);
      rmSync(fork.path);
    }),
    { seed: 2, numRuns },
  );
  seen.expectEnough();
});
