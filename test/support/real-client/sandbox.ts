import { mkdir, mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";

export interface Sandbox {
  home: string;
  /** The project folder that the client works in. */
  cwd: string;
  /** Where the client keeps the transcripts of `cwd`. It exists from the start. */
  projectDir: string;
  /** Built from nothing, so that no child can see the developer's keys, settings or transcripts. */
  env: Record<string, string>;
  transcriptPath(sessionId: string): string;
  /** Registers work, such as stopping a process, to finish before the folders are removed. */
  onDispose(cleanUp: () => Promise<unknown>): void;
  dispose(): Promise<void>;
}

// Read once, since a command that runs in this process has a TMPDIR of its own.
const TEMP = tmpdir();

export async function createSandbox(): Promise<Sandbox> {
  // The client names its transcript folder after the real path, and macOS's temp folder is a link.
  const root = await realpath(await mkdtemp(join(TEMP, "lagan-")));
  const home = join(root, "home");
  const cwd = join(root, "project");
  const tempDir = join(root, "tmp");
  const projectDir = join(home, ".claude", "projects", projectFolderName(cwd));
  await Promise.all([projectDir, cwd, tempDir].map((dir) => mkdir(dir, { recursive: true })));

  const cleanUps: (() => Promise<unknown>)[] = [];
  return {
    home,
    cwd,
    projectDir,
    env: {
      ...(process.platform === "win32" ? windowsEnv(home, tempDir) : posixEnv(home, tempDir)),
      LAGAN_MANAGED_DIR: join(home, "managed"),
    },
    transcriptPath: (sessionId) => join(projectDir, `${sessionId}.jsonl`),
    onDispose: (cleanUp) => void cleanUps.push(cleanUp),
    async dispose() {
      await Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp()));
      await rm(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

function projectFolderName(cwd: string): string {
  const name = cwd.replace(/[^a-zA-Z0-9]/g, "-");
  if (name.length <= 200) return name;
  let hash = 0;
  for (let i = 0; i < cwd.length; i++) hash = (Math.imul(hash, 31) + cwd.charCodeAt(i)) | 0;
  return `${name.slice(0, 200)}-${Math.abs(hash).toString(36)}`;
}

function posixEnv(home: string, tempDir: string): Record<string, string> {
  return {
    HOME: home,
    TMPDIR: tempDir,
    PATH: [dirname(process.execPath), "/usr/bin", "/bin", "/usr/sbin", "/sbin"].join(delimiter),
  };
}

function windowsEnv(home: string, tempDir: string): Record<string, string> {
  const systemRoot = process.env.SystemRoot ?? "C:\\Windows";
  const system32 = join(systemRoot, "System32");
  return {
    HOME: home,
    USERPROFILE: home,
    APPDATA: join(home, "AppData", "Roaming"),
    LOCALAPPDATA: join(home, "AppData", "Local"),
    TMPDIR: tempDir,
    TEMP: tempDir,
    TMP: tempDir,
    SystemRoot: systemRoot,
    ComSpec: join(system32, "cmd.exe"),
    PATHEXT: ".COM;.EXE;.BAT;.CMD",
    PATH: [
      dirname(process.execPath),
      system32,
      systemRoot,
      join(system32, "WindowsPowerShell", "v1.0"),
      // The client finds its Bash through Git.
      join(process.env.ProgramFiles ?? "C:\\Program Files", "Git", "cmd"),
    ].join(delimiter),
  };
}
