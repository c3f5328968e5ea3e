// What a log tells the model. test/product/conformance checks that it is whole and in order.
import { describe, expect, test } from "vitest";
import { keepSaidLines, readLog, readStoredLog, unsaidLines } from "../../../src/core/cut/log-text.ts";
import { withinTime } from "../../../src/system/time-limit.ts";
import { scratchHome } from "../../support/lagan.ts";
import { Builder, bulk } from "../../support/transcript.ts";
import { addTurn, trim } from "../../support/trimmed.ts";

type Story = (session: Builder) => unknown;

const ERROR = { is_error: true };
const STATE = /^Where the work stood/m;
const edit = (session: Builder, file_path: string, old_string = "a", new_string = "b") =>
  session.tool("Edit", { file_path, old_string, new_string }, "The file has been updated.");

/** The lines that a story gets, and the note on where the work stood. */
async function logOf(story: Story) {
  const { logs } = trim(await scratchHome(), addTurn(new Builder(), story).age(20));
  expect(logs).toHaveLength(1);
  const [lines = "", state = ""] = logs[0]!.split(STATE);
  return { lines: lines.slice(lines.indexOf("\n") + 1).trimEnd(), state };
}

describe("a line", () => {
  test("shows each commit's subject, however its message was given", async () => {
    const { lines } = await logOf((s) => {
      s.bash(
        "git add -A && git commit -q -F - <<'EOF'\nOpen the file once\n\nIt was opened for each row.\nEOF",
        "",
      );
      s.bash(`git commit -q -m "$(cat <<'EOF'\nCache the parser\n\n${bulk("why", 9)}\nEOF\n)"`, "");
      s.bash('git commit -qm "Drop the old flag"', "");
    });
    expect(lines.split("\n")).toEqual(
      ["Open the file once", "Cache the parser", "Drop the old flag"].map((subject) =>
        expect.stringContaining(subject),
      ),
    );
    expect(lines).not.toMatch(/for each row|why line/);
  });

  test("keeps a command's redirections, brackets and quotes", async () => {
    const command = `./run <in.csv 2>&1 | jq '.[0]' >"out file"`;
    expect((await logOf((s) => s.bash(command, "ok"))).lines).toContain(command);
  });

  test("quotes a failure that a pipe hid from the exit code, and a check's last line", async () => {
    const output = `${bulk("early")}\n--- FAIL: TestImport (0.01s)\n${bulk("late")}\nok  example/other 0.2s`;
    const { lines } = await logOf((s) => s.bash("go test ./... 2>&1 | tail -200", output));
    expect(lines).toMatch(/--- FAIL: TestImport[^]*ok +example\/other/);
    expect(lines).not.toMatch(/\bexit\b/);
  });

  test("states the exit code, and does not call the whole command a failure", async () => {
    const output = "Exit code 1\nWrote 12 files.";
    const { lines } = await logOf((s) => s.bash("./generate && grep TODO out.ts", output, ERROR));
    expect(lines).toMatch(/exit 1\b.*Wrote 12 files/);
    expect(lines).not.toMatch(/fail/i);
  });

  test("gives no exit code that the client did not report", async () => {
    const timedOut = await logOf((s) => s.bash("./serve", "Command timed out.", ERROR));
    expect(timedOut.lines).toMatch(/error.*timed out/);
    expect(timedOut.lines).not.toMatch(/exit/);
    const printed = await logOf((s) => s.bash("cat last.log", "Exit code 3\nStopped."));
    expect(printed.lines).toContain("Exit code 3");
    expect(printed.lines).not.toMatch(/exit 3|error/);
  });

  test("gives an edit's file, place and size, without the lines that only find the place", async () => {
    const around = (middle: string) => `function load() {\n${middle}\n}`;
    const { lines } = await logOf((s) => {
      edit(s, "/made/up/import.ts", around("each(open);"), around("openOnce();\nparse();\nclose();"));
      s.tool("Write", { file_path: "/made/up/new.ts", content: bulk("new", 37) }, "Created.");
    });
    expect(lines).toMatch(/import\.ts.*\+3 -1.*openOnce.*\n.*new\.ts.*37 lines/);
    expect(lines).not.toContain("function load");
  });

  test("says that an edit failed", async () => {
    const input = { file_path: "/made/up/a.ts", old_string: "a", new_string: "b" };
    const { lines, state } = await logOf((s) => s.tool("Edit", input, "String not found.", ERROR));
    expect(lines).toMatch(/error.*String not found/);
    expect(state).not.toContain("a.ts");
  });

  test("has a short result whole", async () => {
    const rows = ["port = 5433", "user = import", "pool = 12"];
    const { lines } = await logOf((s) => s.bash("cat db.conf", rows.join("\n")));
    for (const row of rows) expect(lines).toContain(row);
  });

  test("keeps the ending that a pointer quoted, when that round is folded later", async () => {
    const home = await scratchHome();
    const output = `Exit code 2\n${bulk("test")}\nTests  1 failed | 40 passed`;
    const session = addTurn(new Builder(), (s) => [
      s.bash("./a", bulk("a")),
      s.bash("npm test", output, ERROR),
    ]).age(20);
    expect(trim(home, session, { fold: false }).text).toMatch(/^> Tests +1 failed/m);
    // Only this makes it worth a log.
    const { logs } = trim(home, session, { level: "max" });
    expect(logs.join()).toMatch(/npm test.*exit 2\b[^]*Tests +1 failed \| 40 passed/);
  });
});

