// The settings that decide where Codex sends its requests, and when it summarises.
import fs from "node:fs";
import path from "node:path";
import { getStaticTOMLValue, ParseError, parseTOML, type AST } from "toml-eslint-parser";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { asObject, asString, valueAt, withValueAt, type JsonObject } from "../../base/json.ts";
import { readWhole } from "../../system/files.ts";
import { findFlags, flagValue } from "../../base/arguments.ts";
import { codexHome } from "./files.ts";

export const OVERRIDE_FLAGS = ["-c", "--config"] as const;

export const userConfigFile = (): string => path.join(codexHome(), "config.toml");

/** The settings that have Codex start an MCP server with this command, as lines of TOML. */
export const serverSettings = ([command, ...args]: readonly string[]): string[] => [
  `command = ${JSON.stringify(command)}`,
  `args = ${JSON.stringify(args)}`,
];

export const readToml = (file: string): JsonObject =>
  fs.existsSync(file) ? parseToml(file, readWhole(file).toString()) : {};

/** Its ranges are offsets into `text`, a byte order mark included. */
export function parseTomlTree(file: string, text: string): AST.TOMLProgram {
  try {
    return parseTOML(text.replace(/^\ufeff/, " "), { tomlVersion: "1.1" });
  } catch (error) {
    // The parser's own message could quote the file.
    if (error instanceof ParseError)
      throw new LaganError(`${file}:${error.lineNumber}: this is not valid TOML.`);
    throw error;
  }
}

export const parseToml = (file: string, text: string): JsonObject =>
  getStaticTOMLValue(parseTomlTree(file, text));

/** `a.b=1` as `{a: {b: 1}}`. Codex takes a value that is not TOML for a string. */
function parseOverride(typed: string): unknown {
  const [, key = "", text = ""] = /^\s*([^=]*?)\s*=\s*(.*?)\s*$/s.exec(typed) ?? [];
  const value = unlessFault(() => parseToml(key, `value = ${text}`).value) ?? text;
  return withValueAt({}, key.split("."), value);
}

/** Looks up a setting by its path of keys. */
export type CodexSettings = (...keys: readonly string[]) => unknown;

function layered(weakestFirst: readonly unknown[]): CodexSettings {
  return (...keys) =>
    weakestFirst.map((layer) => valueAt(layer, keys)).findLast((value) => value !== undefined);
}

/** The settings of a Codex that is started with `args`. Throws if one of its files is not TOML. */
export function readCodexSettings(args: readonly string[]): CodexSettings {
  const system = process.platform === "win32" ? {} : readToml("/etc/codex/config.toml");
  const user = args.includes("--ignore-user-config") ? {} : readToml(userConfigFile());
  const overrides = findFlags(args, ...OVERRIDE_FLAGS).map(({ value }) => parseOverride(value));
  const name = flagValue(args, "-p", "--profile") ?? asString(layered([user, ...overrides])("profile"));
  // Older builds keep a profile in a table, newer ones in a file of its own.
  const profile =
    name === undefined
      ? []
      : [asObject(user.profiles)?.[name], readToml(path.join(codexHome(), `${name}.config.toml`))];
  return layered([system, user, ...profile, ...overrides]);
}
