// The variables that Claude Code will run with. Its settings beat the environment.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { stateFile, stateMember } from "./client-state.ts";
import { clientFolders, userSettingsFile } from "./locate.ts";
import { asObject, type JsonObject } from "../../base/json.ts";
import { listFolder, readWhole } from "../../system/files.ts";
import { parseHandEdited } from "../../system/hand-edited.ts";
import { flagValue } from "../../base/arguments.ts";

export interface Variable {
  readonly value: string;
  /** The file that sets it, "--settings" or "the environment". */
  readonly where: string;
  /** Set by the organisation, which nothing overrides. */
  readonly managed: boolean;
}

export interface ClaudeSettings {
  readonly variables: ReadonlyMap<string, Variable>;
  /** The top-level keys of every source, a later one overriding an earlier one. */
  readonly merged: JsonObject;
  /** Each source by itself, in that order. */
  readonly sources: readonly JsonObject[];
  /** The organisation's files, which nothing overrides. */
  readonly managed: readonly JsonObject[];
  /** What the user passed as `--settings`, in a form that means the same in any folder. */
  readonly own: JsonObject | undefined;
}

/** The settings that can also lie in the state file. */
const STATE_KEYS = ["env", "autoCompactEnabled"];

function managedFolder(): string {
  if (process.env.LAGAN_MANAGED_DIR) return process.env.LAGAN_MANAGED_DIR;
  if (process.platform === "darwin") return "/Library/Application Support/ClaudeCode";
  return process.platform === "win32" ? "C:\\Program Files\\ClaudeCode" : "/etc/claude-code";
}

export const hasManagedServers = (): boolean => fs.existsSync(path.join(managedFolder(), "managed-mcp.json"));

function parseSettings(name: string, bytes: Buffer): JsonObject {
  const { value, fail } = parseHandEdited(name, bytes);
  return asObject(value) ?? fail([], "the settings must be an object");
}

function readSettings(file: string): JsonObject {
  return parseSettings(file, readWhole(file));
}

/** A permission such as `Read(/secrets)` starts at the folder of its file, and `Read(//secrets)` at the root. */
function anchorPermissions(settings: JsonObject, folder: string): JsonObject {
  const permissions = asObject(settings.permissions);
  if (!permissions) return settings;
  const root = folder
    .replace(/^([A-Za-z]):/, (_, drive: string) => `/${drive.toLowerCase()}`)
    .replaceAll(path.sep, "/")
    .replace(/\/$/, "");
  const anchor = (rule: unknown): unknown =>
    typeof rule === "string"
      ? rule.replace(
          /^(?:Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep)\((?=\/[^/])/,
          (tool) => `${tool}/${root}`,
        )
      : rule;
  const lists = Object.entries(permissions).map(([name, rules]): [string, unknown] => [
    name,
    Array.isArray(rules) ? rules.map(anchor) : rules,
  ]);
  return { ...settings, permissions: Object.fromEntries(lists) };
}

function ownSettings(typed: string): JsonObject {
  return typed.trimStart().startsWith("{")
    ? parseSettings("--settings", Buffer.from(typed))
    : anchorPermissions(readSettings(typed), path.dirname(path.resolve(typed)));
}

function repositoryOf(folder: string): string | undefined {
  if (folder === os.homedir() || folder === path.dirname(folder)) return undefined;
  return fs.existsSync(path.join(folder, ".git")) ? folder : repositoryOf(path.dirname(folder));
}

/** The user's settings files; a later one overrides an earlier one. */
function userFiles(args: readonly string[]): string[] {
  const cwd = process.cwd();
  const sources = {
    user: [userSettingsFile()],
    project: [path.join(cwd, ".claude", "settings.json")],
    local: [cwd, repositoryOf(cwd) ?? cwd].map((folder) =>
      path.join(folder, ".claude", "settings.local.json"),
    ),
  };
  const chosen = flagValue(args, "--setting-sources")
    ?.split(",")
    .map((name) => name.trim());
  return Object.entries(sources).flatMap(([name, files]) => (!chosen || chosen.includes(name) ? files : []));
}

/** The organisation's settings files, in the same order. */
function managedFiles(folder: string): string[] {
  const parts = path.join(folder, "managed-settings.d");
  const names = listFolder(parts).flatMap(({ name }) => (/^[^.].*\.json$/.test(name) ? name : []));
  return [
    path.join(folder, "managed-settings.json"),
    ...names.toSorted().map((name) => path.join(parts, name)),
    // The client's copy of the settings that the organisation's server delivers.
    path.join(clientFolders()[0]!, "remote-settings.json"),
  ];
}

/** Every settings file that exists and bears on a session in this folder, or at its repository's root. */
export function settingsFiles(): string[] {
  const root = repositoryOf(process.cwd());
  const files = [
    ...clientFolders().map((folder) => path.join(folder, "settings.json")),
    ...(root ? [path.join(root, ".claude", "settings.json")] : []),
    ...userFiles([]),
    ...managedFiles(managedFolder()),
  ];
  return [...new Set(files)].filter(fs.existsSync);
}

/** A file that cannot be read is an error: it may name the gateway that the user's key is for. */
export function readClaudeSettings(args: readonly string[], managedIn = managedFolder()): ClaudeSettings {
  const variables = new Map<string, Variable>();
  const merged: Record<string, unknown> = {};
  const sources: JsonObject[] = [];
  const addVariables = ({ env, ...rest }: JsonObject, where: string, managed = false): void => {
    Object.assign(merged, rest);
    sources.push(rest);
    for (const [name, value] of Object.entries(asObject(env) ?? {})) {
      if (typeof value === "string" || typeof value === "number" || typeof value === "boolean")
        variables.set(name, { value: String(value), where, managed });
    }
  };
  const typed = flagValue(args, "--settings");
  const own = typed === undefined ? undefined : ownSettings(typed);
  const state = stateFile();
  addVariables({ env: process.env }, "the environment");
  if (state) addVariables(Object.fromEntries(STATE_KEYS.map((key) => [key, stateMember(state, key)])), state);
  for (const file of userFiles(args).filter(fs.existsSync)) addVariables(readSettings(file), file);
  addVariables(own ?? {}, "--settings");
  const managed = managedFiles(managedIn)
    .filter(fs.existsSync)
    .map((file) => {
      const settings = readSettings(file);
      addVariables(settings, file, true);
      return settings;
    });
  return { variables, merged, sources, managed, own };
}
