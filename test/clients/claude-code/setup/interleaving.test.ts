// Any order of lagan's commands and the user's edits ends with exactly the user's edits. Each edit is made
// twice: to the real file, and to a twin that lagan never touches.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import fc from "fast-check";
import { applyEdits, modify } from "jsonc-parser";
import { getStaticTOMLValue, parseTOML } from "toml-eslint-parser";
import { afterAll, expect, test } from "vitest";
import { history } from "../../../support/diet-history.ts";
import { laganIn, read, type Home } from "../../../support/lagan.ts";
import { createSandbox } from "../../../support/real-client/index.ts";
import { addFakeClaude } from "./fake-claude.ts";

/** The first order is the commands alone. By default only every third start also gets a random one. */
const countRuns = (seed: number) => Number(process.env.LAGAN_TEST_RUNS ?? (seed % 3 === 0 ? 2 : 1));

// The first install in a home copies the whole program, so the cases share one. Each leaves it uninstalled.
const box = await createSandbox();
afterAll(() => box.dispose());
const shared = laganIn(box);

/** `n` makes each edit differ from the others. */
type Edit = (text: string, n: number) => string;
type Step = string[] | Edit;

const textOf = (file: string) => (existsSync(file) ? read(file) : undefined);

/** Plays seeded orders of the steps from this text, and gives `check` what `last` leaves, with the twin. */
async function interleave(
  home: Home,
  play: { path: string; start: string | undefined; steps: Step[]; last: string[]; seed: number },
  check: (left: string | undefined, twin: string | undefined, order: Step[]) => void,
) {
  const { path, start, steps, last, seed } = play;
  const file = join(home.home, path);
  const commands = steps.filter((step) => Array.isArray(step));
  const orders = fc.array(fc.oneof(fc.constantFrom(...commands), fc.constantFrom(...steps)), {
    minLength: 4,
    maxLength: 10,
  });
  const property = fc.asyncProperty(orders, async (order) => {
    rmSync(file, { force: true });
    if (start !== undefined) home.write(path, start);
    let twin = start;
    for (const [n, step] of [...order, last].entries()) {
      if (Array.isArray(step)) {
        const { code, stderr } = await home.run(step);
        // What is applied already cannot be applied again.
        expect(stderr.includes("is left alone") ? 0 : code, stderr).toBe(0);
      } else {
        home.write(path, step(textOf(file) ?? "", n));
        twin = step(twin ?? "", n);
      }
    }
    check(textOf(file), twin, order);
  });
  await fc.assert(property, { seed, numRuns: countRuns(seed), examples: [[commands]], endOnFailure: true });
}

const json = (text = "") => JSON.parse(text.trim() || "{}");
const set = (text: string, keys: (string | number)[], value: unknown) =>
  applyEdits(text.trim() || "{}", modify(text.trim() || "{}", keys, value, {}));
const DIRS = "CLAUDE_CODE_PLUGIN_DIRS";
const JSON_EDITS: Edit[] = [
  (text, n) => set(text, ["model"], `m${n}`),
  (text, n) => set(text, ["permissions", "deny", -1], `Tool${n}`),
  (text, n) => set(text, ["skillOverrides", `mine${n}`], "off"),
  (text, n) => set(text, ["enabledPlugins", `mine${n}@m`], true),
  (text, n) => set(text, ["env", DIRS], [json(text).env?.[DIRS] ?? [], `/after${n}`].flat().join(delimiter)),
  (text, n) => set(text, ["env", DIRS], [`/before${n}`, json(text).env?.[DIRS] ?? []].flat().join(delimiter)),
  (text) => set(text, ["statusLine"], { type: "command", command: "mine" }),
  (text) => JSON.stringify(Object.fromEntries(Object.entries(json(text)).toReversed()), undefined, 4),
];
const CLAUDE_COMMANDS = [
  ["diet", "--apply", "--yes"],
  ["install", "--status-line", "--json"],
  ["diet", "--yes", "--apply", "critic", "my jira"],
  ["diet", "--undo"],
  ["uninstall"],
];

