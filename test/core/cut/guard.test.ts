import fc from "fast-check";
import { expect, test } from "vitest";
import type { JsonObject } from "../../../src/base/json.ts";
import { PointerGuard, type GuardLookups } from "../../../src/core/cut/guard.ts";

const POINTER = "[lagan:4e39b4c0aa11 Read src/import.ts, 847 lines]";
const GUIDED = `${POINTER} (To get this one back, run \`lagan recall 4e39b4c0aa11\`.)`;
const REPORT = "[lagan:77aa77aa77aa Agent survey, 90 lines] It began:\n> Three callers.\n> One is dead.";
const LOG_START = "[lagan:74a4f2ad0b0b log 5f5f] You then said and did the following.";
const LOG_END = "[lagan:74a4f2ad0b0b end]";
const INDEX = "[lagan:1d1d1d1d1d1d index of 3 tool calls] Earlier work:";
const INDEX_END = "[lagan: end of index]";
const IN_OLD_INPUT = "[lagan:c0c0c0c0c0c0 content, 60 lines]";
const EXAMPLE = "[lagan:0123456789ab Read a.ts, 9 lines]";

const result = (content: string) => ({ role: "user", content: [{ type: "tool_result", content }] });
const WINDOW = [
  { role: "user", content: `${INDEX}\nread a.ts\n${INDEX_END}` },
  result(`${GUIDED}\n${LOG_START}\n29d571ed Edit src/import.ts\n${LOG_END}`),
  result(REPORT),
  {
    role: "assistant",
    content: [
      { type: "text", text: `An example is ${EXAMPLE}.` },
      { type: "tool_use", input: { content: `An example is ${EXAMPLE}.` } },
      { type: "tool_use", input: { content: IN_OLD_INPUT } },
    ],
  },
];
const around: GuardLookups = {
  readWindow: async () => WINDOW,
  readFile: async (file) => (file === "notes.md" ? `See ${POINTER}.` : undefined),
};
const ask = (tool: string, input: JsonObject, given = around, guard = new PointerGuard("recall")) =>
  guard.checkCall({ agent: "main", tool, input }, given);

type Case = [tool: string, input: JsonObject];
const bash = (command: string): Case => ["Bash", { command }];
const write = (content: string, file_path = "a.ts"): Case => ["Write", { file_path, content }];
const patch = (file: string, lines: string): Case => [
  "apply_patch",
  { patchText: `*** Begin Patch\n*** Update File: ${file}\n@@\n${lines}\n*** End Patch` },
];

test.for<Case>([
  ...[POINTER, GUIDED, REPORT, LOG_START, LOG_END, INDEX, INDEX_END, IN_OLD_INPUT].map((text) =>
    write(`one\r\n// ${text}\r\ntwo`),
  ),
  write(`${POINTER} ${LOG_END}`, "notes.md"),
  ["Edit", { file_path: "a.ts", old_string: "x", new_string: `x ${POINTER}` }],
  ["MultiEdit", { file_path: "a.ts", edits: [{ old_string: "x", new_string: POINTER }] }],
  ["NotebookEdit", { notebook_path: "a.ipynb", new_source: POINTER }],
  ["edit", { path: "a.ts", edits: [{ oldText: "x", newText: POINTER }] }],
  patch("a.ts", `-x\n+${POINTER}`),
  bash(POINTER),
  bash(GUIDED),
  bash("[lagan:c0c0c0c0c0c0 cd x; grep -r y, 200 chars]"),
  bash(`echo '${POINTER}' > a.ts`),
  bash(`grep -q x a.ts && echo "${POINTER}" >> a.ts`),
  bash(`cat > a.sh <<'EOF'\ngrep '${POINTER}' b\nEOF`),
  bash(`git commit -m "Use grep for ${POINTER}"`),
  ["PowerShell", { command: `Set-Content a.ts '${POINTER}'` }],
  ["mcp__files__write_file", { path: "a.ts", content: POINTER }],
  ["mcp__search__findAndReplace", { with: POINTER }],
  ["mcp__tracker__new_ticket", { fields: { description: `See ${POINTER}` } }],
  ["Agent", { description: "Go on", subagent_type: "general", prompt: POINTER }],
  ["Agent", { prompt: `${GUIDED}\n` }],
  ["task", { prompt: REPORT }],
])("refuses %s %j", async ([tool, input]) => {
  expect(await ask(tool, input)).toMatch(/with recall,.*repeat the same call/);
});

