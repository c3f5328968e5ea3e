// Damage must never lead to erasure, and a failure must not look like success.
import { execFileSync, spawnSync } from "node:child_process";
import {
  appendFileSync,
  utimesSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, relative } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { unlessFault } from "../../src/base/errors.ts";
import { recall } from "../../src/sessions/recall/recall.ts";
import { coverage } from "../support/coverage.ts";
import { filesUnder, read, scratchHome, type Home } from "../support/lagan.ts";
import { Builder, bulk, imageBlock, ordinary, png, pointerIds } from "../support/transcript.ts";

function sessionWith(name: string, ...outputs: string[]) {
  const session = new Builder(name);
  // A turn's first round is never folded, so each of these leaves a pointer.
  for (const output of outputs) {
    session.user(`Work on ${name}.`);
    session.bash(`./${output}`, bulk(output));
    session.say("Done.");
  }
  return session.age(7);
}

/** Two trimmed sessions that share one piece, and a snapshot of each fork. */
async function twoSessions() {
  const home = await scratchHome();
  const kept = sessionWith("kept", "first", "shared", "last");
  const other = sessionWith("other", "shared", "secret");
  const trims = [];
  for (const session of [other, kept]) trims.push(await home.json(["trim", home.save(session)]));
  const ids: string[] = pointerIds(read(trims[1].forkPath));
  expect(ids).toHaveLength(3);
  const packs = filesUnder(join(home.store, "packs"));
  const pack = packs.find((file) => read(file).includes("first line"))!;
  return { home, kept, other, trims, ids, pack, ledger: join(home.store, "ledger.jsonl") };
}

/** Empty for an id that cannot be recalled. */
const recalled = ({ store }: Home, ids: string[]) =>
  ids.map((id) => unlessFault(() => recall(store, id).bytes.toString()) ?? "");
const storeHolds = ({ store }: Home, text: string) =>
  filesUnder(store).some((file) => read(file).includes(text));
const WHOLE = ["first", "shared", "last"].map((name) => bulk(name));

type Damage = (file: string, at: number) => void;
const rewriting =
  (change: (bytes: Buffer, at: number) => Buffer): Damage =>
  (file, share) => {
    const bytes = readFileSync(file);
    writeFileSync(file, change(bytes, Math.floor(share * bytes.length)));
  };
const DAMAGES: Record<string, Damage> = {
  removed: (file) => rmSync(file),
  emptied: rewriting(() => Buffer.alloc(0)),
  zeroed: rewriting((bytes) => bytes.fill(0)),
  "cut short": rewriting((bytes, at) => bytes.subarray(0, at)),
  "a bit flipped": rewriting((bytes, at) => ((bytes[at]! ^= 1 << (at % 8)), bytes)),
};

describe("a damaged ledger", () => {
  test.each(["removed", "emptied", "zeroed", "cut short"])(
    "%s frees nothing, and doctor restores it",
    async (how) => {
      const { home, other, ids, ledger } = await twoSessions();
      DAMAGES[how]!(ledger, 0.7);
      // Written to again, it looks whole.
      await home.json(["trim", home.save(ordinary())]);
      expect((await home.json(["gc"])).freedBytes).toBe(0);
      await home.json(["delete", "--session", other.id, "--yes"]);
      expect(recalled(home, ids)).toEqual(WHOLE);
      expect(storeHolds(home, "secret line")).toBe(false);
      expect(await home.run(["doctor"])).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/restored\s+from/),
      });
      expect((await home.run(["doctor"])).code).toBe(0);
    },
  );

  test("with no copy, as the first release left it, frees nothing until the user says so", async () => {
    const { home, trims, ids, ledger } = await twoSessions();
    await home.json(["snapshot", "gone", trims[1].forkId]);
    for (const file of [ledger, join(home.store, "ledger.copy.jsonl")]) rmSync(file, { force: true });
    await home.json(["delete", "gone", "--yes"]);
    expect((await home.json(["gc"])).warnings).toEqual([expect.stringContaining("--unclaimed")]);
    expect(recalled(home, ids)).toEqual(WHOLE);
    expect((await home.run(["doctor"])).code).toBe(1);
    await home.json(["gc", "--unclaimed"]);
    expect(storeHolds(home, " line 1 ")).toBe(false);
  });
});

