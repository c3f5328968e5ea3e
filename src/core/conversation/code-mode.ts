// In Codex's code mode a call is a JavaScript program that calls the tools. This reads what its text makes plain.
import { asString, parseJson } from "../../base/json.ts";

interface ScriptedCommand {
  readonly cmd: string;
  /** A folder that the program works out is given as a variable, which names no folder for certain. */
  readonly workdir: string | undefined;
}

const STRING = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`";
/** A string, which may be the value of one of the two keys, or a brace. Other strings are matched to be passed over. */
const PART = new RegExp(
  String.raw`["']?\b(cmd|workdir)\b["']?(?: *: *(${STRING}|[\w.]+))?|${STRING}|[{}]`,
  "g",
);

function parseLiteral(literal: string): string {
  if (literal.startsWith('"')) return asString(parseJson(literal)) ?? "?";
  return literal
    .slice(1, -1)
    .replace(/\\([n\\'])/g, (_, escaped: string) => (escaped === "n" ? "\n" : escaped));
}

/** The text of a literal, or of a constant that the program sets to one. */
function resolveString(expression: string, script: string): string | undefined {
  if (/^["'`]/.test(expression)) return parseLiteral(expression);
  const literal = new RegExp(String.raw`\bconst ${expression} *= *(${STRING}) *[;\n]`).exec(script)?.[1];
  return literal === undefined ? undefined : parseLiteral(literal);
}

/** The shell commands that a program spells out: each object in it that has a `cmd`, in order. */
export function findScriptCommands(script: string): ScriptedCommand[] {
  const commands: ScriptedCommand[] = [];
  const objects: { cmd?: string | undefined; workdir?: string }[] = [];
  for (const [part, key, value] of script.matchAll(PART)) {
    const object = objects.at(-1);
    if (part === "{") objects.push({});
    else if (part === "}") {
      objects.pop();
      if (object?.cmd !== undefined) commands.push({ cmd: object.cmd, workdir: object.workdir });
    } else if (object && key === "cmd") object.cmd ??= resolveString(value ?? key, script);
    else if (object && key === "workdir") object.workdir = resolveString(value ?? key, script) ?? "$workdir";
  }
  return commands;
}

/** The names of the tools that a program calls, each once. */
export const findScriptTools = (script: string): string[] => [
  ...new Set(script.match(/(?<=\btools\.)\w+(?=\()/g)),
];

/** Whether the program may show the model less than its commands printed. */
export const trimsOutput = (script: string): boolean => /\.(?:slice|substring|split|match)\(/.test(script);
