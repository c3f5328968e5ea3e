#!/usr/bin/env node
// The program's entry point. The status line and `--version` skip the parser, to start quickly.

/** Set by the build. */
declare const LAGAN_VERSION: string;

const args = process.argv.slice(2);
if (args.length === 1 && (args[0] === "--version" || args[0] === "-V")) {
  process.stdout.write(`${LAGAN_VERSION}\n`);
} else if (args.length === 1 && args[0] === "statusline") {
  await (await import("./commands/statusline.ts")).statuslineCommand({});
} else {
  const { runCommandLine } = await import("./program.ts");
  await runCommandLine(args, LAGAN_VERSION);
}
