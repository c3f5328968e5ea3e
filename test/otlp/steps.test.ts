import fc from "fast-check";
import { expect, test } from "vitest";
import { emptyResource } from "@opentelemetry/resources";
import type { ExportMark } from "../../src/store/journals/exported.ts";
import type { Fact } from "../../src/otlp/facts.ts";
import { buildSpan } from "../../src/otlp/spans.ts";
import { planUpdates } from "../../src/otlp/updates.ts";

const sighting = fc.record({
  growth: fc.nat(3),
  cause: fc.constantFrom("", "unknown", "idle"),
  /** How many spans are answered before one is lost, and whether that one arrived. */
  answered: fc.nat(3),
  arrived: fc.boolean(),
});

test("whatever changes and whatever is lost, the distinct spans add up to the call, cause by cause", () => {
  fc.assert(
    fc.property(fc.array(sighting, { minLength: 1, maxLength: 8 }), (sightings) => {
      const store = new Map<string, Record<string, unknown>>();
      let accepted: ExportMark | undefined;
      let offered: ExportMark | undefined;
      let output = 1;
      const last = { ...sightings.at(-1)!, answered: Infinity };
      for (const { growth, cause, answered, arrived } of [...sightings, last]) {
        output += growth;
        const figures = [1, 10, output, 0, 0, 10, output / 4, cause ? 2000 : 0, cause ? 0.5 : 0];
        const describe = () => ({ name: "chat", labels: {} });
        const fact: Fact = { kind: "call", id: "a", at: 1, cause, figures, priced: true, describe };
        for (const [i, step] of planUpdates(fact, accepted, offered).entries()) {
          const span = buildSpan(step, emptyResource(), 1);
          const { spanId } = span.spanContext();
          offered = step.to;
          expect(store.get(spanId) ?? span.attributes).toEqual(span.attributes);
          if (i < answered || arrived) store.set(spanId, span.attributes);
          if (i >= answered) break;
          accepted = step.to;
          offered = undefined;
        }
      }
      const sum = (name: string, cause?: string) =>
        [...store.values()]
          .filter((attributes) => cause === undefined || attributes["lagan.miss.cause"] === cause)
          .reduce((all, attributes) => all + Number(attributes[name] ?? 0), 0);
      expect(
        ["lagan.requests", "gen_ai.usage.output_tokens", "lagan.cost.usd"].map((name) => sum(name)),
      ).toEqual([1, output, output / 4]);
      for (const cause of ["unknown", "idle"])
        expect(sum("lagan.miss.tokens", cause)).toBe(cause === last.cause ? 2000 : 0);
    }),
  );
});
