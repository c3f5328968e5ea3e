// Where Claude Code keeps its transcripts.
import os from "node:os";
import path from "node:path";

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

/** The name of the folder in which the client keeps a project's transcripts. */
export function projectFolderName(cwd: string): string {
  const name = cwd.replace(/[^a-zA-Z0-9]/g, "-");
  if (name.length <= MAX_FOLDER_CHARS) return name;
  let hash = 0;
  for (let i = 0; i < cwd.length; i++) hash = (Math.imul(hash, 31) + cwd.charCodeAt(i)) | 0;
  return `${name.slice(0, MAX_FOLDER_CHARS)}-${Math.abs(hash).toString(36)}`;
}
