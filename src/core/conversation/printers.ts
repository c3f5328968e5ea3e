// The programs that print files, and which files and lines their arguments ask for.

/** The first line and the last, from 1. */
export type LineRange = readonly [first: number, last: number];

/** What one command of such a program is asked to print. */
export interface PrintRequest {
  /** Where its files are among its arguments. With none, it prints what is piped to it. */
  readonly operands: readonly number[];
  /** `some`: lines whose numbers are not known. `derived`: something worked out from them. `matches`: a search. */
  readonly lines: readonly LineRange[] | "some" | "derived" | "matches";
  /** For `some`, at most this many. */
  readonly count?: number;
}

interface ParsedArguments {
  readonly operands: number[];
  readonly options: (readonly [name: string, value: string])[];
}

export const ALL_LINES: LineRange = [1, Infinity];
const WHOLE = [ALL_LINES];
const USUAL_HEAD_LINES = 10;

/** `valued` matches the options that take a value. */
function parseArguments(args: readonly string[], valued: RegExp): ParsedArguments {
  const found: ParsedArguments = { operands: [], options: [] };
  for (let i = 0; i < args.length; i++) {
    const arg = args[i]!;
    const joined = /^(--[\w-]+)=([^]*)|^(-[a-z])([+-]?[\d:].*)/.exec(arg);
    if (!arg.startsWith("-")) found.operands.push(i);
    else if (joined) found.options.push([joined[1] ?? joined[3]!, joined[2] ?? joined[4]!]);
    else found.options.push([arg, valued.test(arg) ? (args[++i] ?? "") : ""]);
  }
  return found;
}

const listValues = ({ options }: ParsedArguments, name: RegExp): string[] =>
  options.filter(([each]) => name.test(each)).map(([, value]) => value);
const lastValue = (given: ParsedArguments, name: RegExp): string | undefined =>
  listValues(given, name).at(-1);
const hasOption = (given: ParsedArguments, name: RegExp): boolean => listValues(given, name).length > 0;

/** The reader for a program that prints its files whole. */
const printsWhole =
  (valued = /^$/) =>
  (args: readonly string[]): PrintRequest => ({
    operands: parseArguments(args, valued).operands,
    lines: WHOLE,
  });

function parseHeadOrTail(args: readonly string[], isHead: boolean): PrintRequest {
  const given = parseArguments(args, /^-(?:[nc]|-lines|-bytes)$/);
  const { operands, options } = given;
  const bare = options.find(([name]) => /^-\d+$/.test(name))?.[0].slice(1);
  const amount = lastValue(given, /^-(?:n|-lines)$/) ?? bare ?? String(USUAL_HEAD_LINES);
  if (hasOption(given, /^-(?:c|-bytes)$/) || !/^\+?\d+$/.test(amount)) return { operands, lines: "some" };
  if (isHead) return { operands, lines: [[1, Number(amount)]] };
  return amount.startsWith("+")
    ? { operands, lines: [[Number(amount), Infinity]] }
    : { operands, lines: "some", count: Number(amount) };
}

function sedRange(command: string): LineRange | undefined {
  const [, first, plus, last = first] = /^(\d+)(?: *, *(\+?)(\d+|\$))? *p$/.exec(command) ?? [];
  if (first === undefined) return undefined;
  const end = last === "$" ? Infinity : Number(last) + (plus ? Number(first) : 0);
  return [Number(first), Math.max(Number(first), end)];
}

function parseSed(args: readonly string[]): PrintRequest {
  const given = parseArguments(args, /^-(?:[nEr]*[ef]|-expression|-file)$/);
  const { operands } = given;
  if (hasOption(given, /^-(?:[a-zA-Z]*i|-in-place)/)) return { operands: [], lines: "matches" };
  if (hasOption(given, /^-(?:[nEr]*f|-file)$/)) return { operands, lines: "derived" };
  const scripts = listValues(given, /^-(?:[nEr]*e|-expression)$/);
  const text = scripts.length > 0 ? scripts.join(";") : (args[operands.shift() ?? -1] ?? "");
  if (!hasOption(given, /^-(?:[a-zA-Z]*n[a-zA-Z]*|-quiet|-silent)$/))
    return { operands, lines: /^\d+q$/.test(text) ? [[1, parseInt(text)]] : "some" };
  const commands = text.split(/\s*[;\n]\s*/).filter((command) => !/^(?:\d+q)?$/.test(command));
  const ranges = commands.map(sedRange).filter((range) => range !== undefined);
  if (ranges.length > 0 && ranges.length === commands.length) return { operands, lines: ranges };
  return { operands, lines: /^(?:s\W|\/(?:[^/\\]|\\.)*\/I? *[p=]$)/.test(text) ? "matches" : "some" };
}

