// Where pi keeps its settings and sessions.
import os from "node:os";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asString, valueAt } from "../../base/json.ts";
import { absolutePath } from "../../store/home.ts";
import { listFolder } from "../../system/files.ts";
import { readClientSettings } from "../summarising.ts";
import { firstRecord } from "../translated/records.ts";

/** A session's file is named so, and the folder of its subagents the same, less the extension. */
const STEM = String.raw`\d{4}-\d\d-\d\dT[\d-]+Z_([^/\\]+)`;
const SESSION_FILE = new RegExp(String.raw`^${STEM}\.jsonl$`, "i");
/** The pi-subagents extension keeps a child in `STEM/RUN/run-N/session.jsonl`, and its children below that. */
const CHILD_FILE = new RegExp(String.raw`[/\\]${STEM}[/\\](?:.+[/\\])?session\.jsonl$`, "i");

export const piHome = (): string =>
  absolutePath(process.env.PI_CODING_AGENT_DIR || path.join(os.homedir(), ".pi", "agent"));

/** One key's value in each settings.json, strongest first: the project's, then the user's. */
export function readPiSetting(key: string, project: string | undefined): unknown[] {
  const folders = project ? [path.join(project, ".pi"), piHome()] : [piHome()];
  return folders.map((folder) => valueAt(readClientSettings(path.join(folder, "settings.json")), [key]));
}

/** Empty for a file that is not named as pi's are. */
export const idInName = (file: string): string => SESSION_FILE.exec(path.basename(file))?.[1] ?? "";

/** For a subagent's file, the session that it works for. */
export const sessionAbove = (file: string): string | undefined =>
  file.endsWith("session.jsonl") ? CHILD_FILE.exec(file)?.[1] : undefined;

export const piSessionId = (file: string): string =>
  sessionAbove(file) ? (unlessFault(() => asString(firstRecord(file).id)) ?? "") : idInName(file);

/** The file of the subagent that started this one, if one did. */
export function parentAgentFile(file: string): string | undefined {
  const stem = /^(.+[/\\]session)[/\\].+[/\\]session\.jsonl$/.exec(file)?.[1];
  return stem !== undefined && sessionAbove(`${stem}.jsonl`) ? `${stem}.jsonl` : undefined;
}

/** The folders that the variable, the project's settings and the user's choose for `project`. pi takes the first. */
function flatFolders(project: string): string[] {
  const chosen = [
    process.env.PI_CODING_AGENT_SESSION_DIR,
    ...readPiSetting("sessionDir", project).map(asString),
  ];
  return chosen.flatMap((each) => (each ? absolutePath(each, project) : []));
}

export const chooseSessionFolder = (project: string): string =>
  flatFolders(project)[0] ??
  path.join(piHome(), "sessions", `--${project.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`);

/** Wherever pi would keep sessions if it ran here, or in a folder above. */
export function sessionFolders(): string[] {
  const projects = [process.cwd()];
  while (path.dirname(projects.at(-1)!) !== projects.at(-1)) projects.push(path.dirname(projects.at(-1)!));
  const places = [...new Set(projects.flatMap(flatFolders))].flatMap((folder) => {
    if (!projects.includes(folder) && folder !== os.homedir()) return folder;
    // A folder such as "." has much else in it, which is not to be searched.
    const names = (unlessFault(() => listFolder(folder)) ?? []).map(({ name }) => name);
    return names.flatMap((name) => (idInName(`${name}.jsonl`) ? path.join(folder, name) : []));
  });
  return [path.join(piHome(), "sessions"), ...places];
}
