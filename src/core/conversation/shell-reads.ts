// What a shell script prints: which lines of which files, and what else.
//
// The script is walked as the shell would run it, keeping its folder and its variables. Each command turns the
// list of what is piped to it into the list of what it prints. What goes to a file or into `$(…)` is dropped.
// A file is named for certain only where the script leaves no doubt of it.
import { resolvePath } from "./paths.ts";
import { ALL_LINES, PRINTERS, type Asked, type LineRange } from "./printers.ts";
import { headOf, MAX_SCRIPT_CHARS, subcommandOf, TOKEN, unwrapped, withoutHeredocs } from "./shell.ts";

/** One stretch of a call's result. */
export interface Printed {
  /** The file whose text it is, or else the program that made it. */
  readonly name: string;
  readonly isFile: boolean;
  /** The lines that were asked for, where their numbers are known. */
  readonly lines?: LineRange | undefined;
  /** At most how many lines it is, where that is known. */
  readonly count?: number | undefined;
  /** Files that it may show, though it is not plainly their text: a pattern, an old revision, a filter's input. */
  readonly mayShow?: readonly string[];
  /** The file names among its program's arguments, which `xargs` may hand to a printer. */
  readonly mayList?: readonly string[];
}

interface Scope {
  folder: string;
  /** A loop's variable has several values. */
  readonly variables: Map<string, readonly string[]>;
}

