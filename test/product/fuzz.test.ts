// Mangles valid input for each parser that lagan has of its own. Any answer will do but a bug or a hang.
// LAGAN_TEST_RUNS makes the run longer.
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { containerEnd, JsonBytes } from "../../src/base/json-spans.ts";
import { classifyScript, showsSuccess } from "../../src/core/conversation/shell.ts";
import { withinTime } from "../../src/system/time-limit.ts";
import { madeUpSessions } from "./release/sessions.ts";
import { filesUnder, scratchHome, type Home } from "../support/lagan.ts";
import { MADE_UP, OTHER_CLIENTS } from "../support/other-clients.ts";
import { recordsIn } from "../support/transcript.ts";

const runs = Number(process.env.LAGAN_TEST_RUNS ?? 3);
const settings = (times = 1) => ({ seed: 13, numRuns: runs * times, endOnFailure: true });
const LONG = { timeout: 3_600_000 };
const fixture = fileURLToPath(new URL("../fixtures/store-1", import.meta.url));

const SNIPPETS = [
  '"',
  "\\",
  "{",
  "}",
  "[",
  "]",
  ",",
  ":",
  "\n",
  "\0",
  "\xff\xff\xff\xff",
  "null",
  "-1",
  "1e999",
  "\\ud800",
  "$(",
  "'",
  "<<",
  "|",
];
const ODD_VALUES = [
  null,
  -1,
  0,
  1e308,
  0.5,
  "",
  "x",
  "__proto__",
  true,
  [],
  [null],
  [[]],
  {},
  { type: "text" },
];
const place = fc.noBias(fc.nat(1_000_000)).map((n) => n / 1_000_001);
const edits = fc.array(fc.tuple(place, fc.nat(12), fc.constantFrom("", ...SNIPPETS), fc.boolean()), {
  minLength: 1,
  maxLength: 4,
});
const swaps = fc.array(fc.tuple(place, fc.constantFrom<unknown>(...ODD_VALUES)), {
  minLength: 1,
  maxLength: 12,
});
type Value<T> = T extends fc.Arbitrary<infer V> ? V : never;

/** `text` is Latin-1. Half the edits keep its length, so that the offsets of a binary format still hold. */
function mangled(text: string, changes: Value<typeof edits>) {
  return changes.reduce((soFar, [share, removed, added, inPlace]) => {
    const at = Math.floor(share * soFar.length);
    return soFar.slice(0, at) + added + soFar.slice(at + (inPlace ? added.length : removed));
  }, text);
}

/** Valid JSON lines with values of the wrong kind, which get past the parser and into what reads its result. */
function swapped(text: string, changes: Value<typeof swaps>) {
  const records = recordsIn(text);
  const slots: [any, string][] = [];
  const visit = (holder: any) => {
    for (const [key, value] of Object.entries(holder)) {
      slots.push([holder, key]);
      if (typeof value === "object" && value) visit(value);
    }
  };
  records.forEach(visit);
  for (const [share, value] of changes) {
    const [holder, key] = slots[Math.floor(share * slots.length)]!;
    holder[key] = value;
  }
  return records.map((record) => `${JSON.stringify(record)}\n`).join("");
}

const variantsOf = (text: string) =>
  fc.oneof(
    edits.map((changes) => mangled(text, changes)),
    swaps.map((changes) => swapped(text, changes)),
  );

async function expectNoBug(home: Home, ...lines: string[]) {
  for (const line of lines) expect((await home.run(line.split(" "))).stderr, line).not.toMatch(/a bug/i);
}

function resetStore(home: Home) {
  rmSync(home.store, { recursive: true, force: true });
  cpSync(join(fixture, "home"), home.store, { recursive: true });
}

test("transcript lines", LONG, async () => {
  const home = await scratchHome();
  const { rich, compacted } = madeUpSessions().sessions;
  await fc.assert(
    fc.asyncProperty(fc.oneof(variantsOf(rich.text()), variantsOf(compacted.text())), async (text) => {
      rmSync(home.store, { recursive: true, force: true });
      const file = home.save(rich, Buffer.from(text, "latin1"));
      await expectNoBug(
        home,
        "cost --by tool",
        "sessions",
        ...["context", "audit", "bench", "snapshot s", `trim --out ${home.cwd}`].map(
          (command) => `${command} ${file}`,
        ),
      );
    }),
    settings(),
  );
});

