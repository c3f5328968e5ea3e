import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { expectPartsToAddUp, read, scratchHome } from "../support/lagan.ts";
import {
  BILLED,
  MADE_UP,
  OTHER_CLIENTS,
  outputOf,
  PROMPT,
  REPLY,
  WINDOW_TOKENS,
} from "../support/other-clients.ts";
import { ordinary } from "../support/transcript.ts";

async function homeWith(client: keyof typeof MADE_UP, changed = (text: string) => text) {
  const home = await scratchHome();
  const { id, path, text } = MADE_UP[client](home.cwd);
  return { home, id, file: home.write(path, changed(text)) };
}

test.for(OTHER_CLIENTS)("%s: the bill, the window, a fork and what it cut", async (client) => {
  const { home, file } = await homeWith(client);
  const source = read(file);
  expect((await home.json(["cost", file])).totals).toMatchObject(BILLED);
  const context = await home.json(["context", file]);
  expectPartsToAddUp(context.parts, WINDOW_TOKENS);

  const { forkPath, cuts } = await home.json(["trim", file, "--out", home.cwd]);
  expect(read(forkPath)).not.toContain(JSON.stringify(outputOf(0)));
  for (const words of [PROMPT, REPLY]) expect(read(forkPath)).toContain(words);
  expect((await home.run(["recall", cuts[0].id])).stdout).toBe(outputOf(0));
  expect((await home.json(["cost", forkPath])).totals.requests).toBe(0);
  expect(read(forkPath)).toMatch(/\[lagan:\w+ log [^"]*\.\/job 1 /);
  expect((await home.json(["trim", forkPath, "--dry-run"])).cuts).toEqual([]);
  expect(read(file)).toBe(source);
});

test.for(OTHER_CLIENTS)("%s: a BOM, CRLF and empty lines change nothing", async (client) => {
  const { home, file } = await homeWith(client, (text) => `\uFEFF${text.replaceAll("\n", "\r\n\r\n")}`);
  expect(await home.json(["cost", file])).toMatchObject({ totals: BILLED, warnings: [] });
  expect((await home.json(["context", file])).totalTokens).toBe(WINDOW_TOKENS);
});

test.for(["codex", "pi"] as const)("%s: an unknown record is a warning, beside the rest", async (client) => {
  const { home } = await homeWith(client, (text) => `${text}{"type":"hologram","payload":{}}\n`);
  const { totals, warnings } = await home.json(["cost"]);
  expect(totals).toMatchObject(BILLED);
  expect(warnings).toEqual([expect.stringContaining('"hologram"')]);
});

test("reports cover every client, found by its own variable too", async () => {
  const { home } = await homeWith("pi");
  home.save(ordinary());
  const { path, text } = MADE_UP.codex(home.cwd);
  home.write(path.replace(".codex", "elsewhere"), text);
  const env = { CODEX_HOME: join(home.home, "elsewhere") };
  const { rows } = await home.json(["cost", "--by", "client"], { env });
  expect(rows.map(({ key }: { key: string }) => key).toSorted()).toEqual(["claude-code", "codex", "pi"]);
  expect((await home.json(["cost", "--client", "codex"], { env })).totals).toMatchObject(BILLED);
  expect((await home.json(["search", "join on invoices"], { env })).hits).not.toEqual([]);
});

test("without --client, an omitted session is never another client's", async () => {
  const { home, id } = await homeWith("codex");
  for (const args of [["trim"], ["trim", "--latest"]])
    expect(await home.run(args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--client codex"),
    });
  expect((await home.json(["trim", "--client", "codex"])).session.id).toBe(id);
});

test.for(["claude-code", "codex", "pi"] as const)(
  "%s: an extension in upper case changes nothing",
  async (client) => {
    const session = ordinary();
    const { id, path, text } =
      client === "claude-code"
        ? { id: session.id, path: `.claude/projects/-made-up/${session.id}.jsonl`, text: session.text() }
        : MADE_UP[client]("/made/up");
    const seenAs = async (extension: string) => {
      const home = await scratchHome();
      home.write(path.replace(".jsonl", extension), text);
      if (client === "claude-code")
        home.write(path.replace(".jsonl", `/subagents/agent-a1${extension}`), ordinary("agent").text());
      return {
        sessions: (await home.json(["sessions"])).sessions.map((each) => [each.id, each.client]),
        totals: (await home.json(["cost", id])).totals,
        hits: (await home.json(["search", "slow"])).hits.length,
        stored: (await home.json(["snapshot", "kept", id])).files.length,
        cuts: (await home.json(["trim", id])).cuts.length,
      };
    };
    const usual = await seenAs(".jsonl");
    expect(usual.sessions).toEqual([[id, client]]);
    expect(await seenAs(".JSONL")).toEqual(usual);
  },
);

test.for(["codex", "pi"] as const)(
  "%s: unattended, no fork goes into the client's folder",
  async (client) => {
    const { home, file } = await homeWith(client);
    expect((await home.run(["--unattended", "trim", file, "--out", dirname(file)])).code).toBe(3);
  },
);
