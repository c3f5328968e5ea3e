// Where Claude Code keeps its files. Under its configuration folder:
//
//   projects/PROJECT/ID.jsonl                                       a session's transcript
//   projects/PROJECT/ID/subagents/agent-NAME.jsonl, .meta.json      a subagent's, and its type and task
//   projects/PROJECT/ID/subagents/model-calls/calls.jsonl.record    model calls outside the conversation
//   projects/PROJECT/ID/tool-results/                               results that were too large for the window
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { listFolder } from "../../system/files.ts";

const MAX_FOLDER_CHARS = 200;
const MAX_COWORK_DEPTH = 5;

export const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** The folder beside a transcript that holds its session's other files. It need not exist. */
export const sideFolder = (file: string): string => file.replace(/\.jsonl$/i, "");

export const sessionId = (file: string): string => sideFolder(path.basename(file));

export const isAgentFile = (file: string): boolean => path.basename(file).startsWith("agent-");

/** The session's side folder, for a subagent's transcript or a log of model calls that lies in one. */
export const findOwnerFolder = (file: string): string | undefined =>
  /^(.*)[/\\]subagents[/\\](?:.*[/\\])?(?:agent-[^/\\]*|[^/\\]*\.record)$/.exec(file)?.[1];

/** The files of a folder whose names match, and no links. Throws if the folder is there but cannot be listed. */
export function listMatchingFiles(folder: string, pattern: RegExp): string[] {
  return listFolder(folder).flatMap((entry) =>
    entry.isFile() && pattern.test(entry.name) ? path.join(folder, entry.name) : [],
  );
}

/** The client's configuration folders. */
export function clientFolders(): string[] {
  const configured = process.env.CLAUDE_CONFIG_DIR;
  return configured
    ? [path.resolve(configured)]
    : [path.join(os.homedir(), ".claude"), path.join(os.homedir(), ".config", "claude")];
}

/** A file in the one configuration folder that the client writes to. */
export const configFile = (name: string): string => path.join(clientFolders()[0]!, name);

export const userSettingsFile = (): string => configFile("settings.json");

export const defaultRoots = (): string[] => clientFolders().map((folder) => path.join(folder, "projects"));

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

/** The folder in which a new session of this project would go. The client heeds a chosen name only with CLAUDE_CONFIG_DIR. */
export function newSessionFolderName(cwd: string): string {
  const chosen = process.env.CLAUDE_CONFIG_DIR && process.env.CLAUDE_CODE_PROJECT_DIR_NAME;
  return chosen && /^[\w-]+$/.test(chosen)
    ? chosen
    : projectFolderName(process.platform === "darwin" ? cwd.normalize("NFC") : cwd);
}

/** The name of the folder in which the client keeps a project's transcripts. A long one ends in the client's hash. */
export function projectFolderName(cwd: string): string {
  const name = cwd.replace(/[^a-zA-Z0-9]/g, "-");
  if (name.length <= MAX_FOLDER_CHARS) return name;
  let hash = 0;
  for (let i = 0; i < cwd.length; i++) hash = (Math.imul(hash, 31) + cwd.charCodeAt(i)) | 0;
  return `${name.slice(0, MAX_FOLDER_CHARS)}-${Math.abs(hash).toString(36)}`;
}
