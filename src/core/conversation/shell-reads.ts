// Works out which lines of which files a shell script prints, without running it. A cut needs that to know when a
// later read has superseded a result, and a report needs it to charge a result's tokens to files.
//
//   cd src && cat a.ts | head -20; npm test      prints lines 1 to 20 of src/a.ts, and then the output of `npm test`
//
// The script is walked as the shell would run it, keeping track of its folder and its variables. Output is a list of
// `Printed` parts. Each command turns the list that is piped to it into the list that it prints: `cat` gives whole
// files, `head` narrows their ranges (printers.ts knows those programs), and any other program gives one part that is
// no file. What goes to a file or into `$(…)` is dropped.
//
// A file is named for certain only where the script leaves no doubt of it. A pattern, an unknown variable or a command's
// output puts the character UNKNOWN into a word, and a path with that in it is only one that the result "may show".
// Both branches of an `if` count as run, and the walk stops at anything that it cannot split into words.
import { resolvePath } from "./paths.ts";
import { ALL_LINES, PRINTERS, type PrintRequest, type LineRange } from "./printers.ts";
import {
  nameProgram,
  MAX_SCRIPT_CHARS,
  findSubcommand,
  TOKEN,
  unwrapCommand,
  withoutHeredocs,
} from "./shell.ts";

/** One part of a call's result: some lines of one file, or the output of one program. */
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

interface ShellState {
  folder: string;
  /** A loop's variable has several values. */
  readonly variables: Map<string, readonly string[]>;
}

