import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { describeCall, type ToolCall } from "../../../src/core/conversation/tools.ts";
import type { Level } from "../../../src/core/cut/rules.ts";
import { cutOptions, planCut, readSession } from "../../../src/index.ts";
import { scratchHome } from "../../support/lagan.ts";
import { Builder, bulk } from "../../support/transcript.ts";

const shown = ({ printed }: ToolCall): string =>
  printed
    .filter(({ isFile }) => isFile)
    .map(({ name, lines }) => `${name}:${lines ? lines.join("-").replace("Infinity", "") : "?"}`)
    .join(" ");

/** As Claude Code, pi, opencode, and Codex in its three ways, ask for a command. */
const inEveryClient = (command: string): string[] =>
  [
    describeCall("", "Bash", { command }, "/p"),
    describeCall("", "bash", { command }, "/p"),
    describeCall("", "bash", { command, workdir: ".." }, "/p/sub"),
    describeCall("", "exec_command", { cmd: command, workdir: "/p" }),
    describeCall("", "shell", { command: ["bash", "-lc", command] }, "/p"),
    describeCall("", "exec", {
      input: `text(await tools.exec_command({ workdir: "/p", cmd: ${JSON.stringify(command)} }))`,
    }),
  ].map(shown);

describe("what a command prints", () => {
  test.for([
    ["cat a.ts ./b/../Makefile", "/p/a.ts:1- /p/Makefile:1-"],
    ["sed -n '10,20p;40,$p' a.ts", "/p/a.ts:10-20 /p/a.ts:40-"],
    ["sed -n -e 5p -e '7,+2p' a.ts", "/p/a.ts:5-5 /p/a.ts:7-9"],
    ["sed -n '/^class A/,/^}/p' a.ts", "/p/a.ts:?"],
    ["nl -ba -w 3 a.ts | sed -n '100,200p' | head -n 5", "/p/a.ts:100-104"],
    ["head -40 a.ts; tail -n +7 b.ts && tail -n 20 c.log", "/p/a.ts:1-40 /p/b.ts:7- /p/c.log:?"],
    ["head -c 300 a.ts", "/p/a.ts:?"],
    [`awk 'NR>=3 && NR<10 {print NR": "$0}' a.ts`, "/p/a.ts:3-9"],
    ["bat -l ts --line-range 3:9 a.ts", "/p/a.ts:3-9"],
    ["Get-Content -Path a.ts -Encoding utf8 | Select-Object -Skip 10 -First 5", "/p/a.ts:11-15"],
    ["cd src && cat a.ts; (cd /q; cat b.ts); cat c.ts", "/p/src/a.ts:1- /q/b.ts:1- /p/src/c.ts:1-"],
    [`d=/q; for f in a.ts b.ts; do echo "$f"; sed -n 1,9p "$d/$f"; done`, "/q/a.ts:1-9 /q/b.ts:1-9"],
    [String.raw`cat 'app/[id]/$x.ts' my\ notes.md`, "/p/app/[id]/$x.ts:1- /p/my notes.md:1-"],
    ["cat a.ts 2>/dev/null || cat b.ts", "/p/a.ts:1- /p/b.ts:1-"],
    ["head -3 < a.ts", "/p/a.ts:1-3"],
    ["cat > b.ts <<'EOF'\ncat c.ts\ncat d.ts\nEOF\ncat a.ts", "/p/a.ts:1-"],
    ["if test -f a.ts; then cat a.ts; fi", "/p/a.ts:1-"],
    ["rg -n x b.ts | head -5; bash -lc 'cat a.ts'", "/p/a.ts:1-"],
  ] as const)("%j", ([command, expected]) => {
    expect(new Set(inEveryClient(command))).toEqual(new Set([expected]));
  });

  test.for([
    "cat src/*.ts",
    "cat $file $(pwd)/a.ts",
    'cd "$(mktemp -d)" && cat a.ts',
    "cd - && cat a.ts",
    "cat a.ts > b.ts",
    "{ cat a.ts; cat b.ts; } >> c.ts",
    "for f in a.ts b.ts; do cat $f; done | wc -l",
    "cat <<EOF > a.ts\ncat b.ts\nEOF",
    "python3 - <<EOF\ncat b.ts",
    "x=$(cat a.ts); diff <(cat a.ts) b.ts",
    "cat a.ts | grep b.ts | head",
    "cat a.json | jq .name",
    "sed -n '/b.ts/p' a.ts",
    "sed -i 's/a.ts/b.ts/' c.ts",
    "awk '{s+=$1} END {print s}' a.csv",
    "rg 'cat a.ts' src | sed -n '1,20p'",
    "git show HEAD~3:a.ts | sed -n 1,20p",
    "git commit -m 'Let cat a.ts work'",
    "find . -name a.ts | xargs cat",
    "type node",
    "cat /dev/null",
  ])("names no file for %j", (command) => expect(new Set(inEveryClient(command))).toEqual(new Set([""])));

  test("gives a file one name on Windows, and under the home folder", () => {
    const names = [
      describeCall("", "Read", { file_path: "c:/p/src/a.ts" }, "C:\\p"),
      describeCall("", "PowerShell", { command: "Get-Content .\\src\\a.ts" }, "C:\\p"),
      describeCall("", "Bash", { command: "cat /c/p/src/a.ts" }, "C:\\p"),
      describeCall("", "Bash", { command: "cat ~/a.md $HOME/a.md ../a.md" }, "/home/me/p"),
    ].flatMap(({ printed }) => printed.map(({ name }) => name));
    expect([...new Set(names)]).toEqual(["C:\\p\\src\\a.ts", "/home/me/a.md"]);
  });

  test("follows each command of a script to its own folder", () => {
    const input = `const workdir = "/q";
      const [a, b] = await Promise.all([
        tools.exec_command({"cmd":"cat a.ts","workdir":"/r"}),
        tools.exec_command({ cmd: 'sed -n 1,5p b.ts', workdir }),
        tools.exec_command({ cmd: \`cat \${name}\` }),
        tools.exec_command({ cmd: "cat c.ts", workdir: folders.next }),
        tools.exec_command({ cmd: "cat d.ts" })]);`;
    expect(shown(describeCall("", "exec", { input }, "/p"))).toBe("/r/a.ts:1- /q/b.ts:1-5 /p/d.ts:1-");
  });

  test("takes any text, and names only whole paths", () => {
    const parts =
      "cat |sed -n 1,2p |a.ts |cd |for f in |; |do |done|(|)|$(|`|'|\"|$f |<<E\n|> |{ |}|\\".split("|");
    const scripts = fc.array(fc.constantFrom(...parts, "| "), { maxLength: 30 });
    fc.assert(
      fc.property(scripts, (words) => {
        const { printed } = describeCall("", "Bash", { command: words.join("") }, "/p");
        expect(printed.filter(({ name, isFile }) => isFile && !/^[/\\]/.test(name))).toEqual([]);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});

type Story = (session: Builder) => unknown;
const FILE = "/made/up/a.ts";
const read = (session: Builder, content: string, range = {}) =>
  session.tool("Read", { file_path: FILE, ...range }, content);
const sed = (session: Builder, range: string, content: string) =>
  session.bash(`cd /made/up && sed -n '${range}p' a.ts`, content);

async function saved(story: Story, turns: number) {
  const session = new Builder();
  session.user("Go.");
  story(session);
  const home = await scratchHome();
  return { home, file: home.save(session.age(turns)) };
}

/** The steps whose results are cut, each with its rule. */
async function cutsOf(story: Story, level: Level, turns: number): Promise<string[]> {
  const { conversation } = readSession((await saved(story, turns)).file);
  return planCut(conversation, cutOptions({ level, fold: false }), (id) => `recall ${id}`).replacements.map(
    ({ block, rule }) => `${block.step} ${rule}`,
  );
}

describe("a read is superseded", () => {
  test.for<[string, Story, boolean]>([
    ["by cat", (s) => [read(s, bulk("x")), s.bash(`cat ${FILE}`, bulk("y"))], true],
    ["in the shell by a Read", (s) => [sed(s, "11,50", bulk("x", 40)), read(s, bulk("y"))], true],
    [
      "by two ranges together",
      (s) => [sed(s, "1,80", bulk("x", 80)), sed(s, "1,40", bulk("y", 40)), sed(s, "41,90", bulk("z", 50))],
      true,
    ],
    ["not by other lines", (s) => [sed(s, "1,80", bulk("x", 80)), sed(s, "40,120", bulk("y", 81))], false],
    ["not by its end", (s) => [read(s, bulk("x")), s.bash(`tail -n 500 ${FILE}`, bulk("y"))], false],
    [
      "not by a shortened result",
      (s) => [
        read(s, bulk("x")),
        s.bash(`cat ${FILE}`, `${bulk("y")}\n…900 tokens truncated…\n${bulk("z")}`),
      ],
      false,
    ],
    [
      "not if it holds something else too",
      (s) => [s.bash(`cat ${FILE}; ./run`, bulk("x")), read(s, bulk("y"))],
      false,
    ],
  ])("%s", async ([, story, expected]) => {
    expect((await cutsOf(story, "safe", 20)).includes("1 superseded-read")).toBe(expected);
  });
});

test("the parts of a file in use stay, until later reads have shown them again", async () => {
  const story: Story = (s) => [
    s.bash("cat /made/up/c.ts", bulk("third file")),
    s.bash("cat /made/up/b.ts", bulk("second file")),
    sed(s, "1,40", bulk("w", 40)),
    sed(s, "100,140", bulk("x", 41)),
    sed(s, "1,60", bulk("y", 60)),
    s.bash("cat /made/up/run.log", bulk("log")),
  ];
  expect(await cutsOf(story, "standard", 6)).toEqual(["1 inspection", "3 superseded-read", "6 inspection"]);
});

test.for([
  ["requirements.txt", true],
  ["dev-requirements.txt", true],
  ["requirements/base.txt", true],
  ["CMakeLists.txt", true],
  ["Makefile", true],
  ["bin/deploy", true],
  [".gitignore", true],
  ["results.txt", false],
  ["results", false],
  ["Build.log", false],
  ["scripts/rows.csv", false],
] as const)("%s, read in the shell, is in use: %s", async ([name, isHeld]) => {
  const story: Story = (s) => [s.bash(`cat /made/up/${name}`, bulk("text"))];
  expect(await cutsOf(story, "standard", 6)).toEqual(isHeld ? [] : ["1 inspection"]);
});

test("context counts a result to the files that it shows, by their lines", async () => {
  const { home, file } = await saved(
    (s) => [
      s.bash("cd /made/up; sed -n 1,90p a.ts; sed -n 1,30p b.ts; git status", bulk("x", 150)),
      s.bash("cat /made/up/gone.ts", "cat: /made/up/gone.ts: No such file or directory"),
    ],
    1,
  );
  const { parts } = await home.json(["context", file]);
  const [bash] = parts.find(({ name }: any) => name === "tool traffic").parts;
  const files = bash.parts.filter(({ isFile }: any) => isFile);
  expect(files.map(({ name }: any) => name)).toEqual([FILE, "/made/up/b.ts"]);
  expect(files[0].tokens / files[1].tokens).toBeCloseTo(3, 1);
  expect(bash.parts.reduce((sum: number, { tokens }: any) => sum + tokens, 0)).toBe(bash.tokens);
});

test("a patch is counted to each of its files", () => {
  const patch = "*** Begin Patch\n*** Update File: a.ts\n+one\n*** Add File: /q/b.ts\n+two\n*** End Patch";
  for (const call of [
    describeCall("", "apply_patch", { input: patch }, "/p"),
    describeCall("", "exec", { input: `await tools.apply_patch(${JSON.stringify(patch)})` }, "/p"),
  ])
    expect(call.changed.map(({ file }) => file)).toEqual(["/p/a.ts", "/q/b.ts"]);
});
