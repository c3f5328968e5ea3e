import { describe, expect, test } from "vitest";
import { classifyScript } from "../../../src/core/conversation/shell.ts";
import type { Level } from "../../../src/core/cut/rules.ts";
import { cutOptions, planCut, readSession } from "../../../src/index.ts";
import { scratchHome } from "../../support/lagan.ts";
import { Builder, bulk, imageBlock, png } from "../../support/transcript.ts";

type Story = (session: Builder) => unknown;

/** The rules that fire, in order, on a story followed by `turns` small turns. */
async function rulesOn(story: Story, level: Level, turns = 6) {
  const session = new Builder();
  session.user("Go.");
  story(session);
  const { conversation } = readSession((await scratchHome()).save(session.age(turns)));
  return planCut(conversation, cutOptions({ level }), (id) => `recall ${id}`).replacements.map(
    ({ rule }) => rule,
  );
}

const read = (session: Builder, content: string, range = {}) =>
  session.tool("Read", { file_path: "/made/up/a.ts", ...range }, content);
const hook = (hookEvent: string) => ({ type: "hook_additional_context", content: [bulk("hook")], hookEvent });
const typedMidTurn =
  "\n<system-reminder>\nThe user sent a new message while you were working:\nstop\n</system-reminder>";

describe("safe cuts only what is spent", () => {
  test.for<[string, Story, string[]]>([
    ["a result that comes again", (s) => [s.bash("./a", bulk("x")), s.bash("./a", bulk("x"))], ["duplicate"]],
    ["the same command with other output", (s) => [s.bash("./a", bulk("x")), s.bash("./a", bulk("y"))], []],
    [
      "a read that a later one covers",
      (s) => [read(s, bulk("x", 40), { offset: 11, limit: 40 }), read(s, bulk("y"))],
      ["superseded-read"],
    ],
    [
      "a read that a later one covers in part",
      (s) => [read(s, bulk("x")), read(s, bulk("y", 40), { offset: 11, limit: 40 })],
      [],
    ],
    [
      "a read followed by a paged one",
      (s) => [read(s, bulk("x", 40), { offset: 500 }), read(s, bulk("y"))],
      [],
    ],
    [
      "a read followed by a stub",
      (s) => [read(s, bulk("x")), read(s, `File unchanged since last read.\n${bulk("stub")}`)],
      [],
    ],
    [
      "a read followed by an error",
      (s) => [
        read(s, bulk("x")),
        s.tool("Read", { file_path: "/made/up/a.ts" }, bulk("e"), { is_error: true }),
      ],
      [],
    ],
    ["a passing check", (s) => s.bash("npm test | tail", `${bulk("x")}\n0 failed`), ["passing-check"]],
    ["a failure hidden by a pipe", (s) => s.bash("npm test | tail", `${bulk("x")}\n2 failed`), []],
    ["a listing", (s) => s.tool("Glob", { pattern: "*" }, bulk("x")), ["listing"]],
    ["an inspection", (s) => s.bash("cd src && grep -n x a.ts", bulk("x")), ["inspection"]],
  ])("%s", async ([, story, rules]) => {
    expect(await rulesOn(story, "safe")).toEqual(rules);
  });
});

describe("standard and max", () => {
  test.for<[string, Story, string[], string[]]>([
    ["an old result", (s) => s.bash("./a", bulk("x")), ["old-result"], ["old-result"]],
    [
      "an old input",
      (s) => [
        s.bash("./a", "ok"),
        s.tool("MultiEdit", { edits: [{ new_string: bulk("x") }] }, "ok"),
        s.say("Done."),
      ],
      ["old-input", "old-result"],
      ["old-input", "old-result"],
    ],
    [
      "an old input whose round stays",
      (s) => [s.tool("MultiEdit", { edits: [{ new_string: bulk("x") }] }, "ok"), s.age(20)],
      [],
      [],
    ],
    [
      "an image in a result",
      (s) => s.bash("./a", [imageBlock(png(900, 900))]),
      ["result-image"],
      ["result-image"],
    ],
    ["hook output", (s) => s.attach(hook("PostToolUse")), ["stale-context"], ["stale-context"]],
    [
      "a file-change notice",
      (s) => s.attach({ type: "edited_text_file", snippet: bulk("x") }),
      ["stale-context"],
      ["stale-context"],
    ],
    [
      "a rendered reminder",
      (s) => s.attach({ type: "task_reminder" }, { rendered: [{ content: bulk("x") }] }),
      ["stale-context"],
      ["stale-context"],
    ],
    ["a pasted image", (s) => s.user([imageBlock(png(900, 900))]), [], ["pasted-media"]],
    [
      "a subagent's report",
      (s) => s.tool("Agent", {}, [{ type: "text", text: bulk("x") }]),
      [],
      ["old-result"],
    ],
    [
      "a background report",
      (s) => s.user(`<task-notification>${bulk("x")}</task-notification>`),
      [],
      ["stale-context"],
    ],
    ["a recent error", (s) => s.bash("./a", bulk("x"), { is_error: true }), [], ["valued"]],
    [
      "an old error",
      (s) => [s.bash("./a", bulk("x"), { is_error: true }), s.age(20)],
      ["old-result"],
      ["old-result"],
    ],
  ])("%s", async ([, story, standard, max]) => {
    expect(await rulesOn(story, "standard")).toEqual(standard);
    expect(await rulesOn(story, "max")).toEqual(max);
  });

  test.for<[string, Story, number]>([
    ["Read", (s) => read(s, bulk("x")), 1],
    [
      "Write",
      (s) => [s.bash("./a", "ok"), s.tool("Write", { file_path: "/made/up/a.ts", content: bulk("x") }, "ok")],
      2,
    ],
  ])("only max cuts the latest %s of a file that is in use", async ([, work, cuts]) => {
    const story: Story = (s) => [work(s), s.say("Done.")];
    expect(await rulesOn(story, "standard", 13)).toEqual([]);
    expect(await rulesOn(story, "standard", 14)).toHaveLength(cuts);
    expect(await rulesOn(story, "max")).toHaveLength(cuts);
  });

  test("a stub or an error does not end a file's use", async () => {
    const failed: Story = (s) =>
      s.tool("Read", { file_path: "/made/up/a.ts" }, "Too long.", { is_error: true });
    for (const later of [failed, (s: Builder) => read(s, "File unchanged since last read.")])
      expect(await rulesOn((s) => [read(s, bulk("x")), later(s)], "standard")).toEqual([]);
  });

  test("only max cuts a recent result, and no level an open round", async () => {
    const story: Story = (s) => s.bash("./a", bulk("x"));
    expect(await rulesOn(story, "standard", 4)).toEqual([]);
    expect(await rulesOn(story, "standard", 5)).toEqual(["old-result"]);
    expect(await rulesOn(story, "max", 1)).toEqual(["old-result"]);
    expect(await rulesOn(story, "max", 0)).toEqual([]);
  });
});