function awkLines(program: string): PrintRequest["lines"] {
  const [, condition = "", action] = /^([^{]*)(\{[^]*)?$/.exec(program.replace(/\s+/g, "")) ?? [];
  if (action !== undefined && !/^\{print(?:;?\}|[^{}]*\$0[^{}]*\})$/.test(action)) return "derived";
  if (/^1?$/.test(condition)) return WHOLE;
  const between = /^F?NR==(\d+)(?:,F?NR==(\d+))?$/.exec(condition);
  if (between) return [[Number(between[1]), Number(between[2] ?? between[1])]];
  const bounds = /^(?:F?NR>(=?)(\d+))?(?:&&)?(?:F?NR<(=?)(\d+))?$/.exec(condition);
  if (!bounds) return /^\/.*\/,/.test(condition) || /^[F(]*NR[<>=]/.test(condition) ? "some" : "matches";
  const [, fromIncluded, from = 0, toIncluded, to = Infinity] = bounds;
  return [[Number(from) + (fromIncluded ? 0 : 1), Number(to) - (toIncluded ? 0 : 1)]];
}

function parseAwk(args: readonly string[]): PrintRequest {
  const given = parseArguments(args, /^-[Fvfi]$/);
  const { operands } = given;
  if (hasOption(given, /^-[fi]$/)) return { operands: [], lines: "derived" };
  const lines = awkLines(args[operands.shift() ?? -1] ?? "");
  return { operands: operands.filter((at) => !/^\w+=/.test(args[at]!)), lines };
}

function parseBat(args: readonly string[]): PrintRequest {
  const given = parseArguments(
    args,
    /^-(?:[rlHm]|-(?:line-range|language|style|theme|color|paging|wrap|tabs|decorations|highlight-line|file-name))$/,
  );
  const { operands } = given;
  const ranges = listValues(given, /^-(?:r|-line-range)$/);
  if (ranges.some((range) => !/^\d*:\d*$/.test(range))) return { operands, lines: "some" };
  const lines = ranges.map((range): LineRange => {
    const [first, last] = range.split(":");
    return [Number(first) || 1, Number(last) || Infinity];
  });
  return { operands, lines: lines.length > 0 ? lines : WHOLE };
}

/** PowerShell's `Get-Content` and `Select-Object`. */
function parseCmdlet(args: readonly string[]): PrintRequest {
  const given = parseArguments(
    args,
    /^-(?:TotalCount|Head|First|Skip|Tail|Last|Encoding|ReadCount|Delimiter|Index|ErrorAction)$/i,
  );
  const { operands } = given;
  const skipped = Number(lastValue(given, /^-Skip$/i) ?? 0);
  const count = Number(lastValue(given, /^-(?:TotalCount|Head|First)$/i) ?? Infinity);
  const isKnown = !hasOption(given, /^-(?:Tail|Last|Index)$/i) && !Number.isNaN(skipped + count);
  return { operands, lines: isKnown ? [[skipped + 1, skipped + count]] : "some" };
}

/** For each program, by its name in lower case, the function that reads its arguments. */
export const PRINTERS: ReadonlyMap<string, (args: readonly string[]) => PrintRequest> = new Map([
  ["cat", printsWhole(/^-Encoding$/i)],
  ["tac", printsWhole(/^-s$/)],
  ["less", printsWhole()],
  ["more", printsWhole()],
  ["pr", printsWhole(/^-[hlwo]$/)],
  ["nl", printsWhole(/^-[bdfhilnsvw]$/)],
  ["head", (args) => parseHeadOrTail(args, true)],
  ["tail", (args) => parseHeadOrTail(args, false)],
  ["sed", parseSed],
  ["awk", parseAwk],
  ["bat", parseBat],
  ["batcat", parseBat],
  ["get-content", parseCmdlet],
  ["gc", parseCmdlet],
  ["select-object", (args) => ({ ...parseCmdlet(args), operands: [] })],
  // In cmd and PowerShell it prints a file. Elsewhere it says what a command is.
  ["type", (args) => ({ operands: args.flatMap((arg, at) => (/\.\w+$/.test(arg) ? at : [])), lines: WHOLE })],
]);