const JSON_STARTS = [
  undefined,
  "\n",
  "{ }",
  `{"z":1.0,"env":{"N":1,"${DIRS}":"\\/mine"},"permissions":{"deny":[]},"enabledPlugins":{}}`,
  '\ufeff{\r\n\t"permissions" : {\r\n\t\t"deny": [ "WebFetch" ]\r\n\t},\r\n\t"a": "\\u00e9"\r\n}\r\n',
];

test.runIf(process.platform !== "win32")("Claude Code's settings, from each start", async () => {
  const { home } = await history(20);
  addFakeClaude(home);
  const steps = [...CLAUDE_COMMANDS, ...JSON_EDITS];
  for (const [seed, start] of JSON_STARTS.entries()) {
    const play = { path: ".claude/settings.json", start, steps, last: ["uninstall"], seed };
    await interleave(home, play, (left, twin, order) => {
      expect(json(left), `start ${seed}`).toEqual(json(twin));
      if (order.every((step) => Array.isArray(step))) expect(left, `start ${seed}`).toBe(twin);
    });
  }
});

const toml = (text = "") => getStaticTOMLValue(parseTOML(text.replace("\ufeff", "")));
const lineEnd = (text: string) => (text.includes("\r\n") ? "\r\n" : "\n");
const append = (text: string, ...lines: string[]) => text + ["", ...lines, ""].join(lineEnd(text));
const prepend = (text: string, line: string) => text.replace(/^\ufeff?/, `$&${line}${lineEnd(text)}`);
const TOML_EDITS: Edit[] = [
  (text, n) => prepend(text, `key${n} = 1 # mine`),
  (text, n) => append(text, `# note ${n}`),
  (text, n) => append(text, `[profiles.p${n}]`, "text = '''", "[mcp_servers.lagan]", "'''"),
  (text, n) =>
    text.includes("mcp_servers = {") ? text : append(text, `[mcp_servers.lagan-${n}]`, 'command = "x"'),
  (text) =>
    text.replace(/^args = .*"--home".*$(?!\s+enabled)/m, `$&${lineEnd(text).repeat(2)}enabled = false`),
];

test.for(
  [
    undefined,
    'model = "m"',
    '\ufeff# mine\r\n[mcp_servers.other]\r\ncommand = "other"\r\n\r\n',
    "mcp_servers.other.command = 'other'\n",
    "[mcp_servers]\nother = { command = 'other' }\n",
    "mcp_servers = { other = { command = 'other' } } # mine\n",
    "mcp_servers = {}\n",
  ].map((start, seed) => ({ start, seed })),
)("Codex's config $start", async ({ start, seed }) => {
  const install = ["install", "--client", "codex"];
  const last = ["uninstall", "--client", "codex"];
  const play = { path: ".codex/config.toml", start, steps: [install, last, ...TOML_EDITS], last, seed };
  await interleave(shared, play, (left, twin) => {
    expect(left ?? "").toBe(twin ?? "");
    expect(toml(left)).not.toHaveProperty("mcp_servers.lagan");
  });
});

test.for([
  ["pi", ".pi/agent/extensions"],
  ["opencode", ".config/opencode/plugins"],
] as const)("%s's folder, beside the user's own module", async ([client, folder]) => {
  const last = ["uninstall", "--client", client];
  const edit: Edit = (text, n) => `${text}// ${n}\r\n`;
  const steps = [["install", "--client", client], ["install", "--client", client, "--keep", "3"], last, edit];
  const play = { path: `${folder}/lagan-mine.js`, start: undefined, steps, last, seed: 0 };
  await interleave(shared, play, (left, twin) => {
    const held = join(shared.home, folder);
    expect(left).toBe(twin);
    expect(existsSync(held) ? readdirSync(held) : []).toEqual(twin ? ["lagan-mine.js"] : []);
  });
});