describe("a damaged pack", () => {
  test.each([
    ["cut by a byte", (bytes: Buffer) => bytes.subarray(0, -1), 2],
    ["with a bit of a digest flipped", (bytes: Buffer) => ((bytes[bytes.length - 60]! ^= 1), bytes), 2],
    ["with a bit of a size flipped", (bytes: Buffer) => ((bytes[bytes.length - 81]! ^= 1), bytes), 2],
    ["without its index", (bytes: Buffer) => bytes.subarray(0, -36 - 5 * 43), 2],
    ["cut inside its last result", (bytes: Buffer) => bytes.subarray(0, -900), 1],
  ])("%s is kept, and doctor recovers what is intact", async (_, change, pieces) => {
    const { home, ids, pack } = await twoSessions();
    rewriting(change)(pack, 0);
    const damaged = readFileSync(pack);
    expect(await home.json(["gc"])).toMatchObject({
      freedBytes: 0,
      warnings: [expect.stringContaining(pack)],
    });
    expect(readFileSync(pack)).toEqual(damaged);
    expect((await home.run(["doctor"])).code).toBe(1);
    expect(recalled(home, ids)).toEqual(pieces === 2 ? WHOLE : [WHOLE[0], WHOLE[1], ""]);
    expect((await home.run(["doctor"])).code).toBe(pieces === 2 ? 0 : 1);
  });

  test("stops a deletion from claiming success, until it is mended", async () => {
    const { home, kept, pack } = await twoSessions();
    rewriting((bytes) => bytes.subarray(0, -1))(pack, 0);
    expect(await home.run(["delete", "--session", kept.id, "--yes"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("doctor"),
    });
    await home.run(["doctor"]);
    await home.json(["delete", "--session", kept.id, "--yes"]);
    expect(storeHolds(home, "first line")).toBe(false);
  });
});

test("whatever one file suffers, no command that erases takes an intact piece that a pointer names", async () => {
  const { home, other, trims, ids } = await twoSessions();
  for (const [i, name] of ["theirs", "ours"].entries()) await home.json(["snapshot", name, trims[i].forkId]);
  await home.json(["branch", "ours", "--level", "max"]);
  for (const report of ["cost", "savings"]) await home.json([report]);
  const sound = join(home.home, "sound");
  cpSync(home.store, sound, { recursive: true });
  const files = filesUnder(sound).map((file) => relative(sound, file));
  const cases = coverage({ ledger: 2, pack: 3, erased: 5 });
  const share = fc.oneof(fc.nat(999), fc.integer({ min: 950, max: 999 })).map((n) => n / 1000);
  await fc.assert(
    fc.asyncProperty(
      // The ledgers and the packs matter most, so they come up twice as often.
      fc.constantFrom(...files, ...files.filter((name) => /^(?:ledger|packs)/.test(name))),
      fc.constantFrom(...Object.values(DAMAGES)),
      share,
      async (name, damage, at) => {
        rmSync(home.store, { recursive: true });
        cpSync(sound, home.store, { recursive: true });
        damage(join(home.store, name), at);
        const intact = WHOLE.filter((text) => storeHolds(home, text));
        const recallable = recalled(home, ids).filter(Boolean);
        for (const line of [
          `delete --session ${other.id} --yes`,
          "gc",
          "delete ours -y",
          "delete theirs -y",
          "gc",
          "doctor",
          "gc",
        ])
          expect((await home.run(line.split(" "))).stderr).not.toContain("a bug");
        expect(WHOLE.filter((text) => storeHolds(home, text))).toEqual(intact);
        expect(recalled(home, ids)).toEqual(expect.arrayContaining(recallable));
        cases.count("ledger", name.startsWith("ledger"));
        cases.count("pack", name.startsWith("packs"));
        cases.count("erased", !storeHolds(home, "secret line 60"));
      },
    ),
    { seed: 13, numRuns: Number(process.env.LAGAN_TEST_RUNS ?? 10) },
  );
  cases.expectEnough();
}, 3_600_000);

test("damaged savings are set aside, and said to be", async () => {
  const { home } = await twoSessions();
  await home.json(["savings"]);
  appendFileSync(join(home.store, "savings"), "x");
  for (let run = 0; run < 2; run++)
    expect((await home.json(["savings"])).warnings).toEqual([expect.stringContaining("savings.damaged")]);
});

test("an image that a snapshot stored first is recalled as an image", async () => {
  const home = await scratchHome();
  const session = new Builder();
  const image = png(900, 700);
  const saved = home.write(
    relative(home.home, join(home.projectDir, session.id, "tool-results", "shot.png")),
    image,
  );
  session.user("Look.");
  session.tool("Read", { file_path: saved }, [imageBlock(image)]);
  home.save(session.age(7));
  await home.json(["snapshot", "first"]);
  expect(filesUnder(join(home.store, "packs")).some((pack) => readFileSync(pack).includes(image))).toBe(true);
  const { cuts } = await home.json(["trim"]);
  expect(await home.json(["recall", cuts[0].id])).toMatchObject({
    kind: "binary",
    base64: image.toString("base64"),
  });
});

describe.skipIf(process.platform === "win32")("with no room on the disk", () => {
  const limitedTo = (blocks: number, redirect = "") => ({
    via: ["sh", "-c", `ulimit -f ${blocks}; exec "$@" ${redirect}`, "sh"],
  });

  test.each(["recall", "--json context"])("%s fails when its output is cut short", async (command) => {
    const { home, ids, kept } = await twoSessions();
    const args = [...command.split(" "), command === "recall" ? ids[0]! : kept.id];
    expect(await home.spawn(args, limitedTo(1, "> out"))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Cannot write"),
    });
    expect((await home.spawn(args, limitedTo(1000, "> out"))).code).toBe(0);
    expect(read(join(home.cwd, "out"))).toBe((await home.run(args)).stdout);
  });

  test("a deletion erases what it can, says that it failed, and can be run again", async () => {
    const { home, kept } = await twoSessions();
    await home.json(["snapshot", "whole", kept.id]);
    const args = ["delete", "--session", kept.id, "--yes"];
    expect((await home.spawn(args, limitedTo(0))).code).toBe(1);
    expect(storeHolds(home, "first line")).toBe(false);
    await home.json(args);
    expect(storeHolds(home, kept.id)).toBe(false);
  });

  test("a deletion that could not rewrite a shared pack still finds the session", async () => {
    const { home, other } = await twoSessions();
    const args = ["delete", "--session", other.id, "--yes"];
    expect((await home.spawn(args, limitedTo(2))).code).toBe(1);
    expect(storeHolds(home, "secret line")).toBe(true);
    await home.json(args);
    expect(storeHolds(home, "secret line")).toBe(false);
  });
});

