// Runs what the README, the manual and the help say, as they write it.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { scratchCollector } from "../../support/collector.ts";
import { read, scratchHome, type Home } from "../../support/lagan.ts";
import { ordinary } from "../../support/transcript.ts";
import { anchorsOf, blocksIn, commandsIn, pages, textOf, urlOf } from "./pages.ts";
import { newUser } from "./user.ts";

/** What a page takes for granted. */
const BEFORE: Record<string, string[]> = { "docs/experiments.md": ["lagan snapshot api-study"] };

async function userWithHistory() {
  const { home, run } = await newUser();
  home.write(".claude/skills/jira/SKILL.md", "---\ndescription: Files a ticket.\n---\nFile it.");
  await run("claude");
  const [{ id }] = (await home.json(["sessions"])).sessions;
  // The examples' ids are made up, so this user's own stand in for them.
  const runOwn: typeof run = async (command, whileServing) => {
    // The diet judges an item only once 20 sessions were offered it.
    if (command.includes("--apply jira")) await run("cd; for i in $(seq 19); do claude -p hello; done");
    return run(command.replace(/76731dd6 --at \d+/, `${id} --at 1`), whileServing);
  };
  return { home, run: runOwn };
}

test("README.md leads from an empty home to uninstall", async () => {
  const { home, api, run } = await newUser();
  const screens = new Map<string, string>();
  for (const command of commandsIn("README.md")) {
    const visit = async () => {
      await expect
        .poll(() => existsSync(join(home.home, "opened")) && read(join(home.home, "opened")))
        .toMatch(/^http/);
      const url = read(join(home.home, "opened")).trim();
      expect(await (await fetch(url)).text()).toContain("dashboard.js");
      expect((await (await fetch(`${url}api/sessions`)).json()).total).toBe(2);
    };
    // The example's id is made up, so the first one that the user was shown stands in for it.
    const typed = command.replace(
      "76731dd6",
      () => /\b[0-9a-f]{8}\b/.exec(screens.get("lagan sessions")!)![0],
    );
    screens.set(command.replace(/ +#.*/, ""), await run(typed, visit));
  }
  expect(screens.get("lagan")).toContain("The autopilot would have saved");
  expect(screens.get("lagan branch 76731dd6 --to codex")).toContain("codex resume");
  expect(api.mainRequests[0]!.body.tools!.map(({ name }) => name)).toContain("mcp__lagan__recall");
  expect(JSON.stringify(api.mainRequests.at(-1)!.body.messages)).toContain("[lagan:");
  expect(screens.get("lagan search notes")).toContain("Read the notes.");
  expect(screens.get("lagan recall")).toMatch(/^[0-9a-f]{12} +2.3 kB/m);
  // The scripted model reads the same notes again after the cut, and lagan is charged for that.
  expect(screens.get("lagan savings")).toMatch(
    /more than with the client alone[^]*7 reads or commands done again/,
  );
  expect(read(join(home.home, ".claude/settings.json"))).not.toContain("lagan");
  for (const file of [".claude.json", ".claude/plugins/installed_plugins.json"])
    expect(read(join(home.home, file))).not.toContain("lagan@lagan");
});

test.for(pages.slice(1).filter((page) => commandsIn(page).length > 0))("%s", async (page) => {
  const { run } = await userWithHistory();
  if (textOf(page).includes(":4318")) await scratchCollector(4318);
  const commands = [...(BEFORE[page] ?? []), ...commandsIn(page)];
  for (const command of commands) {
    // A client that is pointed at the proxy needs one to be running.
    const screen = command.startsWith("ANTHROPIC_BASE_URL=")
      ? await run("lagan serve", () => run(command))
      : await run(command);
    expect(screen).not.toMatch(/^error:/m);
  }
});

const helpOf = async (home: Home, ...command: string[]) => (await home.run([...command, "--help"])).stdout;

async function allHelp(home: Home) {
  const top = (await home.run(["help", "all"])).stdout;
  const names = [...top.slice(top.indexOf("See:"), top.indexOf("Examples:")).matchAll(/^ {2}(\w+)/gm)].map(
    ([, name]) => name!,
  );
  const helps = new Map([["", top]]);
  for (const name of names.filter((each) => each !== "help")) helps.set(name, await helpOf(home, name));
  return helps;
}

test("the help's examples", async () => {
  const { home, run } = await userWithHistory();
  const examples = [...(await allHelp(home)).values()].flatMap(
    (help) => help.split("\nExamples:\n")[1]?.trim().split("\n") ?? [],
  );
  expect(examples.length).toBeGreaterThan(25);
  const { cuts } = await home.json(["trim", "--level", "max"]);
  const { id } = cuts.toSorted((a: { tokens: number }, b: { tokens: number }) => b.tokens - a.tokens)[0];
  for (const example of examples)
    await run(example.replace("9f2c41d07be3", id).replace("recall src/auth.ts", "recall notes"));
});

test("every command and flag that the pages mention exists, and so does every place that they link to", async () => {
  const helps = await allHelp(await scratchHome());
  for (const page of pages) {
    const text = textOf(page);
    for (const [whole, name = "", rest] of text.matchAll(/`lagan (?:([a-z]+)\b)?([^`\n]*)`/g)) {
      expect([...helps.keys()], `${page}: ${whole}`).toContain(name);
      for (const flag of rest!.split(/ (?:--|claude|codex) /)[0]!.match(/--[a-z-]+/g) ?? [])
        expect(helps.get(name), `${page}: ${whole}`).toContain(flag);
    }
    for (const [link, target, anchor] of text.matchAll(/\]\((?!http)([^)#]*)(?:#([^)]+))?\)/g)) {
      const url = new URL(target!, urlOf(page));
      expect(existsSync(url), `${page}: ${link}`).toBe(true);
      if (anchor) expect.soft(anchorsOf(url), `${page}: ${link}`).toContain(anchor);
    }
  }
});

test("the pages' configs are accepted, and the library's example runs", async () => {
  const home = await scratchHome();
  const file = home.save(ordinary());
  for (const config of pages.flatMap((page) => blocksIn(page, "jsonc"))) {
    home.write(".lagan/config.json", config);
    expect((await home.json(["sessions"])).total).toBe(1);
  }
  mkdirSync(join(home.home, "node_modules"));
  symlinkSync(fileURLToPath(urlOf(".")), join(home.home, "node_modules", "lagan-cli"));
  const script = home.write("example.mjs", blocksIn("docs/library.md", "js")[0]!);
  const printed = execFileSync(process.execPath, [script, file], { env: home.env, encoding: "utf8" });
  expect(printed).toMatch(/^\d+ tokens would become \d+\n.*line 1 of/);
  expect(readdirSync(home.projectDir)).toHaveLength(2);
});
