import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { bodyParts } from "../../src/proxy/observe/recording.ts";
import { expand, findRuns } from "../../src/recordings/body-layout.ts";
import { Recorder, type RecordedBody } from "../../src/recordings/recorder.ts";
import { Recording } from "../../src/recordings/recordings.ts";
import { NO_EDITS } from "../../src/wire/message-edits.ts";
import { readRequest } from "../../src/wire/request.ts";
import { rewrite } from "../../src/wire/rewrite.ts";
import { coverage } from "../support/coverage.ts";

const seeded = { seed: 20261225, numRuns: 150 };
const text = fc.string({ unit: "binary", maxLength: 60 });
const part = fc.oneof(
  fc.record({ type: fc.constant("text"), text }),
  fc.record({ type: fc.constant("thinking"), thinking: text, signature: text }),
  fc.record({
    type: fc.constant("tool_use"),
    id: text,
    name: text,
    input: fc.dictionary(text, fc.jsonValue({ maxDepth: 2 }), { maxKeys: 2 }),
  }),
  fc.record({
    type: fc.constant("tool_result"),
    tool_use_id: text,
    content: fc.oneof(text, fc.jsonValue({ maxDepth: 2 })),
  }),
  fc.jsonValue({ maxDepth: 2 }),
);
const message = fc.record({
  role: fc.constantFrom("user", "assistant", "system", "tool"),
  content: fc.oneof(text, fc.array(part, { maxLength: 3 })),
});
const format = fc.constantFrom("messages", "chat", "responses");

/** Bodies that draw on one pool of messages, as the requests of a session do. */
const bodies = fc.array(message, { minLength: 1, maxLength: 6 }).chain((pool) =>
  fc.array(
    fc
      .tuple(
        fc.subarray(pool),
        fc.constantFrom(1, 12, 1.5, null, "1", [1, 12]),
        fc.constantFrom("", " ", "\t"),
      )
      .map(([messages, other, indent]) =>
        Buffer.from(JSON.stringify({ other, messages, input: messages }, undefined, indent)),
      ),
    { minLength: 2, maxLength: 5 },
  ),
);

test("a request reads the same with its predecessor's help as without", () => {
  const seen = coverage({ "a message taken over": 7 });
  fc.assert(
    fc.property(bodies, format, ([first, second], kind) => {
      const before = readRequest(first!, kind);
      const helped = readRequest(second!, kind, before);
      expect(helped).toBeDefined();
      expect(helped).toEqual(readRequest(second!, kind));
      seen.count(
        "a message taken over",
        helped!.messages.some((each) => before!.messages.some(({ blocks }) => blocks === each.blocks)),
      );
    }),
    seeded,
  );
  seen.expectEnough();
});

test("a damaged body is read only if JSON.parse reads it too", () => {
  const seen = coverage({ read: 100, refused: 100 });
  fc.assert(
    fc.property(bodies, fc.nat(), fc.constantFrom(...'"\\,:[]{} 1'.split("")), ([first], at, character) => {
      const damaged = Buffer.from(first!).fill(character, at % first!.length, (at % first!.length) + 1);
      const request = readRequest(damaged, "messages", readRequest(first!, "messages"));
      seen.count(request ? "read" : "refused", !damaged.equals(first!));
      if (request) expect(() => JSON.parse(damaged.toString())).not.toThrow();
    }),
    { ...seeded, numRuns: 500 },
  );
  seen.expectEnough();
});

test("dropping all thinking leaves valid JSON, no empty message, and every other part as it was", () => {
  const seen = coverage({ "thinking dropped": 15, "a message emptied": 3 });
  fc.assert(
    fc.property(bodies, ([body]) => {
      const request = readRequest(body!, "messages")!;
      const keys = request.messages.flatMap((each) =>
        each.keys.filter((_, i) => each.blocks[i]!.kind === "thinking"),
      );
      const parts = rewrite(body!, request, {
        ...NO_EDITS,
        blocks: new Map(keys.map((key) => [key, null])),
      });
      const expected = JSON.parse(body!.toString());
      for (const each of expected.messages) {
        if (typeof each.content === "string" || each.content.length === 0) continue;
        each.content = each.content.filter((block: { type?: string } | null) => block?.type !== "thinking");
        seen.count("a message emptied", each.content.length === 0);
        if (each.content.length === 0) each.content = [{ type: "text", text: "[lagan: thinking left out]" }];
      }
      expect(JSON.parse(Buffer.concat(parts ?? [body!]).toString())).toEqual(expected);
      seen.count("thinking dropped", keys.length);
    }),
    seeded,
  );
  seen.expectEnough();
});

test("every recorded body comes back byte for byte, in any order", () => {
  const folder = mkdtempSync(join(tmpdir(), "lagan-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  let files = 0;
  fc.assert(
    fc.property(bodies, fc.uint8Array(), (valid, junk) => {
      const sent = valid.toSpliced(1, 0, Buffer.from(junk));
      const file = join(folder, `${files++}.wire`);
      const recorder = new Recorder(Recording.read(file));
      const call = {
        at: 1,
        firstByteMs: 1,
        totalMs: 1,
        format: "messages",
        kind: "main",
        version: "",
        model: "",
        status: 200,
        sizeBytes: 0,
      } as const;
      let base: RecordedBody | undefined;
      for (const body of sent)
        [base] = recorder.append(call, {}, { parts: bodyParts(body, readRequest(body, "messages")), base });
      const recording = Recording.read(file);
      expect(recording.calls.map(({ body }) => recording.readBody(body!))).toEqual(sent);
      expect(recording.readBody(recording.calls[2]!.body!)).toEqual(sent[2]);
    }),
    seeded,
  );
});

test("a chain of layouts gives back each body's tokens, from any body that is known", () => {
  const bodies = fc.array(fc.array(fc.constantFrom("a", "b", "c", "d", "e", "=,"), { maxLength: 30 }), {
    minLength: 1,
  });
  const seen = coverage({ "a run taken from the body before": 40 });
  fc.assert(
    fc.property(bodies, fc.nat(), (all, pick) => {
      const layouts = all.map((tokens, i) => ({ id: `${i}`, runs: findRuns(tokens, all[i - 1] ?? []) }));
      const known = pick % (all.length + 1);
      expect(expand(layouts.slice(known).toReversed(), all[known - 1] ?? [])).toEqual(all.at(-1));
      seen.count(
        "a run taken from the body before",
        known < all.length && layouts.at(-1)!.runs.some(Array.isArray),
      );
    }),
    seeded,
  );
  seen.expectEnough();
  expect(expand([{ id: "0", runs: ["a", [1, 2]] }], ["b", "c"])).toBeUndefined();
});
