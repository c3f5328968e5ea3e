// The settings and variables that Claude Code will run with. From the weakest source to the strongest: the environment,
// its state file, the user's, the project's and the local settings, `--settings`, and the organisation's.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { flagValue } from "../../base/arguments.ts";
import { asObject, asString, type JsonObject } from "../../base/json.ts";
import { listFolder, readWhole } from "../../system/files.ts";
import { parseHandEdited } from "../../system/hand-edited.ts";
import { readState, stateFile } from "./client-state.ts";
import { clientFolders, configFile, userSettingsFile } from "./locate.ts";

interface Variable {
  readonly value: string;
  /** The file that sets it, "--settings" or "the environment". */
  readonly where: string;
  /** Set by the organisation, which nothing overrides. */
  readonly managed: boolean;
}

export interface ClaudeSettings {
  readonly variables: ReadonlyMap<string, Variable>;
  /** The value of one of those. */
  readonly variable: (name: string) => string | undefined;
  /** The top-level keys of every source, a later one overriding an earlier one. */
  readonly merged: JsonObject;
  /** Each source by itself, in that order. */
  readonly sources: readonly JsonObject[];
  /** The organisation's files, which nothing overrides. */
  readonly managed: readonly JsonObject[];
  /** What the user passed as `--settings`, in a form that means the same in any folder. */
  readonly own: JsonObject | undefined;
}

function managedFolder(): string {
  if (process.env.LAGAN_MANAGED_DIR) return process.env.LAGAN_MANAGED_DIR;
  if (process.platform === "darwin") return "/Library/Application Support/ClaudeCode";
  return process.platform === "win32" ? "C:\\Program Files\\ClaudeCode" : "/etc/claude-code";
}

export const hasManagedServers = (): boolean => fs.existsSync(path.join(managedFolder(), "managed-mcp.json"));

function readSettings(name: string, bytes = readWhole(name)): JsonObject {
  const { value, fail } = parseHandEdited(name, bytes);
  return asObject(value) ?? fail([], "the settings must be an object");
}

const RELATIVE_RULE = /^(?:Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep)\((?=\/[^/])/;

/** A permission such as `Read(/secrets)` starts at the folder of its file, and `Read(//secrets)` at the root. */
function anchorPermissions(settings: JsonObject, folder: string): JsonObject {
  const permissions = asObject(settings.permissions);
  if (!permissions) return settings;
  const root = folder
    .replace(/^([A-Za-z]):/, (_, drive: string) => `/${drive.toLowerCase()}`)
    .replaceAll(path.sep, "/")
    .replace(/\/$/, "");
  const anchor = (rule: unknown): unknown =>
    asString(rule)?.replace(RELATIVE_RULE, (tool) => `${tool}/${root}`) ?? rule;
  const lists = Object.entries(permissions).map(([name, rules]): [string, unknown] => [
    name,
    Array.isArray(rules) ? rules.map(anchor) : rules,
  ]);
  return { ...settings, permissions: Object.fromEntries(lists) };
}

function ownSettings(typed: string): JsonObject {
  return typed.trimStart().startsWith("{")
    ? readSettings("--settings", Buffer.from(typed))
    : anchorPermissions(readSettings(typed), path.dirname(path.resolve(typed)));
}

function findRepository(folder: string): string | undefined {
  if (folder === os.homedir() || folder === path.dirname(folder)) return undefined;
  return fs.existsSync(path.join(folder, ".git")) ? folder : findRepository(path.dirname(folder));
}

/** The user's settings files; a later one overrides an earlier one. */
function userFiles(args: readonly string[]): string[] {
  const cwd = process.cwd();
  const sources = {
    user: [userSettingsFile()],
    project: [path.join(cwd, ".claude", "settings.json")],
    local: [cwd, findRepository(cwd) ?? cwd].map((folder) =>
      path.join(folder, ".claude", "settings.local.json"),
    ),
  };
  const chosen = flagValue(args, "--setting-sources")
    ?.split(",")
    .map((name) => name.trim());
  return Object.entries(sources).flatMap(([name, files]) => (!chosen || chosen.includes(name) ? files : []));
}

/** The organisation's settings files, in the same order. */
function managedFiles(): string[] {
  const folder = managedFolder();
  const parts = path.join(folder, "managed-settings.d");
  const names = listFolder(parts).flatMap(({ name }) => (/^[^.].*\.json$/.test(name) ? name : []));
  return [
    path.join(folder, "managed-settings.json"),
    ...names.toSorted().map((name) => path.join(parts, name)),
    // The client's copy of the settings that the organisation's server delivers.
    configFile("remote-settings.json"),
  ];
}

/** Every settings file that exists and bears on a session in this folder, or at its repository's root. */
export function settingsFiles(): string[] {
  const root = findRepository(process.cwd());
  const files = [
    ...clientFolders().map((folder) => path.join(folder, "settings.json")),
    ...(root ? [path.join(root, ".claude", "settings.json")] : []),
    ...userFiles([]),
    ...managedFiles(),
  ];
  return [...new Set(files)].filter(fs.existsSync);
}

/** A file that cannot be read is an error: it may name the gateway that the user's key is for. */
export function readClaudeSettings(args: readonly string[] = []): ClaudeSettings {
  const variables = new Map<string, Variable>();
  const merged: Record<string, unknown> = {};
  const sources: JsonObject[] = [];
  function add(settings: JsonObject, where: string, managed = false): JsonObject {
    const { env, ...rest } = settings;
    Object.assign(merged, rest);
    sources.push(rest);
    for (const [name, value] of Object.entries(asObject(env) ?? {}))
      if (typeof value === "string" || typeof value === "number" || typeof value === "boolean")
        variables.set(name, { value: String(value), where, managed });
    return settings;
  }
  const typed = flagValue(args, "--settings");
  const own = typed === undefined ? undefined : ownSettings(typed);
  const state = stateFile();
  add({ env: process.env }, "the environment");
  if (state) add({ env: readState("env"), autoCompactEnabled: readState("autoCompactEnabled") }, state);
  for (const file of userFiles(args).filter(fs.existsSync)) add(readSettings(file), file);
  add(own ?? {}, "--settings");
  const managed = managedFiles()
    .filter(fs.existsSync)
    .map((file) => add(readSettings(file), file, true));
  return { variables, variable: (name) => variables.get(name)?.value, merged, sources, managed, own };
}
