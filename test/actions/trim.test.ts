import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { expectPartsToAddUp, filesUnder, installedHome, read, scratchHome } from "../support/lagan.ts";
import { Builder, bulk, imageBlock, ordinary, png, recordsIn, thinking } from "../support/transcript.ts";

const posix = process.platform !== "win32";

describe("a fork", () => {
  test("lies beside an unchanged source, and its cuts recall after the source is gone", async () => {
    const home = await scratchHome();
    const session = ordinary();
    const source = home.save(session);
    const report = await home.json(["trim"]);

    expect(report.forkPath).toBe(home.transcriptPath(report.forkId));
    expect(report.tokensAfter).toBeLessThan(report.tokensBefore);
    expect(read(source)).toBe(session.text());
    expect(read(report.forkPath)).toContain(`[lagan:${report.cuts[0].id} Read /made/up/import.ts, 60 lines]`);
    expect(read(report.forkPath)).not.toContain("import line 1");
    rmSync(source);
    expect((await home.run(["recall", report.cuts[0].id])).stdout).toBe(bulk("import"));
    expect((await home.run(["recall", report.cuts[1].id])).stdout).toBe('{"command":"node profile.js"}');
    expect((await home.run(["recall", report.cuts[2].id])).stdout).toBe(bulk("profile"));
  });

  test("has no usage, so its context is an estimate that agrees with the trim", async () => {
    const home = await scratchHome();
    home.save(ordinary());
    const { forkId, forkPath, tokensAfter } = await home.json(["trim"]);
    const usages = recordsIn(read(forkPath)).flatMap(({ message }) =>
      message?.usage ? [JSON.stringify(message.usage)] : [],
    );
    expect(new Set(usages.flatMap((usage) => usage.match(/:\d+/g)))).toEqual(new Set([":0"]));

    const context = await home.json(["context", forkId]);
    expect(context).toMatchObject({ totalTokens: tokensAfter, basis: "estimated" });
    expectPartsToAddUp(context.parts, tokensAfter);
    expect(await home.json(["trim", forkId])).toMatchObject({
      forkId: null,
      cuts: [],
      verdict: { kind: "never" },
    });
  });

  test("keeps the last of each metadata record and unknown types, and no bookkeeping or dead history", async () => {
    const home = await scratchHome();
    const session = new Builder();
    session.loose("permission-mode", { permissionMode: "plan" });
    session.user("Before the compaction.");
    session.loose("last-prompt", { lastPrompt: "Before.", leafUuid: session.say("Long ago.") });
    session.loose("permission-mode", { permissionMode: "default" });
    session.loose("novelty", { n: 1 });
    session.loose("novelty", { n: 2 });
    session.compact("A summary.");
    session.loose("summary", { summary: "A title, not a compaction" });
    for (const type of ["file-history-snapshot", "api-request-blob", "queue-operation"])
      session.loose(type, { message: bulk(type) });
    session.row("progress", { data: { output: bulk("progress") } });
    session.bash("make", bulk("make"));
    home.save(session.age());

    const fork = recordsIn(read((await home.json(["trim"])).forkPath));
    const leaf = fork.findLast(({ uuid }) => uuid);
    expect(fork.filter(({ uuid }) => !uuid)).toMatchObject([
      { type: "last-prompt", leafUuid: leaf.uuid },
      { type: "permission-mode", permissionMode: "default" },
      { type: "novelty", n: 1 },
      { type: "novelty", n: 2 },
      { type: "summary" },
      { type: "lagan-fork", v: 1, sourceId: session.id },
    ]);
    expect(JSON.stringify(fork)).not.toMatch(/Long ago|progress line|make line 1 /);
  });

  test("keeps thinking before the first edit, and none after it", async () => {
    const home = await scratchHome();
    const session = new Builder();
    session.user("Go.");
    const call = session.call("Bash", { command: "make" });
    session.respond([{ ...thinking, signature: "before" }, call]);
    session.result(call, bulk("make"));
    session.respond([
      { ...thinking, signature: "after" },
      { type: "text", text: "Made." },
    ]);
    home.save(session.age());
    expect(read((await home.json(["trim"])).forkPath).match(/"signature":"\w+"/g)).toEqual([
      '"signature":"before"',
    ]);
  });

  test("keeps number spellings and key order", async () => {
    const home = await scratchHome();
    const session = new Builder();
    session.user("Go.");
    session.tool("Query", { odd: "HERE", text: bulk("input") }, bulk("output"));
    const spelled = '{"2":1.0,"1":12345678901234567890,"e":"\\u00e9\\/"}';
    home.save(session, session.age().text().replace('"HERE"', spelled));
    expect(read((await home.json(["trim"])).forkPath)).toContain(`"odd":${spelled},"text":"input line 1 `);
  });

  test("is the same for the same source and options, until it has been continued", async () => {
    const home = await scratchHome();
    const session = ordinary();
    home.save(session);
    const trim = (...args: string[]) => home.json(["trim", session.id, ...args]);
    const dry = await trim("--dry-run");
    expect(filesUnder(home.home)).toHaveLength(1);
    const first = await trim();
    expect(first).toEqual({ ...dry, status: "written" });
    const bytes = read(first.forkPath);
    expect(await trim()).toEqual({ ...first, status: "existed" });
    expect((await trim("--keep", "2")).forkId).not.toBe(first.forkId);

    const added = '{"type":"last-prompt","lastPrompt":"More."}\n';
    appendFileSync(first.forkPath, added);
    const second = await trim();
    expect(second.forkId).not.toBe(first.forkId);
    expect((await trim()).forkId).toBe(second.forkId);
    expect(read(first.forkPath)).toBe(bytes + added);
    expect(readdirSync(join(home.store, "packs"))).toHaveLength(1);
  });

  test("goes where --out says, and never over another file", async () => {
    const home = await scratchHome();
    const source = home.save(ordinary());
    const named = await home.json(["trim", "--out", "small.jsonl"]);
    expect(named).toMatchObject({
      forkPath: join(home.cwd, "small.jsonl"),
      resumeCommand: expect.stringContaining("--fork-session"),
    });
    expect(dirname((await home.json(["trim", "--out", home.home])).forkPath)).toBe(home.home);
    for (const args of [
      ["--out", source],
      ["--out", "small.jsonl", "--level", "max"],
    ]) {
      expect(await home.run(["trim", ...args])).toMatchObject({
        code: 3,
        stderr: expect.stringContaining(args[1]!),
      });
    }
    expect(read(source)).toBe(ordinary().text());
  });

  test.runIf(posix)("and the store are private to the user", async () => {
    const home = await scratchHome();
    home.save(ordinary());
    const { forkPath } = await home.json(["trim"]);
    for (const file of [forkPath, home.store, ...filesUnder(home.store)])
      expect(statSync(file).mode & 0o077, file).toBe(0);
  });
});

