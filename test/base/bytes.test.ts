// Each fast path against its slow twin.
import fc from "fast-check";
import { expect, test } from "vitest";
import { eachLine } from "../../src/system/lines.ts";
import { apportion } from "../../src/base/apportion.ts";
import { headline, pathTail } from "../../src/base/text.ts";
import { withFile } from "../../src/system/files.ts";
import { containerEnd, JsonBytes, toLatin1Bytes } from "../../src/base/json-spans.ts";
import { stringBytes } from "../../src/base/json-strings.ts";
import { scratchHome } from "../support/lagan.ts";
import { coverage } from "../support/coverage.ts";

const seeded = { seed: 3, numRuns: 400 };
const tricky = fc.string({
  unit: fc.constantFrom("a", "\n", '"', "\\", "u00e9", "é", "😀", "\u2028", "x".repeat(47), "}", ","),
  maxLength: 30,
});

test("lines split as String.split does, at any chunk size", async () => {
  const home = await scratchHome();
  fc.assert(
    fc.property(tricky, fc.integer({ min: 1, max: 64 }), (text, chunkBytes) => {
      const file = home.write("lines", text);
      const lines: string[] = [];
      withFile(file, (fd, end) =>
        eachLine({ file, fd, end, chunkBytes }, ({ bytes, offset, ended }) => {
          expect(Buffer.from(text).subarray(offset, offset + bytes.length)).toEqual(bytes);
          lines.push(bytes.toString() + (ended ? "\n" : ""));
        }),
      );
      expect(lines).toEqual(text.split(/(?<=\n)/).filter(Boolean));
    }),
    seeded,
  );
});

test("splicing bytes does what editing the parsed value does", () => {
  const value = fc.oneof(tricky, fc.jsonValue({ maxDepth: 2, stringUnit: "binary" }));
  const members = fc.uniqueArray(fc.tuple(tricky, value, fc.constantFrom("keep", "remove", "replace")), {
    selector: ([key]) => key,
  });
  fc.assert(
    fc.property(members, fc.constantFrom(0, 2), fc.boolean(), (entries, indent, asList) => {
      const build = (list: typeof entries) => ({
        inner: asList ? list.map((entry) => entry[1]) : Object.fromEntries(list),
      });
      const json = new JsonBytes(toLatin1Bytes(JSON.stringify(build(entries), undefined, indent)));
      expect(containerEnd(json.raw, 0)).toBe(json.raw.length);
      for (const [i, [key, , action]] of entries.entries()) {
        if (action === "remove") json.remove(["inner", asList ? i : key]);
        if (action === "replace") json.replace(["inner", asList ? i : key], '"new"');
      }
      const edited = entries
        .filter((entry) => entry[2] !== "remove")
        .map((entry) => (entry[2] === "replace" ? (entry.with(1, "new") as typeof entry) : entry));
      expect(JSON.parse(Buffer.from(json.edited(), "latin1").toString())).toEqual(
        JSON.parse(JSON.stringify(build(edited))),
      );
    }),
    seeded,
  );
});

test("a JSON string's bytes are its UTF-8, however it is escaped", () => {
  fc.assert(
    fc.property(fc.oneof(tricky, fc.string({ unit: "binary" })), fc.boolean(), (text, ascii) => {
      const plain = JSON.stringify(text);
      const json = toLatin1Bytes(
        ascii
          ? plain.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
          : plain,
      );
      expect(stringBytes(json)).toEqual(Buffer.from(text));
    }),
    seeded,
  );
});

test("shortened text is well formed, whatever is cut through", () => {
  const halves = fc.string({
    unit: fc.constantFrom("😀", "\ud83d", "\ude00", "a", "/", "\x1b"),
    maxLength: 60,
    size: "max",
  });
  const seen = coverage({ "cut through": 250 });
  fc.assert(
    fc.property(halves, fc.integer({ min: 2, max: 12 }), (text, max) => {
      for (const short of [headline(text, max), pathTail(text, max)]) {
        expect(short).not.toMatch(/[\p{Surrogate}\p{Control}]/u);
        expect(Array.from(short).length).toBeLessThanOrEqual(max);
        seen.count("cut through", Array.from(short).length === max && Array.from(text).length > max);
      }
    }),
    seeded,
  );
  seen.expectEnough();
});

test("shares add up exactly, and each is within one of its due", () => {
  fc.assert(
    fc.property(
      fc.nat(1e7),
      fc.array(fc.integer({ min: 1, max: 1e6 }), { minLength: 1 }),
      (total, weights) => {
        const shares = apportion(total, weights);
        const sum = weights.reduce((a, b) => a + b);
        expect(shares.reduce((a, b) => a + b)).toBe(total);
        for (const [i, share] of shares.entries())
          expect(Math.abs(share - (total * weights[i]!) / sum)).toBeLessThanOrEqual(1);
      },
    ),
    seeded,
  );
});
