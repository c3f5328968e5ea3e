// What the work stands on stays through any cut, and goes once it is spent.
import { describe, expect, test } from "vitest";
import { describeCall } from "../../../src/core/conversation/tools.ts";
import type { CutChoices } from "../../../src/core/cut/cut.ts";
import { scratchHome } from "../../support/lagan.ts";
import { Builder, bulk } from "../../support/transcript.ts";
import { addTurn, trim } from "../../support/trimmed.ts";

type Story = (session: Builder) => unknown;

const after = async (story: Story, prompt?: string, choices: CutChoices = { level: "max" }) =>
  trim(await scratchHome(), addTurn(new Builder(), story, prompt).age(20), choices);
const read = (session: Builder, name: string, content: string) =>
  session.tool("Read", { file_path: `/made/up/${name}` }, content);
const notification = (id: string, status: string) =>
  `<task-notification>\n<task-id>${id}</task-id>\n<status>${status}</status>\n<summary>It ended.</summary>\n<result>${bulk("report")}</result>\n</task-notification>`;

describe.for([
  [
    "Bash",
    { command: "./serve", run_in_background: true },
    "Command running in background with ID: job7. Output is being written to: /tmp/job7.output",
  ],
  [
    "Agent",
    { description: "Survey", prompt: "Look." },
    `Async agent launched.\nagentId: job7\n${bulk("advice", 12)}\noutput_file: /tmp/job7.output`,
  ],
] as const)("a background %s", ([tool, input, started]) => {
  const start: Story = (s) => s.tool(tool, input, started);

  test("keeps its round whole while it runs, and is folded once it has ended", async () => {
    const home = await scratchHome();
    const session = addTurn(new Builder(), (s) => [
      start(s),
      s.bash("./carries", "ok"),
      s.bash("./b", bulk("b")),
    ]);
    session.user(notification("another", "completed"));
    session.say("Noted.");
    expect(trim(home, session.age(20), { level: "max" }).text).toContain(started);

    const ended = addTurn(new Builder(), start);
    ended.user(notification("job7", "completed"));
    ended.say("Noted.");
    const { calls, logs, text } = trim(home, ended.age(20));
    expect([calls, logs.join()]).toEqual([["Bash"], expect.stringContaining("job7")]);
    // From these the client learns, on resuming, that it is not still running.
    expect(text).toMatch(/<task-id>job7<\/task-id>\n<status>completed<\/status>/);
    expect(text).not.toContain("report line 40");
  });

  test("is folded once the model has stopped it", async () => {
    const { calls } = await after((s) => [start(s), s.tool("TaskStop", { task_id: "job7" }, "Stopped.")]);
    expect(calls).toEqual(["Bash"]);
  });
});

describe("a specification", () => {
  const reads: Story = (s) => [
    read(s, "docs/import.md", bulk("draft")),
    read(s, "notes.md", bulk("notes")),
    read(s, "docs/import.md", bulk("final")),
  ];

  test("that the user said to follow keeps its latest copy, and no other document does", async () => {
    const { text } = await after(reads, "Implement docs/import.md.");
    expect(text).toContain(bulk("final"));
    expect(text).not.toMatch(/(?:draft|notes) line 30/);
  });

  test("is kept when it was printed in a shell", async () => {
    const { text } = await after((s) => s.bash("sed -n 1,200p SPEC.md", bulk("spec")), "Follow SPEC.md");
    expect(text).toContain(bulk("spec"));
  });

  test("that was only mentioned, many prompts ago, goes", async () => {
    expect((await after(reads, "Is there a typo in docs/import.md?")).text).not.toContain("final line 30");
  });
});

test("only the latest plan and the latest task list stay", async () => {
  const { text } = await after((s) => {
    for (const name of ["first", "second"]) {
      s.tool(
        "Write",
        { file_path: "/made/up/.claude/plans/import.md", content: bulk(`${name} draft`) },
        "Written.",
      );
      s.tool("ExitPlanMode", {}, `The user has approved your plan.\n${bulk(`${name} plan`)}`);
      s.tool("TodoWrite", { todos: [{ content: bulk(`${name} task`, 9), status: "pending" }] }, "Noted.");
      s.bash("./carries", "ok");
    }
  });
  expect(text).toContain(bulk("second plan"));
  expect(text).toContain("second task line 9");
  expect(text).not.toMatch(/(?:draft|first plan) line 30|first task line 9/);
});

