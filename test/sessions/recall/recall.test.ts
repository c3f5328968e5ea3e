// Recall by a call's id, by path and by pattern, on a store that is written here piece by piece.
import { rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { measure } from "../../../src/core/conversation/tokens.ts";
import { recordTemplate } from "../../../src/core/cut/call-record.ts";
import { RECALL_TOOL_TOKENS } from "../../../src/core/cut/cost.ts";
import { recall } from "../../../src/index.ts";
import { RECALL_SPEC } from "../../../src/plugin/hooks/tools.ts";
import { answerRecall } from "../../../src/sessions/recall/answer.ts";
import { appendToLedger } from "../../../src/store/content/ledger.ts";
import { PackWriter } from "../../../src/store/content/packs.ts";
import { scratchHome } from "../../support/lagan.ts";
import { Builder, bulk, png } from "../../support/transcript.ts";

interface MadeCall {
  tool: string;
  subject?: string;
  file?: string;
  turn?: number;
  input?: object;
  result: string | Buffer;
}

const numbered = (text: string, first = 1) =>
  text
    .split("\n")
    .map((line, i) => `${first + i}\t${line}`)
    .join("\n");

async function scene() {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Go.");
  session.say("Done.");
  const transcriptPath = home.save(session);
  /** Stores one cut. `texts` have no record, as a log has none. */
  function cut(calls: MadeCall[], texts: string[] = [], reason = "cold") {
    const pack = new PackWriter(home.store);
    const ids: string[] = [];
    const put = (content: string | Buffer) => {
      const kind = typeof content === "string" ? "text" : "binary";
      ids.push(pack.put({ kind, bytes: Buffer.from(content) }).slice(0, 12));
      return ids.length - 1;
    };
    const made = calls.map(({ tool, file, subject = file ?? "", turn = 1, input, result }) => {
      const parts = { input: input && put(JSON.stringify(input)), results: [put(result)], notes: [] };
      const record = recordTemplate({ tool, subject, file, turn, ...parts })
        .map((part) => (typeof part === "number" ? ids[part] : part))
        .join("");
      return { call: ids[put(record)]!, result: ids[parts.results[0]!]!, record };
    });
    for (const text of texts) put(text);
    pack.commit();
    const sizes = { tokensBefore: 0, tokensAfter: 0, contentTokens: 0 };
    const where = { sessionId: session.id, transcriptPath, afterUuid: String(ids[0]) };
    appendToLedger(home.store, {
      kind: "plugin",
      at: new Date().toISOString(),
      reason,
      ids,
      ...sizes,
      ...where,
    });
    return made;
  }
  const run = (...args: string[]) => home.run(["recall", ...args]);
  const ask = (request: object) => answerRecall(home.store, { id: session.id }, request);
  return { home, session, transcriptPath, cut, run, ask };
}

test("a call's id gives its input as plain text and then its result, and the result's id gives its bytes", async () => {
  const { home, cut, run, ask } = await scene();
  const input = { file_path: "/a.ts", edits: [{ old_string: 'say("a")\nend', all: true }] };
  const { call, result } = cut([{ tool: "MultiEdit", turn: 3, input, result: "Done.\r\n" }])[0]!;
  const text =
    '[lagan: a call of MultiEdit, in turn 3]\nfile_path: /a.ts\nedits.0.old_string:\nsay("a")\nend\nedits.0.all: true\n[lagan: its result]\nDone.\r\n';
  expect((await run(call.slice(0, 8))).stdout).toBe(text);
  expect(ask({ id: call }).text).toBe(text);
  expect(recall(home.store, call).bytes.toString()).toBe(text);
  expect((await run(call, "--grep", "SAY")).stdout).toBe('4:say("a")\n');
  expect((await run(call, "--lines", "4")).stdout).toBe('say("a")\n');
  expect((await run(result)).stdout).toBe("Done.\r\n");
});

test("a result that looks like a record, or is an earlier cut's pointer, still comes back exactly", async () => {
  const { cut, run } = await scene();
  const first = cut([{ tool: "Bash", result: bulk("real") }])[0]!;
  const lookalike = first.record.replace("Bash", "Forged");
  const pointer = `[lagan:${first.result} Bash x, 60 lines]`;
  const lost = "[lagan:0123456789ab Bash y, 9 lines]";
  const texts = [lookalike, pointer, lost];
  const made = cut(texts.map((result) => ({ tool: "Bash", subject: "x", input: { command: "x" }, result })));
  for (const [i, text] of texts.entries()) expect((await run(made[i]!.result)).stdout).toBe(text);
  expect((await run(made[1]!.call)).stdout).toContain(`result]\n${bulk("real")}`);
  expect((await run(made[2]!.call)).stdout).toContain(`result]\n${lost}`);
});

test("a call whose result is an image names it, and gives a model both", async () => {
  const { cut, run, ask } = await scene();
  const { call, result } = cut([{ tool: "Bash", input: { command: "./shot" }, result: png(9, 9) }])[0]!;
  expect((await run(call)).stdout).toContain(`[lagan:${result} is an image`);
  expect(ask({ id: call })).toMatchObject({
    text: expect.stringContaining("./shot"),
    media: { bytes: png(9, 9) },
  });
});

test("a path gives the latest copy, whatever order the cuts came in", async () => {
  const { cut, run } = await scene();
  const read = (turn: number, result: string) => ({ tool: "Read", file: "/made/up/src/a.ts", turn, result });
  const [old] = cut([read(1, "1\tone"), read(5, "1\tfive"), read(6, "No such file.")]);
  cut([
    read(1, `[lagan:${old!.result} Read a.ts, 1 line]`),
    read(2, "1\ttwo"),
    { tool: "Bash", turn: 7, result: "x" },
  ]);
  expect((await run("src/a.ts")).stdout).toBe("1\tfive");
  cut([], ["what a summary replaced"], "summary");
  cut([{ ...read(1, "Written."), tool: "Write", input: { content: 'new "text"\n' } }]);
  expect((await run("./SRC/a.ts")).stdout).toBe('new "text"\n');
  cut([{ ...read(2, "1\tother"), file: "/made/up/lib/a.ts" }]);
  expect((await run("a.ts")).stderr).toContain("Several files have that name. This is /made/up/lib/a.ts.");
});

test("a dot that starts a file's name is part of the name", async () => {
  const { cut, run } = await scene();
  cut([
    { tool: "Read", file: "/made/up/.env", turn: 1, result: "1\tdotted" },
    { tool: "Read", file: "/made/up/env", turn: 2, result: "1\tplain" },
  ]);
  expect((await run(".env")).stdout).toBe("1\tdotted");
  expect((await run("./env")).stdout).toBe("1\tplain");
});

test("a file has changed if its content has, whatever its time says", async () => {
  const { home, cut, run, ask } = await scene();
  const file = join(home.cwd, "a.txt");
  const copy = numbered("one\n\nthree\n");
  cut([{ tool: "Read", file, input: { file_path: file }, result: copy }]);
  const noteAfter = async (content: string, year: number) => {
    writeFileSync(file, content);
    utimesSync(file, new Date(year, 0), new Date(year, 0));
    const { stdout, stderr } = await run("a.txt");
    expect(stdout).toBe(copy);
    return stderr;
  };
  for (const same of ["one\n\nthree\n", "\ufeffone\r\n\r\nthree\r\n"])
    expect(await noteAfter(same, 2090)).toBe("");
  for (const other of ["one\n\nthreE\n", "one\n\nthree\nfour\n", "one\n", ""])
    expect(await noteAfter(other, 2001), other).toContain("has changed on disk");
  expect(ask({ path: "a.txt", lines: "3" }).text).toBe(
    `[lagan: ${file} has changed on disk since this copy.]\n3\tthree\n`,
  );

  cut([{ tool: "Read", file, input: { file_path: file, offset: 2, limit: 1 }, result: numbered("b", 2) }]);
  writeFileSync(file, "a\nb\nc\n");
  expect((await run("a.txt")).stderr).toContain("lines 2-2, which are still the same");
  rmSync(file);
  expect((await run("a.txt")).stderr).toContain("no longer on disk");
  expect(() => ask({ path: "b.txt" })).toThrow("No copy of b.txt");
});

test("a search ignores case, labels and clips each hit, and shows it once", async () => {
  const { cut, run, ask } = await scene();
  const file = "/made/up/a.ts";
  const source = 'first\nconst Limit = "a\\b";\nlast';
  const [write, , read, other, bash] = cut([
    {
      tool: "Write",
      file,
      input: { file_path: file, content: `${source}\n// limit of "one"` },
      result: "ok",
    },
    { tool: "Read", file, turn: 2, result: numbered(`moved\n${source}`) },
    { tool: "Read", file, turn: 3, result: numbered(source) },
    { tool: "Read", file: "/b.ts", turn: 3, result: numbered(`${source}!`) },
    { tool: "Bash", subject: "curl x", turn: 4, result: `${"x".repeat(9000)}LIMIT${"y".repeat(9000)}` },
  ]);
  const { stdout } = await run("--grep", "limit");
  expect(stdout.split("\n")).toEqual([
    `[lagan:${bash!.result}] Bash curl x, 18005 chars, turn 4`,
    `1:…${"x".repeat(100)}LIMIT${"y".repeat(100)}…`,
    `[lagan:${other!.result}] Read /b.ts, 3 lines, turn 3`,
    '2:const Limit = "a\\b";',
    `[lagan:${read!.result}] Read ${file}, 3 lines, turn 3`,
    '2:const Limit = "a\\b";',
    `[lagan:${write!.call}] Write ${file}, the call's input, turn 1`,
    '7:// limit of "one"',
    "",
  ]);
  expect(ask({ pattern: "limit" }).text).toBe(stdout);
  expect((await run(write!.call, "--lines", "7")).stdout).toBe('// limit of "one"\n');
  expect(ask({ id: bash!.result, pattern: "limit" }).text).toHaveLength(210);
  for (const onlyInJson of ["nlast", "lagan-call", "piece"])
    expect(ask({ pattern: onlyInJson }).text).toBe("");
});

test("a result that is escaped JSON is searched as its text, and recalled as it was", async () => {
  const { cut, run, ask } = await scene();
  const json = JSON.stringify({ body: 'one\nsay "two"\nthree' });
  const { result } = cut([{ tool: "mcp__wiki__get", result: json }])[0]!;
  expect(ask({ pattern: '"two"' }).text.split("\n").slice(1)).toEqual(['say "two"', ""]);
  expect((await run(result)).stdout).toBe(json);
});

test("a search is bounded, and a noisy result does not crowd out the others", async () => {
  const { home, cut, run } = await scene();
  cut([
    { tool: "Bash", result: "one rare line" },
    { tool: "Bash", turn: 2, result: bulk("noisy", 5000) },
  ]);
  const { stdout } = await run("--grep", "line");
  expect(stdout.length).toBeLessThan(8200);
  expect(stdout).toContain("1:one rare line");
  expect(stdout).toMatch(/more of 5,001 hits left out\. Narrow/);
  expect((await home.json(["recall", "--grep", "line"])).pieces[0].text).toContain("line 5000 ");
});

test("a log is searched only for words that have left the window", async () => {
  const { home, session, transcriptPath, cut, ask } = await scene();
  const { call } = cut([{ tool: "Bash", input: { command: "make walrus" }, result: "made" }])[0]!;
  const log = `said (2 lines): I suspect\nthe narwhal.\n[lagan:${call} call] Bash make walrus:\n  made\n`;
  cut([], [log]);
  expect(ask({ pattern: "walrus" }).text).toMatch(/^[^\n]*input, turn 1\n2:command: make walrus\n$/);
  expect(ask({ pattern: "narwhal" }).text).toMatch(/ log, 4 lines\n2:the narwhal\.\n$/);
  session.bash("ls", log);
  home.save(session);
  expect(ask({ pattern: "narwhal" }).text).toBe("");
  rmSync(transcriptPath);
  expect((await home.json(["search", "narwhal"])).hits).toMatchObject([{ kind: "reply", where: "cut" }]);
});

test("search finds words in a stored input, and shows them once while the transcript has them too", async () => {
  const { home, session, transcriptPath, cut } = await scene();
  const input = { file_path: "/a.md", content: 'first\nwalrus "tusk"' };
  session.tool("Write", input, "ok");
  home.save(session);
  const { call } = cut([{ tool: "Write", file: "/a.md", input, result: "ok" }])[0]!;
  const hits = async (word: string) => (await home.json(["search", word])).hits;
  expect(await hits("walrus")).toMatchObject([{ where: "session" }]);
  rmSync(transcriptPath);
  expect(await hits("walrus")).toMatchObject([
    {
      where: "cut",
      kind: "input",
      tool: "Write",
      id: call,
      snippet: expect.stringContaining('walrus "tusk"'),
    },
  ]);
  expect([await hits("nwalrus"), await hits("lagan-call")]).toEqual([[], []]);
});

test("the tool's definition is no larger than the policy reckons", () => {
  const { name, description, inputSchema } = RECALL_SPEC;
  const sent = JSON.stringify({ name: `mcp__lagan__${name}`, description, input_schema: inputSchema });
  expect(measure(sent).units).toBeLessThanOrEqual(RECALL_TOOL_TOKENS);
});