test.for<[string, Story]>([
  ["a long prompt", (s) => s.user(bulk("x"))],
  ["a prompt that opens with a tag", (s) => s.user(`<bash-stdout>${bulk("x")}</bash-stdout> why?`)],
  ["a long reply", (s) => s.say(bulk("x"))],
  [
    "a loaded tool",
    (s) =>
      s.bash("./a", [
        { type: "text", text: bulk("x") },
        { type: "tool_reference", tool_name: "T" },
      ]),
  ],
  ["a message that rides in a result", (s) => s.bash("./a", bulk("x") + typedMidTurn)],
  [
    "a message typed mid-turn",
    (s) => s.attach({ type: "queued_command", commandMode: "prompt", prompt: bulk("x") }),
  ],
  [
    "the reason for a refusal",
    (s) =>
      s.bash("./a", `The user doesn't want to go on, and the user said:\n${bulk("x")}`, { is_error: true }),
  ],
  [
    "the user's answers",
    (s) => s.tool("AskUserQuestion", { questions: [{ question: bulk("q") }] }, bulk("a")),
  ],
  [
    "a skill's body",
    (s) => s.user([{ type: "text", text: bulk("x") }], { isMeta: true, sourceToolUseID: "t" }),
  ],
  ["instructions that were read", (s) => s.tool("Read", { file_path: "/made/up/CLAUDE.md" }, bulk("x"))],
  ["instructions that were printed", (s) => s.bash("cat AGENTS.md", bulk("x"))],
  [
    "instructions that were attached",
    (s) => s.attach({ type: "file", filename: "/AGENTS.md", content: { file: { content: bulk("x") } } }),
  ],
  [
    "a plan that the user edited",
    (s) => s.tool("ExitPlanMode", {}, `## Approved Plan (edited by user):\n${bulk("x")}`),
  ],
  ["the plan in force", (s) => [s.bash("./a", "ok"), s.tool("ExitPlanMode", { plan: bulk("x") }, bulk("y"))]],
  ["a reply sent through a tool", (s) => s.tool("SendUserMessage", { message: bulk("x") }, "sent")],
  ["a scheduled job", (s) => s.tool("CronCreate", { prompt: bulk("x") }, bulk("y"))],
  ["nested instructions", (s) => s.attach({ type: "nested_memory", content: { content: bulk("x") } })],
  ["what a hook said at the start", (s) => s.attach(hook("SessionStart"))],
  ["a block shorter than its pointer", (s) => s.bash("./a", "short")],
])("no level touches %s", async ([, story]) => {
  expect(await rulesOn(story, "max")).toEqual([]);
});

test.for([
  ["ls -la | head", "inspection", "ls"],
  ["git diff $(cat base)..HEAD", "other", "git diff"],
  ["FOO=1 /usr/bin/find . -name '*.ts'", "listing", "find"],
  ["echo '== a ==' && git -C app diff; cat b 2>/dev/null", "inspection", "git diff"],
  ["for f in a b; do sed -n 1,5p $f; done", "inspection", "sed"],
  ["cd app && timeout 60 npx vitest run 2>&1 | tail", "check", "vitest"],
  ["pnpm run test:unit", "check", "pnpm test:unit"],
  ["ls && ./deploy", "other", "deploy"],
  ["ls\nrm -r build", "other", "rm"],
  ["cat $(./fetch)", "other", "fetch"],
  ["cat > notes <<'EOF'\nls\nEOF", "other", "cat"],
  ["sed -i s/a/b/ f", "other", "sed"],
  ["find . -delete", "other", "find"],
  ["git branch -D old", "other", "git branch"],
  ["cat 'unclosed", "other", "cat"],
])("%j is %s", ([script, purpose, head]) => {
  expect(classifyScript(script!)).toEqual({ purpose, head });
});
