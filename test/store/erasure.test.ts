// A deletion leaves nothing of its sessions in lagan's folder, takes nothing of others, and happens only when asked.
import { appendFileSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { inflateRawSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { keep } from "../../src/plugin/keep.ts";
import { recall } from "../../src/sessions/recall/recall.ts";
import { coverage } from "../support/coverage.ts";
import { filesUnder, read, scratchHome, type Home } from "../support/lagan.ts";
import { cutSession } from "../support/proxied.ts";
import { Builder, bulk, pointerIds } from "../support/transcript.ts";

const SECRET = "hunter2";
const DAY_MS = 86_400_000;

/** Its prompt, its words, its commands and their output all have the first name in them. */
function sessionWith(...names: string[]) {
  const session = new Builder(names[0]);
  for (const name of names) {
    session.user(`Work on ${name}.`);
    for (const round of [1, 2, 3]) session.bash(`./${name} ${round}`, bulk(`${name}-${round}`));
    session.say(`Done with ${name}.`);
  }
  return session.age(9);
}

function decoded(file: string) {
  const text = readFileSync(file, "latin1");
  const pieces = file.endsWith(".wire") ? [...text.matchAll(/"deflated":"([^"]+)"/g)] : [];
  return text + pieces.map(([, base64]) => inflateRawSync(Buffer.from(base64!, "base64"))).join("");
}

const holding = ({ store }: Home, text: string) =>
  filesUnder(store).flatMap((file) => (decoded(file).includes(text) ? relative(store, file) : []));
const ledgers = ({ store }: Home) => ["ledger.jsonl", "ledger.copy.jsonl"].map((name) => join(store, name));
const erase = (home: Home, id: string) => home.json(["delete", "--session", id, "--yes"]);
const rewrite = (file: string, change: (text: string) => string) => writeFileSync(file, change(read(file)));

function expectRecallable(home: Home, forkPath: string) {
  const ids: string[] = pointerIds(read(forkPath));
  expect(ids.length).toBeGreaterThan(0);
  for (const id of ids) expect(recall(home.store, id).bytes).not.toHaveLength(0);
}

/** Runs a command that has room for a pack, and for only `roomBytes` more in one of the ledgers. */
async function withFullDisk(home: Home, args: string[], ledger: string, roomBytes: number) {
  const limitBytes = 512 * 512;
  // Empty lines bring the ledger near the limit on a file's size.
  const padding = "\n".repeat(limitBytes - roomBytes - statSync(ledger).size);
  appendFileSync(ledger, padding);
  const { code } = await home.spawn(args, { via: ["sh", "-c", 'ulimit -f 512; exec "$@"', "sh"] });
  rewrite(ledger, (text) => text.replace(/\n+/g, "\n"));
  return code;
}

/** A store with one trimmed session that no test deletes. */
async function withBystander(given?: Home) {
  const home = given ?? (await scratchHome());
  const session = sessionWith("bystander", "shared");
  return { home, bystander: await home.json(["trim", home.save(session)]), bystanderId: session.id };
}

test("with no terminal, nothing is deleted without --yes", async () => {
  const { home, bystander, bystanderId } = await withBystander();
  await home.json(["snapshot", "kept", bystanderId]);
  for (const words of [["--session", bystanderId.slice(0, 8)], ["kept"], ["--until", "today"]])
    expect(await home.run(["delete", ...words])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("--yes"),
    });
  expectRecallable(home, bystander.forkPath);
  expect((await home.run(["tree"])).stdout).toContain("kept");
});

describe.skipIf(process.platform === "win32")("after the disk filled during an append to the ledger", () => {
  test.each([
    ["before its first byte", false],
    ["among its ids, and the trim was run again", true],
  ])("%s, a deletion leaves nothing", async (_, again) => {
    const { home, bystander } = await withBystander();
    const session = sessionWith(SECRET, "shared");
    const roomBytes = again ? read(ledgers(home)[0]!).indexOf('"ids"') + 60 : 0;
    expect(await withFullDisk(home, ["trim", home.save(session)], ledgers(home)[0]!, roomBytes)).toBe(1);
    if (again) await home.json(["trim", session.id]);
    expect(holding(home, SECRET)).not.toEqual([]);
    await erase(home, session.id);
    for (const text of [SECRET, session.id]) expect(holding(home, text)).toEqual([]);
    expectRecallable(home, bystander.forkPath);
    expect((await home.run(["doctor"])).code).toBe(0);
  });
});

describe("an unreadable line", () => {
  test.each(["delete", "gc"])("that an older lagan tore goes by %s, with its content", async (command) => {
    const { home, bystander } = await withBystander();
    const session = sessionWith(SECRET);
    await home.json(["trim", home.save(session)]);
    const [ledger, copy] = ledgers(home);
    rewrite(ledger!, (text) => text.slice(0, text.lastIndexOf("]")));
    rewrite(copy!, (text) => `${text.split("\n")[0]}\n`);
    await (command === "gc" ? home.json(["gc", "--unclaimed"]) : erase(home, session.id));
    for (const text of [SECRET, session.id]) expect(holding(home, text)).toEqual([]);
    expectRecallable(home, bystander.forkPath);
  });

  test.each([
    ["with its start damaged", (line: string) => `x${line.slice(1)}`, 0],
    ["cut off before its ids", (line: string) => line.slice(0, line.indexOf('"ids"')), 1],
    ["zeroed", (line: string) => "\0".repeat(line.length), 1],
  ])("in both ledgers, %s, keeps a shared piece from another's deletion", async (_, damage, code) => {
    const { home, bystander } = await withBystander();
    const session = sessionWith(SECRET, "shared");
    for (const each of [session, sessionWith("third")]) await home.json(["trim", home.save(each)]);
    for (const file of ledgers(home)) rewrite(file, (text) => text.replace(/.*/, damage));
    // The ledger has also lost its last line, which doctor restores.
    rewrite(ledgers(home)[0]!, (text) => text.replace(/.*\n$/, ""));
    await home.run(["doctor"]);
    expect((await home.run(["delete", "--session", session.id, "--yes"])).code).toBe(code);
    expectRecallable(home, bystander.forkPath);
    expect(holding(home, "shared-2 line")).not.toEqual([]);
    if (code !== 0) {
      await home.json(["gc", "--unclaimed"]);
      await erase(home, session.id);
    }
    expect(holding(home, SECRET)).toEqual([]);
  });
});

test("a session's prompt goes from its forks' titles, damaged calls and drafts, and other titles stay", async () => {
  const { home } = await withBystander();
  const session = sessionWith(SECRET);
  const { forkId } = await home.json(["trim", home.save(session)]);
  const copyId = new Builder("the client's own fork").id;
  writeFileSync(home.transcriptPath(copyId), session.text().replaceAll(session.id, copyId));
  await home.json(["cost"]);
  const segment = readFileSync(filesUnder(join(home.store, "calls"))[0]!);
  for (const name of [
    "calls/a.calls.damaged",
    "calls/.lagan-0123456789abcdef.tmp",
    ".lagan-0123456789abcdef.tmp",
  ])
    home.write(`.lagan/${name}`, segment);
  const erased = await erase(home, session.id);
  expect(holding(home, SECRET)).toEqual([]);
  expect(erased.untitled).toContain(forkId);
  expect(holding(home, "Work on bystander").filter((name) => name.startsWith("calls"))).toHaveLength(2);
});

/** A session that the proxy has cut, and whose recording has the secret. */
async function recordedSecret() {
  const scene = await cutSession();
  await scene.turn([{ text: `The password is ${SECRET}.` }]);
  await scene.turn([{}]);
  await scene.proxy.settle();
  return scene;
}

test("nothing that the proxy recorded or cut of a session outlives it", async () => {
  const { home, agent } = await recordedSecret();
  for (const report of ["cost", "savings"]) await home.json([report]);
  expect(holding(home, SECRET)).toEqual([expect.stringMatching(/\.wire$/)]);
  await erase(home, agent.session);
  for (const text of [SECRET, agent.session]) expect(holding(home, text)).toEqual([]);
  expect(filesUnder(join(home.store, "packs"))).toEqual([]);
});

describe("--until and --project", () => {
  const LATER = Date.now() + 40 * DAY_MS;

  test("--until erases the sessions last used by then, but not one that a newer fork needs", async () => {
    const home = await scratchHome();
    const old = sessionWith(SECRET);
    const needed = sessionWith("needed");
    const resumed = sessionWith("resumed");
    const forks = [];
    for (const each of [old, needed, resumed]) forks.push(await home.json(["trim", home.save(each)]));
    const recent = `${JSON.stringify({ type: "system", timestamp: new Date(LATER).toISOString() })}\n`;
    for (const file of [forks[1].forkPath, forks[2].forkPath, home.transcriptPath(resumed.id)])
      appendFileSync(file, recent);
    const expire = (...words: string[]) => home.json(["delete", "--until", ...words], { now: LATER });
    expect((await expire("50d", "--yes")).sessions).toEqual([]);
    const planned = await expire("30d", "--dry-run");
    expect(planned).toMatchObject({ sessions: [old.id, forks[0].forkId], spared: [needed.id], forks: [] });
    expect(await expire("30d", "--yes")).toEqual({ ...planned, dryRun: false });
    expect(holding(home, SECRET)).toEqual([]);
    for (const { forkPath } of forks.slice(1)) expectRecallable(home, forkPath);
  });

  test("--until keeps what a fork that the client made is still using", async () => {
    const home = await scratchHome();
    const session = sessionWith("needed");
    const { forkId, forkPath } = await home.json(["trim", home.save(session)]);
    const heirId = new Builder("the client's own fork").id;
    const heir = home.transcriptPath(heirId);
    writeFileSync(heir, read(forkPath).replaceAll(forkId, heirId));
    const expire = (flag: string) => home.json(["delete", "--until", "30d", flag], { now: LATER });
    expect((await expire("--dry-run")).forks).toEqual([heirId]);
    appendFileSync(heir, `${JSON.stringify({ type: "system", timestamp: new Date(LATER).toISOString() })}\n`);
    expect(await expire("--yes")).toMatchObject({ sessions: [], spared: [session.id, forkId] });
    expectRecallable(home, heir);
  });

  test("--project erases one project's, even when the transcripts are gone", async () => {
    const { home, bystander } = await withBystander();
    const session = sessionWith(SECRET);
    const file = home.save(session, session.text().replace(/"cwd":"[^"]*"/g, '"cwd":"/srv/Client A"'));
    const { forkPath } = await home.json(["trim", file]);
    for (const each of [file, forkPath]) rmSync(each);
    const erasing = (...words: string[]) => home.json(["delete", "--project", "client a", "--yes", ...words]);
    expect((await erasing("--until", "2020")).sessions).toEqual([]);
    expect((await erasing()).sessions).toContain(session.id);
    expect(holding(home, SECRET)).toEqual([]);
    expectRecallable(home, bystander.forkPath);
  });

  test.each([[[]], [["--session"]], [["--project", ""]], [["--until", "soon"]], [["name", "--until", "7d"]]])(
    "delete %j is a usage error",
    async (words) => expect((await (await scratchHome()).run(["delete", ...words, "--yes"])).code).toBe(2),
  );
});

test.skipIf(process.platform === "win32")(
  "after any mix of cuts, forks, reports and full disks, deleting the sessions leaves their secret nowhere",
  async () => {
    const step = fc.record({
      does: fc.constantFrom(
        "trim",
        "trim",
        "branch",
        "grow",
        "plugin",
        "cost",
        "savings",
        "gc",
        "full",
        "full",
      ),
      pick: fc.nat(99),
      roomBytes: fc.nat(800),
    });
    const cases = coverage({ full: 2, forks: 1, plugin: 1, recorded: 1, stored: 2 });
    await fc.assert(
      fc.asyncProperty(fc.array(step, { minLength: 5, maxLength: 8 }), fc.nat(2), async (steps, lot) => {
        const proxied = lot === 0 ? await recordedSecret() : undefined;
        const { home, bystander } = await withBystander(proxied?.home);
        const session = sessionWith(SECRET, "shared");
        home.save(session);
        const family = new Set([session.id]);
        const grow = (i: number) => {
          session.user(`More of ${SECRET}.`);
          session.bash(`./${SECRET} step ${i}`, bulk(`${SECRET}-step-${i}`));
          home.save(session.age(9));
        };
        for (const [i, { does, pick, roomBytes }] of steps.entries()) {
          const id = [...family][pick % family.size]!;
          const trim = ["trim", id, "--level", pick % 2 ? "max" : "safe"];
          let made: { forkId?: string | null } = {};
          if (does === "trim") {
            made = await home.json(trim);
          } else if (does === "branch") {
            await home.json(["snapshot", `s${i}`, id]);
            made = await home.json(["branch", `s${i}`]);
          } else if (does === "grow") {
            grow(i);
          } else if (does === "plugin") {
            const figures = { tokensBefore: 2, tokensAfter: 1, contentTokens: 1 };
            const cut = {
              sessionId: id,
              transcriptPath: home.transcriptPath(id),
              afterUuid: `${i}`,
              reason: "cold",
            };
            keep(home.store, [{ text: bulk(`${SECRET}-cut-${i}`) }], () => ({
              kind: "plugin",
              ...cut,
              ...figures,
            }));
            cases.count("plugin");
          } else if (does === "full") {
            grow(i);
            const code = await withFullDisk(
              home,
              ["trim", session.id],
              ledgers(home)[pick % 3 ? 0 : 1]!,
              roomBytes,
            );
            cases.count("full", code === 1);
          } else {
            await home.json([does]);
          }
          if (made.forkId) family.add(made.forkId);
        }
        cases.count("forks", family.size > 1);
        cases.count("stored", holding(home, SECRET).length > 0);
        cases.count("recorded", proxied !== undefined);
        if (proxied) family.add(proxied.agent.session);
        for (const id of family) {
          const { code, stderr } = await home.run(["delete", "--session", id, "--yes"]);
          // Deleting a fork's source may have taken all that there was of the fork.
          expect(code === 0 || stderr.includes("holds nothing"), stderr).toBe(true);
        }
        expect(holding(home, SECRET)).toEqual([]);
        expect(existsSync(home.transcriptPath(session.id))).toBe(true);
        expectRecallable(home, bystander.forkPath);
      }),
      { seed: 24, numRuns: Number(process.env.LAGAN_TEST_RUNS ?? 3), endOnFailure: true },
    );
    cases.expectEnough();
  },
  3_600_000,
);