test.for(OTHER_CLIENTS)("the sessions of %s", LONG, async (client) => {
  const home = await scratchHome();
  const { path, text: whole } = MADE_UP[client](home.cwd);
  await fc.assert(
    fc.asyncProperty(variantsOf(whole), async (text) => {
      rmSync(home.store, { recursive: true, force: true });
      const file = home.write(path, Buffer.from(text, "latin1"));
      const onSession = [
        "cost --by tool",
        "context",
        "audit",
        "bench",
        "snapshot s",
        `trim --out ${home.cwd}`,
      ];
      await expectNoBug(home, "sessions", "search slow", ...onSession.map((command) => `${command} ${file}`));
    }),
    settings(),
  );
});

test("recordings and the ledger", LONG, async () => {
  const home = await scratchHome();
  const { proxied } = JSON.parse(readFileSync(join(fixture, "expected.json"), "utf8"));
  const cases = [`recordings/${proxied}.wire`, "ledger.jsonl"].map((name) =>
    fc.tuple(fc.constant(name), variantsOf(readFileSync(join(fixture, "home", name), "latin1"))),
  );
  await fc.assert(
    fc.asyncProperty(fc.oneof(...cases), async ([name, text]) => {
      resetStore(home);
      writeFileSync(join(home.store, name), text, "latin1");
      const onSession = [
        "context",
        "context --raw",
        "audit",
        "audit --requests",
        "bench",
        "delete --session",
      ];
      await expectNoBug(
        home,
        "cost --by tool",
        "sessions",
        "savings",
        "tree",
        "doctor",
        "gc",
        ...onSession.map((command) => `${command} ${proxied}`),
      );
    }),
    settings(),
  );
});

test("packs", LONG, async () => {
  const home = await scratchHome();
  const { cuts } = JSON.parse(readFileSync(join(fixture, "expected.json"), "utf8"));
  await fc.assert(
    fc.asyncProperty(fc.nat(2), edits, fc.constantFrom(200, 1e9), async (which, changes, tail) => {
      resetStore(home);
      const pack = filesUnder(join(home.store, "packs"))[which]!;
      const text = readFileSync(pack, "latin1");
      writeFileSync(pack, text.slice(0, -tail) + mangled(text.slice(-tail), changes), "latin1");
      await expectNoBug(home, `recall ${cuts[0]}`, "gc", "export kept --force", "doctor", "gc");
    }),
    settings(),
  );
});

test("archives", LONG, async () => {
  const home = await scratchHome();
  const packed = readFileSync(join(fixture, "kept.lagan"));
  const tar = gunzipSync(packed).toString("latin1");
  const archives = fc.oneof(
    edits.map((changes) => Buffer.from(mangled(packed.toString("latin1"), changes), "latin1")),
    fc
      .tuple(edits, fc.constantFrom(1500, 1e9))
      .map(([changes, head]) =>
        gzipSync(Buffer.from(mangled(tar.slice(0, head), changes) + tar.slice(head), "latin1")),
      ),
  );
  await fc.assert(
    fc.asyncProperty(archives, async (bytes) => {
      rmSync(home.store, { recursive: true, force: true });
      await expectNoBug(home, `import ${home.write("archive.lagan", bytes)}`, "tree");
    }),
    settings(2),
  );
});

test("JSON spans", LONG, () => {
  const text = madeUpSessions().sessions.rich.lines()[2]!;
  fc.assert(
    fc.property(edits, (changes) => {
      const raw = mangled(text, changes);
      const end = withinTime(5000, "hung", () => containerEnd(raw, 0));
      expect(end).toBeLessThanOrEqual(raw.length);
      let value;
      try {
        value = JSON.parse(raw);
      } catch {
        return;
      }
      // Only records that parse are ever searched.
      const span = new JsonBytes(raw).find(["message", "usage"]);
      expect(span && JSON.parse(raw.slice(span.start, span.end))).toEqual(value?.message?.usage);
    }),
    settings(130),
  );
});

test("shell commands and their output", LONG, () => {
  const part = fc.constantFrom(
    ...SNIPPETS,
    " ",
    "ls",
    "npm test",
    "a=",
    "&&",
    ";",
    "#",
    "`",
    ">",
    "\\\n",
    "0 ",
    "exit ",
  );
  fc.assert(
    fc.property(fc.array(fc.tuple(part, fc.constantFrom(1, 1, 2, 3000)), { maxLength: 12 }), (parts) => {
      const text = parts.map(([each, times]) => each.repeat(times)).join("");
      const [{ purpose }] = withinTime(
        5000,
        "hung",
        () => [classifyScript(text), showsSuccess(text, false)] as const,
      );
      expect(["listing", "inspection", "check", "other"]).toContain(purpose);
    }),
    settings(60),
  );
});
