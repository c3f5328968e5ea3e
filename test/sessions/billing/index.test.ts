// The index and the records of calls.
import { appendFileSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bill, expectSharesToAddUp, prompted } from "../../support/billing.ts";
import { filesUnder, scratchHome } from "../../support/lagan.ts";

async function indexed() {
  const home = await scratchHome();
  const session = prompted().age(20);
  bill(session, { input: 7777 }).age(20);
  const file = home.save(session);
  const input = async (): Promise<number> => (await home.json(["cost"])).totals.inputTokens;
  const segments = () => filesUnder(join(home.store, "calls"));
  return { home, session, file, input, segments, before: await input() };
}

function damage(file: string) {
  const bytes = readFileSync(file);
  bytes[bytes.length - 9]! ^= 1;
  writeFileSync(file, bytes);
}

test("a repeat run writes nothing, and a grown file costs only its tail", async () => {
  const { home, session, file, input, before } = await indexed();
  const stamps = () => filesUnder(home.store).map((each) => [each, statSync(each).ino]);
  const first = stamps();
  expect([await input(), stamps()]).toEqual([before, first]);
  if (process.platform !== "win32")
    for (const each of filesUnder(home.store)) expect(statSync(each).mode & 0o077).toBe(0);

  // An edit in the middle, which the client never makes, shows that the middle is not read again.
  writeFileSync(file, session.text().replace(":7777,", ":8888,"));
  const line = bill(session, { input: 5 }).lines().at(-1)!;
  appendFileSync(file, line.slice(0, 200));
  expect(await home.json(["cost"])).toMatchObject({ warnings: [expect.stringContaining("unfinished")] });
  appendFileSync(file, `${line.slice(200)}\n`);
  expect(await home.json(["cost"])).toMatchObject({ totals: { inputTokens: before + 5 }, warnings: [] });
});

test("a rewritten file is noticed, and the calls that it lost stay billed", async () => {
  const { home, session, input, before } = await indexed();
  home.save(session, session.text().replace(":7777,", ":8888,"));
  expect(await input()).toBe(before + 1111);
  home.save(session, bill(prompted("other"), { input: 5 }).age(60).text());
  expect(await input()).toBe(before + 1111 + 5 + 120);
});

test("calls outlive their transcript and the index", async () => {
  const { home, file } = await indexed();
  const before = await home.json(["cost", "--by", "session"]);
  rmSync(file);
  rmSync(join(home.store, "index"));
  expect(await home.json(["cost", "--by", "session"])).toEqual(before);
  expectSharesToAddUp(await home.json(["cost", "--by", "tool"]));
  expect((await home.json(["cost", "--dir", home.cwd])).totals.requests).toBe(0);
});

test("a damaged index is rebuilt", async () => {
  const { home, input, before } = await indexed();
  const index = join(home.store, "index");
  const whole = readFileSync(index);
  for (const spoil of [damage, () => writeFileSync(index, "")]) {
    spoil(index);
    expect([await input(), readFileSync(index)]).toEqual([before, whole]);
  }
});

test("damaged or missing records are read again from the transcripts", async () => {
  const { home, input, segments, before } = await indexed();
  damage(segments()[0]!);
  expect(await home.json(["cost"])).toMatchObject({
    totals: { inputTokens: before },
    warnings: [expect.stringContaining("is damaged")],
  });
  expect(await home.json(["cost"])).toMatchObject({ totals: { inputTokens: before }, warnings: [] });
  for (const segment of segments()) rmSync(segment);
  expect(await input()).toBe(before);
});

test("damaged records of a deleted transcript never shrink a total silently", async () => {
  const { home, file, segments } = await indexed();
  rmSync(file);
  damage(segments()[0]!);
  for (let run = 0; run < 2; run++) expect((await home.run(["cost"])).stderr).toContain("damaged");
  expect(await home.run(["doctor"])).toMatchObject({ code: 1, stdout: expect.stringContaining("damaged") });
});

test("a gap in the records is noticed, and a segment that cannot be read is named", async () => {
  const { home, session, file, input, segments, before } = await indexed();
  const [first] = segments();
  appendFileSync(file, `${bill(session, { input: 5 }).lines().at(-1)}\n`);
  await input();
  rmSync(first!);
  expect(await input()).toBe(before + 5);
  mkdirSync(join(home.store, "calls", "folder.calls"));
  const { code, stdout, stderr } = await home.run(["cost", "--json"]);
  expect([code, JSON.parse(stdout).totals.inputTokens]).toEqual([4, before + 5]);
  expect(stderr).toContain("folder.calls");
});

test("a home that cannot be written still gives the whole report", async () => {
  const { home, before } = await indexed();
  // Permissions do not stop root, and a file in the way does.
  const blocked = join(home.write("file", ""), "lagan");
  expect(await home.json(["cost", "--home", blocked])).toMatchObject({
    totals: { inputTokens: before },
    warnings: [expect.stringContaining("not on record yet")],
  });
});

test("a scan that is large enough for threads gives the sum of its files", async () => {
  const home = await scratchHome();
  for (let i = 0; i < 6; i++) {
    const session = prompted(`large ${i}`);
    session.user("x".repeat(9e6));
    home.save(bill(session, { input: 10 ** i }));
  }
  expect((await home.json(["cost"])).totals.inputTokens).toBe(111_111);
});
