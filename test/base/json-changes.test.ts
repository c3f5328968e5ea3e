import fc from "fast-check";
import { expect, test } from "vitest";
import { withChanges } from "../../src/base/json-changes.ts";
import { toLatin1Bytes } from "../../src/base/json-spans.ts";

/** Few keys and values, so that two of these often share parts. */
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, 1, "é", '"'),
    fc.array(tie("value"), { maxLength: 4 }),
    fc.dictionary(fc.constantFrom("type", "7", "é", "toString"), tie("value"), { noNullPrototype: true }),
  ),
}));

test("any JSON can be changed into any value, and no change keeps every byte", () => {
  fc.assert(
    fc.property(value, value, fc.nat(2), (was, now, indent) => {
      const raw = toLatin1Bytes(JSON.stringify(was, null, indent));
      expect(withChanges(raw, was)).toBe(raw);
      expect(JSON.parse(Buffer.from(withChanges(raw, now), "latin1").toString())).toEqual(now);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