const SILENT = /^(?:echo|printf|export|set|true|false|:|test|\[\[?|sleep|read|exit|write-(?:host|output))$/;
const SEARCHES = /^(?:[ef]?grep|rg|wc|select-string|measure-object|\w+sum)$/;
const SHELLS = /^(?:(?:ba|z)?sh|pwsh|powershell)(?:\.exe)?$/;
const CLOSERS: ReadonlyMap<string, string> = new Map([
  ["{", "}"],
  ["if", "fi"],
  ["for", "done"],
  ["while", "done"],
  ["until", "done"],
]);
/** In the place of a word's part that only the shell knows. */
const UNKNOWN = "\0";
const MOST_VALUES = 40;
const MOST_DEPTH = 20;
/** Most scripts name a printer only after a pipe, as in `| head`, and need no second pass. */
const MAY_PRINT = new RegExp(
  String.raw`(?:^|[^|\s]\s|[;&("'/\n]|\|\|)\s?(?:${[...PRINTERS.keys(), "Get-Content"].join("|")})\s|\bxargs\b|\bshow\b`,
);

const isFileName = (word: string): boolean => /^[^-].*\.\w+$/.test(word);
const unquoted = (word: string): string => word.replace(/'([^']*)'|"((?:[^"\\]|\\[^])*)"/g, "$1$2");
export const filesIn = (printed: readonly Printed[]): string[] =>
  printed.flatMap(({ name, isFile, mayShow = [] }) => (isFile ? name : mayShow));

/** What a word can stand for. A pattern or an unknown variable leaves UNKNOWN in it. */
function expand(word: string, { variables }: Scope): readonly string[] {
  if (/^[\w./@+:=,-]*$/.test(word)) return [word];
  let values = [""];
  let inQuotes = false;
  for (const [part] of word.matchAll(/\$\{\w+\}|\$\w*|\\[ ()[\]$&'"]|'[^']*'|[^]/g)) {
    let options: readonly string[] = [part];
    if (part === '"') {
      inQuotes = !inQuotes;
      continue;
    }
    if (part.startsWith("$")) options = variables.get(part.replace(/[${}]/g, "")) ?? [UNKNOWN];
    else if (part.length > 1 && part.startsWith("\\")) options = [part.slice(1)];
    else if (part.length > 1 && !inQuotes) options = [part.slice(1, -1)];
    else if (part === "`" || (!inQuotes && /[*?{]/.test(part))) options = [UNKNOWN];
    values = values.flatMap((start) => options.map((option) => start + option)).slice(0, MOST_VALUES);
  }
  return values;
}

function wholeFile(path: string, program: string, { folder }: Scope): Printed {
  const name = resolvePath(folder, path);
  return name === "" || name.includes(UNKNOWN) || path.includes(UNKNOWN) || name.startsWith("/dev/")
    ? { name: program, isFile: false, mayShow: [path.replaceAll(UNKNOWN, "*")] }
    : { name, isFile: true, lines: ALL_LINES };
}

/** The part of `input` that a printer lets through. */
function narrowed(input: readonly Printed[], { lines, count }: Asked, program: string): Printed[] {
  if (lines === "matches") return [{ name: program, isFile: false }];
  if (lines === "derived") return [{ name: program, isFile: false, mayShow: filesIn(input) }];
  if (lines !== "some" && lines[0] === ALL_LINES) return [...input];
  return input.flatMap((each, i): Printed | Printed[] => {
    // Where the second of several begins is not known.
    if (lines === "some" || !each.lines || i > 0) return { ...each, lines: undefined, count };
    const [start, end] = each.lines;
    return lines.flatMap(([from, to]) => {
      const range: LineRange = [start + Math.max(1, from) - 1, Math.min(end, start + to - 1)];
      return range[0] <= range[1] ? { ...each, lines: range, count: range[1] - range[0] + 1 } : [];
    });
  });
}

/** `words` are as the script has them, with their quotes. `piped` is undefined at the start of a pipeline. */
function run(
  words: readonly string[],
  piped: readonly Printed[] | undefined,
  scope: Scope,
  depth: number,
): Printed[] {
  const [spelled, args] = unwrapped(words.map(unquoted));
  const name = spelled.toLowerCase();
  const quotedArgs = words.slice(words.length - args.length);
  const other = (mayShow: readonly string[]): Printed[] => [
    { name: headOf(spelled, args), isFile: false, mayShow, mayList: args.filter(isFileName) },
  ];
  if (name === "true" || name === "export") {
    for (const word of words) {
      const [, variable, value = ""] = /^(\w+)=([^]*)/.exec(word) ?? [];
      if (variable) scope.variables.set(variable, expand(value, scope));
    }
  }
  if (/^(?:cd|pushd|popd|set-location)$/.test(name)) {
    const [folder = UNKNOWN, another] = expand(
      quotedArgs.find((arg) => !arg.startsWith("-")) ?? UNKNOWN,
      scope,
    );
    scope.folder = resolvePath(scope.folder, another === undefined ? folder : UNKNOWN);
    return [];
  }
  if (name === "read") for (const variable of args) scope.variables.delete(variable);
  if (SILENT.test(name)) return [];
  if (SHELLS.test(name) && /^-(?:l?c|Command)$/i.test(args.at(-2) ?? ""))
    return new Script(args.at(-1)!).list({ ...scope }, undefined, depth + 1);
  if (name === "git")
    return other(subcommandOf(args) === "show" ? args.filter((arg) => /:.*\.\w+$/.test(arg)) : []);
  if (name === "find" && PRINTERS.has(args[args.indexOf("-exec") + 1] ?? ""))
    return other(args.filter(isFileName));
  const asked = PRINTERS.get(name)?.(args);
  if (!asked) return other(SEARCHES.test(name) ? [] : filesIn(piped ?? []));
  if (words.includes("xargs")) return other((piped ?? []).flatMap(({ mayList = [] }) => mayList));
  const files = asked.operands
    .flatMap((at) => expand(quotedArgs[at]!, scope))
    .map((path) => wholeFile(path, spelled, scope));
  if (files.length === 0) return piped ? narrowed(piped, asked, spelled) : other([]);
  // sed and awk number their files' lines as one. A loop runs them once for each.
  const areJoined = asked.operands.length > 1 && (name === "sed" || name === "awk");
  return areJoined
    ? narrowed(files, asked, spelled)
    : files.flatMap((file) => narrowed([file], asked, spelled));
}

class Script {
  readonly #text: string;
  /** A here-document whose end was not found takes the rest of the script. */
  readonly #hasOpenHeredoc: boolean;
  #at = 0;

  constructor(whole: string) {
    const bare = whole.includes("<<") ? withoutHeredocs(whole).replace(/<<(\w+) .*? \1/g, "<<$1") : whole;
    // The word at which a long script is cut off must not pass for a whole name.
    this.#text = `${bare.slice(0, MAX_SCRIPT_CHARS)}${bare.length > MAX_SCRIPT_CHARS ? "$cut" : ""}\n`;
    this.#hasOpenHeredoc = bare === whole;
  }

  /** Runs commands up to `closer`, or to the first thing that it cannot follow. */
  list(scope: Scope, closer: string | undefined, depth: number): Printed[] {
    const printed: Printed[] = [];
    let piped: Printed[] | undefined;
    let group: Printed[] | undefined;
    let words: string[] = [];
    let isDiverted = false;
    while (depth < MOST_DEPTH && this.#at < this.#text.length) {
      TOKEN.lastIndex = this.#at;
      const token = TOKEN.exec(this.#text);
      this.#at = token ? TOKEN.lastIndex : Infinity;
      const { 2: redirect, 3: mark, 4: word } = token ?? [];
      const opens = words.length === 0 && CLOSERS.get(word ?? "");
      if (word !== undefined && words.length === 0 && word === closer) break;
      if (opens) {
        group = word === "for" ? this.#loop(scope, depth) : this.list(scope, opens, depth + 1);
      } else if (word !== undefined) {
        if (words.length > 0 || !/^(?:do|then|else|elif)$/.test(word)) words.push(word);
      } else if (redirect !== undefined) {
        isDiverted ||= /^(?:[1&]?>(?!&)|<<)/.test(redirect);
        if (redirect.startsWith("<<") && this.#hasOpenHeredoc) this.#at = Infinity;
        if (/^<[^<&]/.test(redirect) && !group)
          piped = expand(redirect.slice(1).trim(), scope).map((path) => wholeFile(path, "cat", scope));
      } else if (mark === "(" && words.length === 0) {
        group = this.list({ ...scope }, ")", depth + 1);
      } else if (mark !== undefined && mark !== closer && /[(`]$/.test(mark)) {
        const isJoined = !/\s/.test(token![0]) && words.length > 0;
        this.list({ ...scope }, mark === "`" ? mark : ")", depth + 1);
        // The word goes on after the bracket, as in `$(pwd)/a.ts`.
        const rest = /^[^\s;|&()<>`]*/.exec(this.#text.slice(this.#at, this.#at + 300))![0];
        this.#at += rest.length;
        words.push(`${isJoined ? words.pop()! : ""}$?${rest}`);
      } else if (mark !== undefined && (words.length > 0 || group || mark === closer)) {
        const own = group ?? run(words, piped, scope, depth);
        const output = isDiverted ? [{ name: unwrapped(words)[0], isFile: false, count: 0 }] : own;
        piped = mark === "|" && this.#text[this.#at] !== "|" ? output : undefined;
        if (!piped) printed.push(...output);
        words = [];
        group = undefined;
        isDiverted = false;
        if (mark === closer) break;
      }
    }
    return printed;
  }

  /** Follows `for NAME in WORDS`, and runs the body once with all of the values. */
  #loop(scope: Scope, depth: number): Printed[] {
    const header = /^\s+(\w+)\s+in\s([^;\n]*)/.exec(this.#text.slice(this.#at));
    if (header) {
      const values = /[(`]/.test(header[2]!)
        ? [UNKNOWN]
        : (header[2]!.match(/(?:[^\s'"]|'[^']*'|"[^"]*")+/g) ?? []);
      scope.variables.set(
        header[1]!,
        values.flatMap((word) => expand(word, scope)),
      );
      this.#at += header[0].length;
    }
    return this.list(scope, "done", depth + 1);
  }
}

/** Empty for a script that shows no file. `folder` is where it starts, or "" if that is not known. */
export function printedBy(script: string, folder: string): Printed[] {
  if (!MAY_PRINT.test(script)) return [];
  const scope = { folder: folder.includes("$") ? UNKNOWN : folder, variables: new Map([["HOME", ["~"]]]) };
  const printed = new Script(script).list(scope, undefined, 0);
  return filesIn(printed).length > 0 ? printed : [];
}
