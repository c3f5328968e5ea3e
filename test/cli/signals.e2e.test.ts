// A program that lagan starts gets each signal once, whether it went to lagan alone or, as Ctrl-C does, to both.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { entry, scratchHome } from "../support/lagan.ts";
import { ordinary } from "../support/transcript.ts";

const CLIENT = `#!${process.execPath}
for (const signal of ["SIGINT", "SIGHUP"]) process.on(signal, () => console.log("got " + signal));
process.on("SIGTERM", () => setTimeout(() => process.exit(7), 200));
setTimeout(() => {}, 200_000);
console.log("ready");
`;

test.runIf(process.platform !== "win32").for([
  ["SIGINT", "group"],
  ["SIGHUP", "group"],
  ["SIGINT", "process"],
])("%s to lagan's %s", async ([signal, target]) => {
  const home = await scratchHome();
  home.save(ordinary());
  const claude = home.write("bin/claude", CLIENT);
  chmodSync(claude, 0o755);
  const env = { ...home.env, PATH: dirname(claude) };
  const lagan = spawn(process.execPath, [entry, "trim", "--resume"], { env, cwd: home.cwd, detached: true });
  const closed = once(lagan, "close");
  home.onDispose(async () => lagan.kill());
  let output = "";
  lagan.stdout.on("data", (chunk) => (output += chunk));
  await expect.poll(() => output).toContain("ready");

  // lagan stands still until the client has had its own copy, since two that arrive together count as one.
  if (target === "group") lagan.kill("SIGSTOP");
  process.kill(target === "group" ? -lagan.pid! : lagan.pid!, signal);
  await expect.poll(() => output).toContain(signal);
  lagan.kill("SIGCONT");
  lagan.kill("SIGTERM");
  expect(await closed).toEqual([7, null]);
  expect(output.match(/SIG\w+/g)).toEqual([signal]);
});
