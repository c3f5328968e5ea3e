// A home in which lagan's output is the same on any machine and any day.
import { execFile } from "node:child_process";
import {
  appendFileSync,
  cpSync,
  chmodSync,
  mkdirSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { entry, filesUnder, read, scratchHome } from "../../support/lagan.ts";
import { madeUpSessions, NOW } from "./sessions.ts";

/** The `dist` folder of a release. When it is set, that build runs and the golden files are written. */
export const recordFrom = process.env.LAGAN_TEST_RECORD_FROM;
export const program = recordFrom ? join(recordFrom, "lagan.js") : entry;
export const fixtures = fileURLToPath(new URL("../../fixtures", import.meta.url));
/** The golden files hold POSIX paths, and the stand-in for the client is a shell script. */
export const onWindows = process.platform === "win32";

const clock = fileURLToPath(new URL("clock.cjs", import.meta.url));
/** Text wraps around paths, so every scene's folder has a path of this length. */
const ROOT_CHARS = 90;

/** Stands in for Claude Code: it keeps track of the plugin, and ends at once when it is launched. */
const CLIENT = `#!/bin/sh
case "$*" in
  --version) echo "\${CLIENT_VERSION:-2.1.358} (Claude Code)" ;;
  "plugin marketplace list --json") cat "$HOME/marketplaces" 2>/dev/null || echo "[]" ;;
  "plugin list --json") cat "$HOME/plugins" 2>/dev/null || echo "[]" ;;
  "plugin marketplace add "*) echo "[{\\"name\\":\\"lagan\\",\\"path\\":\\"$4\\"}]" > "$HOME/marketplaces" ;;
  "plugin install lagan@lagan") echo '[{"id":"lagan@lagan","enabled":true}]' > "$HOME/plugins" ;;
  "plugin uninstall lagan@lagan") rm "$HOME/plugins" ;;
  "plugin marketplace remove lagan") rm "$HOME/marketplaces" ;;
esac
`;

export interface Given {
  env?: Record<string, string>;
  stdin?: string;
}

export interface Ended {
  code: number | null;
  stdout: string;
  stderr: string;
  bytes: Buffer;
}

export async function emptyScene() {
  const box = await scratchHome();
  const root = `${dirname(box.home)}/`.padEnd(ROOT_CHARS, "x");
  if (root.length > ROOT_CHARS || root.endsWith("/")) throw new Error("Set TMPDIR to a shorter path.");
  const [home, cwd, bin, temp] = ["home", "project", "bin", "tmp"].map((name) => join(root, name)) as [
    string,
    string,
    string,
    string,
  ];
  for (const folder of [home, cwd, bin, temp]) mkdirSync(folder, { recursive: true });
  writeFileSync(join(bin, "claude"), CLIENT, { mode: 0o755 });
  // With this on the PATH, pointers say `lagan recall`, not where Node and this checkout are.
  symlinkSync(program, join(bin, "lagan"));

  const scene = {
    box,
    root,
    home,
    cwd,
    store: join(home, ".lagan"),
    now: NOW,
    /** What `$name` stands for in a command line. */
    names: { root } as Record<string, string>,
    env: () => ({
      HOME: home,
      TMPDIR: temp,
      TZ: "UTC",
      // The release made only pointers, which is what this asks for.
      LAGAN_FOLD: "0",
      PATH: [bin, "/usr/bin", "/bin"].join(delimiter),
      FIXED_NOW: String(scene.now),
      NODE_OPTIONS: `--require ${JSON.stringify(clock)}`,
    }),
    expand: (text: string) => text.replace(/\$(\w+)/g, (whole, name) => scene.names[name] ?? whole),
    write(relative: string, content: string | Buffer) {
      const file = join(root, relative);
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      writeFileSync(file, content);
      return file;
    },
    /** Copies a fixture's store in as lagan's folder. */
    useStore(name: string) {
      cpSync(join(fixtures, name, "home"), scene.store, { recursive: true });
      chmodSync(scene.store, 0o700);
    },
    /** A snapshot's id is made up afresh in each run. */
    snapshotId: async (name: string): Promise<string> =>
      JSON.parse((await scene.run(`tree ${name} --json`)).stdout).roots[0].id,
    /** Dates every file, for the commands that go by a file's age. */
    dateFiles(at: number) {
      for (const file of filesUnder(home)) utimesSync(file, at / 1000, at / 1000);
    },
    /** `line` is split at spaces, except within double quotes. */
    run(line: string, { env: extra, stdin }: Given = {}): Promise<Ended> {
      const args = (line.match(/"[^"]*"|\S+/g) ?? []).map((word) => scene.expand(word.replaceAll('"', "")));
      const env = { ...scene.env(), ...extra };
      const input = stdin && scene.expand(stdin);
      if (!recordFrom) return box.run(args, { env, cwd, stdin: input, now: scene.now });
      return new Promise((resolve) => {
        const child = execFile(
          process.execPath,
          [program, ...args],
          { env: { ...box.env, ...env }, cwd, encoding: "buffer" },
          (_, bytes, stderr) =>
            resolve({ code: child.exitCode, bytes, stdout: bytes.toString(), stderr: stderr.toString() }),
        );
        child.stdin?.end(input);
      });
    },
  };
  return scene;
}

export type Scene = Awaited<ReturnType<typeof emptyScene>>;

export const folderName = (path: string) => path.replace(/[^a-zA-Z0-9]/g, "-");

/** Every made-up session, as `$rich`, `$richFile` and so on. `$rich` is the current project's. */
export async function fullScene() {
  const scene = await emptyScene();
  const { sessions, subagent, ledger } = madeUpSessions();
  const projects = "home/.claude/projects";
  for (const [name, session] of Object.entries(sessions)) {
    const lines = session.lines();
    if (name === "damaged") lines.splice(4, 0, '{"type":"assistant","message":{"usage":{"input_tok');
    const folder = folderName(name === "rich" ? scene.cwd : String(session.records[0]!.cwd));
    scene.names[name] = session.id;
    scene.names[`${name}File`] = scene.write(
      `${projects}/${folder}/${session.id}.jsonl`,
      `${lines.join("\n")}\n`,
    );
  }
  const agent = `${projects}/${folderName(scene.cwd)}/${sessions.rich.id}/subagents/agent-a1`;
  scene.names.subagentFile = scene.write(`${agent}.jsonl`, subagent.text());
  scene.write(`${agent}.meta.json`, '{"agentType":"Explore"}');

  // Of the fixture, only what the proxy wrote: its recordings, its cuts and their content.
  const from = join(fixtures, "store-1");
  const cuts = read(join(from, "home/ledger.jsonl"))
    .split(/(?<=\n)/)
    .filter((line) => line.includes('"kind":"proxy"'));
  const ledgerFile = scene.write("home/.lagan/ledger.jsonl", cuts.join(""));
  for (const folder of ["recordings", "packs"])
    cpSync(join(from, "home", folder), join(scene.store, folder), { recursive: true });
  scene.names.recorded = JSON.parse(read(join(from, "expected.json"))).proxied;
  for (const cut of ledger)
    appendFileSync(ledgerFile, `${JSON.stringify({ ...cut, transcriptPath: scene.names.pilotedFile })}\n`);
  scene.dateFiles(NOW);
  return scene;
}