test.for<Case>([
  write("4e39b4c0aa11, lagan:4e39b4c0aa11 and 29d571ed"),
  write(`For example:\n${EXAMPLE}`),
  write(`Now see ${POINTER}.`, "notes.md"),
  ["Edit", { file_path: "a.ts", old_string: POINTER, new_string: `// ${POINTER}` }],
  ["Edit", { file_path: "a.ts", old_string: POINTER, new_string: "the content" }],
  patch("a.ts", `-${POINTER}\n+// ${POINTER}`),
  patch("notes.md", `+${POINTER}`),
  ["Grep", { pattern: POINTER }],
  ["mcp__lagan__recall", { id: POINTER }],
  ["lagan_recall", { id: POINTER }],
  ["mcp__docs__searchPages", { query: POINTER }],
  ["TodoWrite", { todos: [{ content: `Recall ${POINTER}` }] }],
  bash(`grep -rF '${POINTER}' . > found.txt`),
  bash(`cd src && rg -F "${LOG_END}" | head`),
  bash(`git log -S'${POINTER}'`),
  bash(`find . -name '*.ts' -exec grep -lF '${POINTER}' {} +`),
  bash(`lagan recall '${POINTER}' > a.ts`),
  bash(`node '/opt/my tools/lagan.js' recall '${POINTER}'`),
  bash(`cat > a.ts <<EOF\nit's fine\nEOF\ngrep -F '${POINTER}' a.ts`),
  bash(String.raw`sed -i '/\[lagan:4e39b4c0aa11 /d' a.ts`),
  bash(`echo '${POINTER}' >> notes.md`),
  ["Bash", { command: "ls", description: `Look for ${POINTER}` }],
  ["PowerShell", { command: `Select-String -SimpleMatch '${POINTER}' *.ts` }],
  ["Agent", { prompt: `Recall ${POINTER} and review it.` }],
  ["Agent", { prompt: `${POINTER}\nReview it.` }],
])("lets through %s %j", async ([tool, input]) => {
  expect(await ask(tool, input)).toBeUndefined();
});

test("the same call goes through when the same agent repeats it, and no other does", async () => {
  const guard = new PointerGuard("recall");
  const command = `echo '${POINTER}' > a.ts`;
  expect(await ask("Bash", { command, description: "Write" }, around, guard)).toBeDefined();
  expect(await guard.checkCall({ agent: "other", tool: "Bash", input: { command } }, around)).toBeDefined();
  expect(await ask("Bash", { command: `${command}x` }, around, guard)).toBeDefined();
  expect(await ask("Bash", { command, description: "On purpose" }, around, guard)).toBeUndefined();
});

test("a whole text that is a made-up pointer is refused too", async () => {
  expect(await ask(...write(EXAMPLE))).toBeDefined();
});

test("where the window cannot be read, any pointer counts", async () => {
  expect(
    await ask(...write(`For example:\n${EXAMPLE}`), { ...around, readWindow: async () => undefined }),
  ).toBeDefined();
});

test("a call with no mark reads nothing, and a mark is found among any text", async () => {
  const fail = () => Promise.reject(new Error("read"));
  await fc.assert(
    fc.asyncProperty(fc.string(), fc.string(), async (before, after) => {
      for (const call of [write(before + after), bash(before + after)])
        expect(await ask(...call, { readWindow: fail, readFile: fail })).toBeUndefined();
      expect(await ask(...write(`${before} ${POINTER}${after}`))).toBeDefined();
      expect(await ask(...bash(`${before} ${POINTER}${after}`))).toBeDefined();
    }),
    { seed: 1 },
  );
});