/** Commands whose output is not worth a part of its own. */
const SILENT = /^(?:echo|printf|export|set|true|false|:|test|\[\[?|sleep|read|exit|write-(?:host|output))$/;
/** Programs that print matches or figures, and so do not pass on the files that are piped to them. */
const SEARCHES = /^(?:[ef]?grep|rg|wc|select-string|measure-object|\w+sum)$/;
const SHELLS = /^(?:(?:ba|z)?sh|pwsh|powershell)(?:\.exe)?$/;
/** The words that open a group of commands, each with the word that closes it. */
const CLOSERS: ReadonlyMap<string, string> = new Map([
  ["{", "}"],
  ["if", "fi"],
  ["for", "done"],
  ["while", "done"],
  ["until", "done"],
]);
/** In the place of a word's part that only the shell knows. */
const UNKNOWN = "\0";
/** Limits on the values of one word and on the nesting of groups, which keep any script quick to read. */
const MOST_VALUES = 40;
const MOST_DEPTH = 20;
/** Most scripts name a printer only after a pipe, as in `| head`, and need no second pass. */
const MAY_PRINT = new RegExp(
  String.raw`(?:^|[^|\s]\s|[;&("'/\n]|\|\|)\s?(?:${[...PRINTERS.keys(), "Get-Content"].join("|")})\s|\bxargs\b|\bshow\b`,
);

const isFileName = (word: string): boolean => /^[^-].*\.\w+$/.test(word);
const unquoted = (word: string): string => word.replace(/'([^']*)'|"((?:[^"\\]|\\[^])*)"/g, "$1$2");

/** The files that these parts show or may show. */
export const listShownFiles = (printed: readonly Printed[]): string[] =>
  printed.flatMap(({ name, isFile, mayShow = [] }) => (isFile ? name : mayShow));

/** One part of a word: a variable, an escaped character, a text in single quotes, or any other one character. */
const WORD_PART = /\$\{\w+\}|\$\w*|\\[ ()[\]$&'"]|'[^']*'|[^]/g;

/** The values that a word can have, without quotes. It has several if it uses a loop's variable. */
function expand(word: string, { variables }: ShellState): readonly string[] {
  if (/^[\w./@+:=,-]*$/.test(word)) return [word];
  let values = [""];
  let inQuotes = false;
  for (const [part] of word.matchAll(WORD_PART)) {
    let options: readonly string[] = [part];
    if (part === '"') {
      inQuotes = !inQuotes;
      options = [""];
    } else if (part.startsWith("$")) options = variables.get(part.replace(/[${}]/g, "")) ?? [UNKNOWN];
    else if (part.length > 1 && part.startsWith("\\")) options = [part.slice(1)];
    else if (part.length > 1 && !inQuotes) options = [part.slice(1, -1)];
    else if (part === "`" || (!inQuotes && /[*?{]/.test(part))) options = [UNKNOWN];
    values = values.flatMap((start) => options.map((option) => start + option)).slice(0, MOST_VALUES);
  }
  return values;
}

/** All of a file as `program` prints it. If the path is not certain, the part goes under the name of the program. */
function wholeFile(path: string, program: string, { folder }: ShellState): Printed {
  const name = resolvePath(folder, path);
  const isKnown = name !== "" && !name.includes(UNKNOWN) && !path.includes(UNKNOWN);
  if (isKnown && !name.startsWith("/dev/")) return { name, isFile: true, lines: ALL_LINES };
  return { name: program, isFile: false, mayShow: [path.replaceAll(UNKNOWN, "*")] };
}

/** The part of `input` that a printer lets through. */
function narrowLines(input: readonly Printed[], { lines, count }: PrintRequest, program: string): Printed[] {
  if (lines === "matches") return [{ name: program, isFile: false }];
  if (lines === "derived") return [{ name: program, isFile: false, mayShow: listShownFiles(input) }];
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

/**
 * What one simple command prints. An assignment or a `cd` changes `scope`. `words` are as the script has them, with
 * their quotes, and `piped` is undefined at the start of a pipeline.
 */
function followCommand(
  words: readonly string[],
  piped: readonly Printed[] | undefined,
  scope: ShellState,
  depth: number,
): Printed[] {
  const [spelled, args] = unwrapCommand(words.map(unquoted));
  const name = spelled.toLowerCase();
  const quotedArgs = words.slice(words.length - args.length);
  // The output of a program that is not plainly a file's text.
  const other = (mayShow: readonly string[]): Printed[] => [
    { name: nameProgram(spelled, args), isFile: false, mayShow, mayList: args.filter(isFileName) },
  ];
  // A command of nothing but assignments is read as `true`.
  if (name === "true" || name === "export") {
    for (const word of words) {
      const [, variable, value = ""] = /^(\w+)=([^]*)/.exec(word) ?? [];
      if (variable) scope.variables.set(variable, expand(value, scope));
    }
  }
  if (/^(?:cd|pushd|popd|set-location)$/.test(name)) {
    const target = quotedArgs.find((arg) => !arg.startsWith("-")) ?? UNKNOWN;
    const [folder = UNKNOWN, another] = expand(target, scope);
    scope.folder = resolvePath(scope.folder, another === undefined ? folder : UNKNOWN);
    return [];
  }
  if (name === "read") for (const variable of args) scope.variables.delete(variable);
  if (SILENT.test(name)) return [];
  if (SHELLS.test(name) && /^-(?:l?c|Command)$/i.test(args.at(-2) ?? ""))
    return new ScriptReader(args.at(-1)!).readCommands({ ...scope }, undefined, depth + 1);
  if (name === "git")
    return other(findSubcommand(args) === "show" ? args.filter((arg) => /:.*\.\w+$/.test(arg)) : []);
  if (name === "find" && PRINTERS.has(args[args.indexOf("-exec") + 1] ?? ""))
    return other(args.filter(isFileName));
  const asked = PRINTERS.get(name)?.(args);
  if (!asked) return other(SEARCHES.test(name) ? [] : listShownFiles(piped ?? []));
  if (words.includes("xargs")) return other((piped ?? []).flatMap(({ mayList = [] }) => mayList));
  const files = asked.operands
    .flatMap((at) => expand(quotedArgs[at]!, scope))
    .map((path) => wholeFile(path, spelled, scope));
  if (files.length === 0) return piped ? narrowLines(piped, asked, spelled) : other([]);
  // sed and awk number the lines of several files as one. Other programs, and any in a loop, take each file alone.
  const areJoined = asked.operands.length > 1 && (name === "sed" || name === "awk");
  if (areJoined) return narrowLines(files, asked, spelled);
  return files.flatMap((file) => narrowLines([file], asked, spelled));
}

/** Reads one script from its start to its end, a token at a time. */
class ScriptReader {
  readonly #text: string;
  /** A here-document whose end was not found takes the rest of the script. */
  readonly #hasOpenHeredoc: boolean;
  #at = 0;

  constructor(whole: string) {
    // A here-document is data, so only its `<<NAME` is kept.
    const bare = whole.includes("<<") ? withoutHeredocs(whole).replace(/<<(\w+) .*? \1/g, "<<$1") : whole;
    // The word at which a long script is cut off must not pass for a whole name.
    this.#text = `${bare.slice(0, MAX_SCRIPT_CHARS)}${bare.length > MAX_SCRIPT_CHARS ? "$cut" : ""}\n`;
    this.#hasOpenHeredoc = bare === whole;
  }

  /** What the commands print from here up to `closer`, such as `fi` or `)`, or else up to the end of the script. */
  readCommands(scope: ShellState, closer: string | undefined, depth: number): Printed[] {
    const printed: Printed[] = [];
    // The command that is being read: its input, and its words or, if it is a group such as a loop, what that printed.
    let piped: Printed[] | undefined;
    let words: string[] = [];
    let group: Printed[] | undefined;
    // Its output goes to a file, or it reads a here-document.
    let isDiverted = false;
    while (depth < MOST_DEPTH && this.#at < this.#text.length) {
      TOKEN.lastIndex = this.#at;
      const token = TOKEN.exec(this.#text);
      this.#at = token ? TOKEN.lastIndex : Infinity;
      const { 2: redirect, 3: separator, 4: word } = token ?? [];
      const opens = words.length === 0 && CLOSERS.get(word ?? "");
      if (word !== undefined && words.length === 0 && word === closer) break;
      if (opens) {
        group = word === "for" ? this.#readLoop(scope, depth) : this.readCommands(scope, opens, depth + 1);
      } else if (word !== undefined) {
        if (words.length > 0 || !/^(?:do|then|else|elif)$/.test(word)) words.push(word);
      } else if (redirect !== undefined) {
        isDiverted ||= /^(?:[1&]?>(?!&)|<<)/.test(redirect);
        if (redirect.startsWith("<<") && this.#hasOpenHeredoc) this.#at = Infinity;
        // `< file` is read as `cat file |`.
        if (/^<[^<&]/.test(redirect) && !group)
          piped = expand(redirect.slice(1).trim(), scope).map((path) => wholeFile(path, "cat", scope));
      } else if (separator === "(" && words.length === 0) {
        // A subshell has a folder of its own.
        group = this.readCommands({ ...scope }, ")", depth + 1);
      } else if (separator !== undefined && separator !== closer && /[(`]$/.test(separator)) {
        // A command within a word, as in `a/$(pwd)/b.ts`. Its output is dropped, and `$?` stands for it as an unknown.
        const before = /\s/.test(token![0]) ? "" : (words.pop() ?? "");
        this.readCommands({ ...scope }, separator === "`" ? separator : ")", depth + 1);
        const after = /^[^\s;|&()<>`]*/.exec(this.#text.slice(this.#at, this.#at + 300))![0];
        this.#at += after.length;
        words.push(`${before}$?${after}`);
      } else if (separator !== undefined && (words.length > 0 || group || separator === closer)) {
        // A separator ends the command. Its output goes down a pipe, or else into the result.
        const own = group ?? followCommand(words, piped, scope, depth);
        const output = isDiverted ? [{ name: unwrapCommand(words)[0], isFile: false, count: 0 }] : own;
        piped = separator === "|" && this.#text[this.#at] !== "|" ? output : undefined;
        if (!piped) printed.push(...output);
        words = [];
        group = undefined;
        isDiverted = false;
        if (separator === closer) break;
      }
    }
    return printed;
  }

  /** Follows `for NAME in WORDS`, and runs the body once with all of the values. */
  #readLoop(scope: ShellState, depth: number): Printed[] {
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
    return this.readCommands(scope, "done", depth + 1);
  }
}

/** The parts that a script prints, in order, or none if it shows no file. It starts in `folder`, which is "" if unknown. */
export function findPrinted(script: string, folder: string): Printed[] {
  if (!MAY_PRINT.test(script)) return [];
  const scope = { folder: folder.includes("$") ? UNKNOWN : folder, variables: new Map([["HOME", ["~"]]]) };
  const printed = new ScriptReader(script).readCommands(scope, undefined, 0);
  return listShownFiles(printed).length > 0 ? printed : [];
}