test("options come from the flag, then the environment, then the config", async () => {
  const home = await scratchHome();
  home.save(ordinary());
  const level = async (args: string[], env = {}) =>
    (await home.json(["trim", "--dry-run", ...args], { env })).level;
  home.write(".lagan/config.json", '\ufeff{\r\n  // mine\r\n  "level": "safe",\r\n}\r\n');
  expect(await level([])).toBe("safe");
  expect(await level([], { LAGAN_LEVEL: "max" })).toBe("max");
  expect(await level(["--level", "standard"], { LAGAN_LEVEL: "max" })).toBe("standard");
});

test("--keep, --min-size, --rule and --no-rule choose the cuts, and --explain lists them", async () => {
  const home = await installedHome();
  home.save(ordinary());
  const count = async (...args: string[]) => (await home.json(["trim", "--dry-run", ...args])).cuts.length;
  expect(await count("--keep", "16")).toBe(1);
  expect(await count("--min-size", "3k")).toBe(0);
  expect(await count("--no-rule", "old-result")).toBe(0);
  expect(await count("--level", "safe")).toBe(0);
  expect(await count("--level", "safe", "--rule", "old-result", "--no-rule", "listing")).toBe(2);
  expect(await home.screen(["trim", "--dry-run", "--explain"])).toMatchSnapshot();
  for (const args of [
    ["--rule", "nonsense"],
    ["--keep", "-1"],
    ["--keep", "1.5"],
    ["--level", "all"],
    ["--dry-run", "--resume"],
  ]) {
    expect((await home.run(["trim", ...args])).code, args.join(" ")).toBe(2);
  }
});

