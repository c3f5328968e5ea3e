// A throwaway Windows: Wine, with Windows' own Node and the built program installed under paths that have spaces.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { otherAgent } from "../../support/real-client/binary.ts";
import type { Sandbox } from "../../support/real-client/index.ts";
import { entry } from "../../support/lagan.ts";

const windowsNode = otherAgent("windowsNode");
const hasWine = process.arch === "x64" && !spawnSync("wineserver", ["--version"]).error;

/** True whenever it is required, so that its absence fails. */
export const wineAvailable =
  (hasWine && windowsNode.available) || process.env.LAGAN_TEST_REQUIRE_CLIENT === "1";

export const NODE_FOLDER = String.raw`C:\Program Files\nodejs`;
export const HOME = String.raw`C:\users\my hôme`;
export const PROJECT = String.raw`${HOME}\the shop`;
const NODE = String.raw`${NODE_FOLDER}\node.exe`;
const PACKAGE = String.raw`${HOME}\AppData\Roaming\npm\node_modules\lagan-cli`;
const CMD = String.raw`C:\windows\system32\cmd.exe`;

const ENV = {
  USERPROFILE: HOME,
  APPDATA: String.raw`${HOME}\AppData\Roaming`,
  TEMP: String.raw`C:\windows\temp`,
  SystemRoot: String.raw`C:\windows`,
  ComSpec: CMD,
  PATHEXT: ".COM;.EXE;.BAT;.CMD",
  PATH: String.raw`${NODE_FOLDER};C:\tools`,
};

interface Options {
  env?: Record<string, string>;
  input?: string;
  windowsVerbatimArguments?: boolean;
}

/** Disposing of the box ends every process of this Wine, and no other's. */
export async function startWindows(box: Sandbox) {
  const prefix = join(box.home, "wine");
  // Without the overrides, Wine offers to download Mono and Gecko, and adds itself to the desktop's menus.
  const env = {
    ...box.env,
    LANG: "C.UTF-8",
    WINEPREFIX: prefix,
    WINEDEBUG: "-all",
    WINEDLLOVERRIDES: "mscoree,mshtml,winemenubuilder.exe=",
  };
  const server = createServer().listen(0, "127.0.0.1");
  box.onDispose(async () => {
    server.close();
    for (const flag of ["--kill", "--wait"]) spawnSync("wineserver", [flag], { env });
  });
  // Wine's services outlive the command, and would hold its pipes open.
  const [code] = await once(spawn("wine", ["winecfg", "-v", "win10"], { env, stdio: "ignore" }), "exit");
  if (code !== 0) throw new Error(`Wine could not be set up: it ended with ${code}.`);

  /** Where this machine has a path of drive C. */
  const local = (file: string) => join(prefix, "drive_c", ...file.slice(3).split("\\"));
  cpSync(windowsNode.path(), local(NODE));
  cpSync(dirname(entry), join(local(PACKAGE), "dist"), { recursive: true });
  cpSync(join(dirname(entry), "..", "package.json"), join(local(PACKAGE), "package.json"));
  cpSync(fileURLToPath(new URL("runner.cjs", import.meta.url)), local(String.raw`C:\runner.cjs`));
  mkdirSync(local(PROJECT));

  const { port } = server.address() as AddressInfo;
  const runner = spawn("wine", [NODE, String.raw`C:\runner.cjs`, String(port)], { env, stdio: "ignore" });
  const ended = once(runner, "exit").then(([status]) =>
    Promise.reject(new Error(`Node ended with ${status}.`)),
  );
  const [socket] = await Promise.race([once(server, "connection"), ended]);
  // Ending Wine resets the connection.
  socket.on("error", () => socket.destroy());
  const answers = createInterface({ input: socket })[Symbol.asyncIterator]();

  async function run(program: string, args: string[], given: Options = {}) {
    const options = { ...given, cwd: PROJECT, env: { ...ENV, ...given.env } };
    socket.write(`${JSON.stringify({ program, args, options })}\n`);
    return JSON.parse((await answers.next()).value) as {
      code: number | null;
      stdout: string;
      stderr: string;
    };
  }
  return {
    local,
    lagan: (args: string[], options?: Options) =>
      run(NODE, [String.raw`${PACKAGE}\dist\lagan.js`, ...args], options),
    cmd: (line: string, options?: Options) =>
      run(CMD, ["/d", "/s", "/c", `"${line}"`], { ...options, windowsVerbatimArguments: true }),
    write(file: string, content: string) {
      mkdirSync(dirname(local(file)), { recursive: true });
      writeFileSync(local(file), content);
    },
  };
}