test("of a list that the client sent again, only the last copy stays", async () => {
  const skills = (s: Builder, content: string) =>
    s.attach({ type: "skill_listing" }, { rendered: [{ content }] });
  const { text } = await after((s) => {
    for (const name of ["skills", "more skills", "skills"]) {
      s.bash("./a", "ok");
      skills(s, bulk(name));
    }
  });
  expect(text.match(/^(?:more )?skills line 30/gm)).toEqual(["more skills line 30", "skills line 30"]);
});

test("an old read goes though something beside it stays", async () => {
  const { text } = await after(
    (s) =>
      s.parallel([
        ["Read", { file_path: "/made/up/CLAUDE.md" }, bulk("rules")],
        ["Read", { file_path: "/made/up/old.ts" }, bulk("old")],
      ]),
    "Go on.",
    {},
  );
  expect(text).toContain(bulk("rules"));
  expect(text).not.toContain("old line 30");
});

test.for(["standard", "max"] as const)("a result of 157 characters gets no pointer at %s", async (level) => {
  const short = bulk("short").slice(0, 157);
  const { text } = await after((s) => s.tool("Glob", { pattern: "*" }, short), "Go on.", {
    level,
    fold: false,
  });
  expect(text).toContain(short);
  expect(text).toMatch(/\[lagan:\w+ Bash ls/);
});

describe("a skill or instruction file that is read in a shell", () => {
  const SKILL = "/made/up/skills/pdf/SKILL.md";
  const PRINTS = [
    `cat ${SKILL}`,
    `sed -n '1,220p' ${SKILL}`,
    `sed -n 1,80p "/made/up/my skills/pdf/SKILL.md"`,
    `head -n 200 ${SKILL}`,
    `tail -n +1 ${SKILL}`,
    `nl -ba ${SKILL} | sed -n 1,120p`,
    `awk 'NR<200' ${SKILL}`,
    `cat < ${SKILL}`,
    `cat ${SKILL} 2>/dev/null || true`,
    `pwd && ls && sed -n 1,200p ${SKILL}; git status`,
    `wc -l ${SKILL} && cat ${SKILL}`,
    `cd /made/up/skills/pdf\ncat SKILL.md`,
    `for f in skills/*/SKILL.md; do cat "$f"; done`,
    `find skills -name SKILL.md -exec cat {} +`,
    `find skills -name SKILL.md | xargs cat`,
    `bash -lc 'cat ${SKILL}'`,
    `Get-Content -Raw 'C:\\skills\\pdf\\SKILL.md'`,
    "cat README.md AGENTS.md",
    "git show HEAD:AGENTS.md",
    "cat CLAUDE.local.md .claude/rules/style.md",
  ];
  const ONLY_LOOKS = [
    `ls -l ${SKILL}`,
    `wc -l ${SKILL}`,
    "find . -name SKILL.md",
    "rg --files -g AGENTS.md | head -50",
    `grep -n pdf ${SKILL}`,
    `rg -n pdf ${SKILL} | head`,
    `cat ${SKILL} | grep pdf`,
    `ls ${SKILL}; cat notes.md`,
  ];
  /** As Claude Code, pi, and Codex in its three ways, ask for a command. */
  const holdsOn = (command: string) =>
    new Set(
      [
        describeCall("", "Bash", { command }),
        describeCall("", "bash", { command }),
        describeCall("", "exec_command", { cmd: command }),
        describeCall("", "shell", { command: ["bash", "-lc", command] }),
        describeCall("", "exec", {
          input: `text(await tools.exec_command({ cmd: ${JSON.stringify(command)} }))`,
        }),
        describeCall("", "exec", {
          input: `await tools.update_plan({ plan: [] }); text(await tools.exec_command({"cmd":${JSON.stringify(command)}}))`,
        }),
      ].map(({ hold }) => hold),
    );

  test.for(PRINTS)("stays after %j", (command) => expect(holdsOn(command)).toEqual(new Set(["always"])));
  test.for(ONLY_LOOKS)("is not held by %j", (command) => expect(holdsOn(command)).toEqual(new Set(["none"])));

  test.for(["safe", "standard", "max"] as const)(
    "stays whole at %s, where a search of it goes",
    async (level) => {
      const { text } = await after(
        (s) => [s.bash(PRINTS[1]!, bulk("skill")), s.bash(ONLY_LOOKS[4]!, bulk("hits"))],
        "Go on.",
        { level },
      );
      expect(text).toContain(bulk("skill"));
      expect(text).not.toContain("hits line 30");
    },
  );
});
