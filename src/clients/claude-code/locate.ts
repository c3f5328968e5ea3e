// Where Claude Code keeps its transcripts.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { listFolder } from "../../system/files.ts";

const MAX_FOLDER_CHARS = 200;

/** The client's configuration folders. */
export function clientFolders(): string[] {
  const configured = process.env.CLAUDE_CONFIG_DIR;
  return configured
    ? [path.resolve(configured)]
    : [path.join(os.homedir(), ".claude"), path.join(os.homedir(), ".config", "claude")];
}

export function defaultRoots(): string[] {
  return clientFolders().map((folder) => path.join(folder, "projects"));
}

const MAX_COWORK_DEPTH = 5;

/** Cowork gives each task a folder `local_*`, which holds its outputs too and is therefore not searched. */
function coworkFolders(folder: string, depth = 0): string[] {
  return (unlessFault(() => listFolder(folder)) ?? []).flatMap((entry) => {
    const child = path.join(folder, entry.name);
    if (!entry.isDirectory()) return [];
    if (entry.name.startsWith("local_")) return path.join(child, ".claude");
    return depth < MAX_COWORK_DEPTH ? coworkFolders(child, depth + 1) : [];
  });
}

/** The `projects` folders of the apps that run the client with a configuration of their own. */
export function appRoots(): string[] {
  const library = path.join(os.homedir(), "Library");
  const appData = [
    path.join(library, "Application Support"),
    process.env.APPDATA || path.join(os.homedir(), ".config"),
  ];
  return [
    path.join(library, "Developer", "Xcode", "CodingAssistant", "ClaudeAgentConfig"),
    ...appData.flatMap((folder) => coworkFolders(path.join(folder, "Claude", "local-agent-mode-sessions"))),
  ]
    .map((folder) => path.join(folder, "projects"))
    .filter((folder) => fs.existsSync(folder));
}

/** The folder in which a new session of this project would go. The variable counts only beside CLAUDE_CONFIG_DIR. */
export function newSessionFolderName(cwd: string): string {
  const chosen = process.env.CLAUDE_CONFIG_DIR && process.env.CLAUDE_CODE_PROJECT_DIR_NAME;
  return chosen && /^[\w-]+$/.test(chosen)
    ? chosen
    : projectFolderName(process.platform === "darwin" ? cwd.normalize("NFC") : cwd);
}

/** The name of the folder in which the client keeps a project's transcripts. */
export function projectFolderName(cwd: string): string {
  const name = cwd.replace(/[^a-zA-Z0-9]/g, "-");
  if (name.length <= MAX_FOLDER_CHARS) return name;
  let hash = 0;
  for (let i = 0; i < cwd.length; i++) hash = (Math.imul(hash, 31) + cwd.charCodeAt(i)) | 0;
  return `${name.slice(0, MAX_FOLDER_CHARS)}-${Math.abs(hash).toString(36)}`;
}

export const userSettingsFile = (): string => path.join(clientFolders()[0]!, "settings.json");