describe("where the work stood", () => {
  const firstDay: Story = (s) => {
    edit(s, "/made/up/import.ts");
    s.bash("npm test", `Exit code 1\n${bulk("first")}\n1 failed`, ERROR);
    s.bash('git commit -am "Open the file once"', "[main 3f9c2e1] Open the file once\n 1 file changed");
    s.bash('git commit -am "Nothing new"', "Exit code 1\nnothing to commit, working tree clean", ERROR);
  };

  test("ends a cut's last log, and no other", async () => {
    const session = addTurn(addTurn(new Builder(), firstDay), (s) => edit(s, "/made/up/parser.ts"));
    const { logs } = trim(await scratchHome(), session.age(20));
    expect(logs.map((log) => STATE.test(log))).toEqual([false, true]);
    const state = logs[1]!.split(STATE)[1];
    expect(state).toMatch(
      /import\.ts.*parser\.ts[^]*3f9c2e1 Open the file once[^]*npm test.*exit 1.*1 failed/,
    );
    expect(state).not.toContain("Nothing new");
  });

  test("is carried into the next cut, which leaves the earlier log as it was", async () => {
    const home = await scratchHome();
    const session = addTurn(new Builder(), firstDay).age(20);
    const [earlier] = trim(home, session).logs;
    addTurn(session, (s) => {
      edit(s, "/made/up/parser.ts");
      s.bash("npm test", `${bulk("second")}\n41 passed`);
      s.bash("git commit -q -F - <<'EOF'\nCache the parser\n\nWhy.\nEOF", "");
    });
    const { logs } = trim(home, session.age(20));
    expect(logs[0]).toBe(earlier);
    const state = logs[1]!.split(STATE)[1];
    expect(state).toMatch(/import\.ts.*parser\.ts[^]*Open the file once[^]*Cache the parser[^]*41 passed/);
    expect(state).not.toContain("1 failed");
  });

  test("lists the tasks that are still open", async () => {
    const { state } = await logOf((s) => {
      for (const [i, subject] of ["Profile the import", "Write it up"].entries())
        s.tool("TaskCreate", { subject }, `Task #${i + 1} created successfully: ${subject}`);
      s.tool("TaskUpdate", { taskId: "1", status: "completed" }, "Updated task #1 status");
    });
    expect(state).toContain("#2 Write it up");
    expect(state).not.toContain("Profile the import");
  });
});

/** A pattern that starts again at each of these would be quadratic, and run into the time limit below. */
const HOSTILE = [
  "git ",
  "commit ",
  "commit -m '",
  "commit <<A ",
  "<<A ",
  "<<A\nA\n",
  "/a",
  "…/a",
  "<note>",
  "<task-id>a</task-id>",
  "[lagan:0123456789ab log 012345]\n",
  "cat $a.md|",
  "http://a.md ",
  " ",
  "\n",
  "\x1b[",
];

test.for(HOSTILE)("400 kB of %j is read and logged in one pass", async (unit) => {
  const home = await scratchHome();
  const text = `${unit.repeat(400_000 / unit.length)}//`;
  const story: Story = (s) => {
    s.bash(`./a; git commit\n${text}`, `x${text}`);
    s.tool("Agent", { description: text }, `x${text}`);
    s.tool("Grep", { pattern: text, path: text }, "ok");
    edit(s, "/made/up/a.ts", text, `${text}.`);
  };
  const session = addTurn(new Builder(), story, `Follow ${text}`);
  session.user(`<task-notification>${text}</task-notification>`);
  session.age(20);
  // The limit only ends a hang.
  expect(withinTime(20_000, "It hangs.", () => trim(home, session)).logs).toHaveLength(1);
});

test("words that claim to have no lines take one, and the entries after them are read", () => {
  const body = "said (0 lines): first\n5e2a8ebe Read a.ts\nsaid: second";
  const log = `[lagan:5e2a8ebe41c7 log 000000]\n${body}\n[lagan:5e2a8ebe41c7 end]`;
  // The limit only ends a hang.
  withinTime(2000, "It hangs.", () => {
    expect(readLog(log)).toMatchObject({ said: ["first", "second"], calls: 1 });
    expect(readStoredLog(body).map(({ text }) => text)).toEqual(["first", "second"]);
    expect(keepSaidLines(body)).toEqual(["first", "", "second"]);
    expect(unsaidLines(body)).toEqual(["5e2a8ebe Read a.ts"]);
  });
});