test.skipIf(process.platform === "win32")(
  "an old copy of the program serves open sessions for a week, is then freed, and its commands still work",
  async () => {
    const { home, ids } = await twoSessions();
    const folder = join(home.store, "program");
    await home.json(["run", "--print", "claude"]);
    const [current] = readdirSync(folder);
    const old = join(folder, "0.0.9-0123456789ab");
    cpSync(join(folder, current!), old, { recursive: true });
    const helper = join(old, "plugin-helper.js");
    const ping = () => spawnSync(process.execPath, [helper, "ping"], { env: home.env, encoding: "utf8" });
    writeFileSync(helper, 'import "./answer.js";');
    writeFileSync(join(old, "answer.js"), 'process.stdout.write("the old helper");');
    utimesSync(old, 1, 1);
    const replacedDaysAgo = (days: number) => {
      const at = new Date(Date.now() - days * 86_400_000);
      utimesSync(join(old, "lagan.js"), at, at);
    };
    // The week counts from when the copy is replaced, however old it is.
    replacedDaysAgo(100);
    await home.json(["gc"]);
    expect(readFileSync(join(old, "lagan.js"), "utf8")).toContain(current);
    replacedDaysAgo(6);
    await home.json(["gc"]);
    expect(ping().stdout).toBe("the old helper");

    replacedDaysAgo(8);
    const piModule = home.write(
      ".pi/agent/extensions/lagan.js",
      `const LAGAN_SETUP = ${JSON.stringify({ helper })};`,
    );
    await home.json(["gc"]);
    expect(ping().stdout, "while pi still has it installed").toBe("the old helper");
    rmSync(piModule);
    expect((await home.json(["gc"])).freedBytes).toBeGreaterThan(100_000);
    expect(ping()).toMatchObject({ status: 1, stderr: expect.stringContaining("restart the session") });
    expect(readdirSync(old)).toEqual(["lagan.js", "package.json", "plugin-helper.js"]);
    expect(
      execFileSync(process.execPath, [join(old, "lagan.js"), "recall", ids[0]!], {
        env: home.env,
      }).toString(),
    ).toBe(WHOLE[0]);
    expect(existsSync(join(folder, current!, "plugin-hooks.js"))).toBe(true);
  },
);