test("the verdict follows the cache and the model's prices, which the user can override", async () => {
  const home = await installedHome();
  const cold = home.save(ordinary("cold"));
  const now = Date.UTC(2026, 11, 1);
  const session = ordinary("warm", now - 400_000);
  const warm = home.save(session, session.text().replaceAll("claude-opus-5-6", "house-model"));
  const verdict = async (file: string) => {
    expect(await home.screen(["trim", "--dry-run", file], { now })).toMatchSnapshot();
    return (await home.json(["trim", "--dry-run", file], { now })).verdict;
  };

  expect(await verdict(cold)).toMatchObject({ kind: "free" });
  expect(await verdict(warm)).toMatchObject({ kind: "unpriced" });
  const prices = { input: 10, output: 50, write5m: 12.5, write1h: 20, read: 1 };
  home.write(".lagan/config.json", JSON.stringify({ models: { "house-model": { prices } } }));
  expect(await verdict(warm)).toMatchObject({ kind: "pays-back" });
});

describe("recall", () => {
  async function cutOf(content: unknown) {
    const home = await scratchHome();
    const session = new Builder();
    session.user("Go.");
    session.bash("show", content);
    home.save(session.age());
    const { id } = (await home.json(["trim"])).cuts[0];
    return { home, session, id: String(id), pack: filesUnder(join(home.store, "packs"))[0]! };
  }

  test("gives a range or the matching lines, by id or by pasted pointer", async () => {
    const { home, id } = await cutOf(`one\r\ntwo é\n${bulk("x")}`);
    expect((await home.run(["recall", `[lagan:${id} Bash show, 62 lines]`, "--lines", "1-2"])).stdout).toBe(
      "one\r\ntwo é\n",
    );
    expect((await home.run(["recall", id.slice(0, 8), "--grep", "^tw. é$|line 60"])).stdout).toBe(
      "2:two é\n62:x line 60 of some ordinary output\n",
    );
    expect(await home.json(["recall", id, "--lines", "2"])).toMatchObject({ kind: "text", text: "two é\n" });
    for (const args of [["../x"], [id, "--lines", "9-3"], [id, "--lines", "63"], [id, "--grep", "("]]) {
      expect(await home.run(["recall", ...args]), args.join(" ")).toMatchObject({ code: 2, stdout: "" });
    }
    expect(await home.run(["recall", "0123456789ab"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("0123456789ab"),
    });
  });

  test("gives an image as its bytes", async () => {
    const { home, id } = await cutOf([imageBlock(png(800, 600))]);
    expect((await home.run(["recall", id])).bytes).toEqual(png(800, 600));
  });

  test("refuses corrupt content, and a new trim of the source mends it", async () => {
    const { home, session, id, pack } = await cutOf(bulk("x"));
    const whole = readFileSync(pack);
    const damaged = [Buffer.from(whole).fill(0x21, 100, 101), whole.subarray(0, 500), Buffer.alloc(0)];
    for (const bytes of damaged) {
      // The last mending may have put the piece into a pack of its own.
      for (const other of filesUnder(dirname(pack))) rmSync(other);
      writeFileSync(pack, bytes);
      expect(await home.run(["recall", id])).toMatchObject({
        code: 1,
        stdout: "",
        stderr: expect.stringContaining("corrupt"),
      });
      await home.json(["trim", session.id]);
      expect((await home.run(["recall", id])).stdout).toBe(bulk("x"));
    }
    for (const other of filesUnder(dirname(pack))) rmSync(other);
    writeFileSync(pack, Buffer.from(whole).fill("9", 11, 12));
    expect((await home.run(["recall", id])).stderr).toContain("newer lagan");
  });
});
