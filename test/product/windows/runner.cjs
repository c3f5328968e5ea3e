// Runs inside Wine, and starts the programs that the test asks for over loopback, one JSON line for each.
// Windows' Node cannot use the Unix handles that it inherits, so a program's pipes have to be made in here.
const { spawnSync } = require("node:child_process");
const { connect } = require("node:net");
const { createInterface } = require("node:readline");

const test = connect(Number(process.argv[2]), "127.0.0.1");
createInterface({ input: test }).on("line", (line) => {
  const { program, args, options } = JSON.parse(line);
  const { status, stdout, stderr, error } = spawnSync(program, args, {
    ...options,
    encoding: "utf8",
    timeout: 120_000,
  });
  test.write(`${JSON.stringify({ code: status, stdout, stderr: error?.message ?? stderr })}\n`);
});
