// The programs that print files, and which files and lines their arguments ask for.

/** The first line and the last, from 1. */
export type LineRange = readonly [first: number, last: number];

export interface Asked {
  /** Where its files are among its arguments. With none, it prints what is piped to it. */
  readonly operands: readonly number[];
  /** `some`: lines whose numbers are not known. `derived`: something worked out from them. `matches`: a search. */
  readonly lines: readonly LineRange[] | "some" | "derived" | "matches";
  /** For `some`, at most this many. */
  readonly count?: number;
}

interface Arguments {
  readonly operands: number[];
  readonly options: (readonly [name: string, value: string])[];
}

export const ALL_LINES: LineRange = [1, Infinity];
const WHOLE = [ALL_LINES];
const USUAL_HEAD_LINES = 10;

/** `valued` matches the options that take a value. */
function parse(args: readonly string[], valued: RegExp): Arguments {
  const found: Arguments = { operands: [], options: [] };
  for (let i = 0; i < args.length; i++) {
    const arg = args[i]!;
    const joined = /^(--[\w-]+)=([^]*)|^(-[a-z])([+-]?[\d:].*)/.exec(arg);
    if (!arg.startsWith("-")) found.operands.push(i);
    else if (joined) found.options.push([joined[1] ?? joined[3]!, joined[2] ?? joined[4]!]);
    else found.options.push([arg, valued.test(arg) ? (args[++i] ?? "") : ""]);
  }
  return found;
}

const valueOf = ({ options }: Arguments, name: RegExp): string | undefined =>
  options.findLast(([each]) => name.test(each))?.[1];

const whole =
  (valued = /^$/) =>
  (args: readonly string[]): Asked => ({ operands: parse(args, valued).operands, lines: WHOLE });

function headOrTail(args: readonly string[], isHead: boolean): Asked {
  const given = parse(args, /^-(?:[nc]|-lines|-bytes)$/);
  const { operands, options } = given;
  const bare = options.find(([name]) => /^-\d+$/.test(name))?.[0].slice(1);
  const amount = valueOf(given, /^-(?:n|-lines)$/) ?? bare ?? String(USUAL_HEAD_LINES);
  if (valueOf(given, /^-(?:c|-bytes)$/) !== undefined || !/^\+?\d+$/.test(amount))
    return { operands, lines: "some" };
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

function sed(args: readonly string[]): Asked {
  const script = /^-(?:[nEr]*e|-expression)$/;
  const given = parse(args, /^-(?:[nEr]*[ef]|-expression|-file)$/);
  const { operands, options } = given;
  if (valueOf(given, /^-(?:[a-zA-Z]*i|-in-place)/) !== undefined) return { operands: [], lines: "matches" };
  if (valueOf(given, /^-(?:[nEr]*f|-file)$/) !== undefined) return { operands, lines: "derived" };
  const scripts = options.flatMap(([name, value]) => (script.test(name) ? value : []));
  const text = scripts.length > 0 ? scripts.join(";") : (args[operands.shift() ?? -1] ?? "");
  if (valueOf(given, /^-(?:[a-zA-Z]*n[a-zA-Z]*|-quiet|-silent)$/) === undefined)
    return { operands, lines: /^\d+q$/.test(text) ? [[1, parseInt(text)]] : "some" };
  const commands = text.split(/\s*[;\n]\s*/).filter((command) => !/^(?:\d+q)?$/.test(command));
  const ranges = commands.map(sedRange).filter((range) => range !== undefined);
  if (ranges.length > 0 && ranges.length === commands.length) return { operands, lines: ranges };
  return { operands, lines: /^(?:s\W|\/(?:[^/\\]|\\.)*\/I? *[p=]$)/.test(text) ? "matches" : "some" };
}

function awkLines(program: string): Asked["lines"] {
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

function awk(args: readonly string[]): Asked {
  const given = parse(args, /^-[Fvfi]$/);
  const { operands } = given;
  if (valueOf(given, /^-[fi]$/) !== undefined) return { operands: [], lines: "derived" };
  const lines = awkLines(args[operands.shift() ?? -1] ?? "");
  return { operands: operands.filter((at) => !/^\w+=/.test(args[at]!)), lines };
}

function bat(args: readonly string[]): Asked {
  const { operands, options } = parse(
    args,
    /^-(?:[rlHm]|-(?:line-range|language|style|theme|color|paging|wrap|tabs|decorations|highlight-line|file-name))$/,
  );
  const ranges = options.flatMap(([name, value]) => (/^-(?:r|-line-range)$/.test(name) ? value : []));
  if (ranges.some((range) => !/^\d*:\d*$/.test(range))) return { operands, lines: "some" };
  const lines = ranges.map((range): LineRange => {
    const [first, last] = range.split(":");
    return [Number(first) || 1, Number(last) || Infinity];
  });
  return { operands, lines: lines.length > 0 ? lines : WHOLE };
}

/** PowerShell's `Get-Content` and `Select-Object`. */
function cmdlet(args: readonly string[]): Asked {
  const given = parse(
    args,
    /^-(?:TotalCount|Head|First|Skip|Tail|Last|Encoding|ReadCount|Delimiter|Index|ErrorAction)$/i,
  );
  const { operands } = given;
  const last = valueOf(given, /^-(?:Tail|Last|Index)$/i);
  const skipped = Number(valueOf(given, /^-Skip$/i) ?? 0);
  const count = Number(valueOf(given, /^-(?:TotalCount|Head|First)$/i) ?? Infinity);
  const isKnown = last === undefined && !Number.isNaN(skipped + count);
  return { operands, lines: isKnown ? [[skipped + 1, skipped + count]] : "some" };
}

/** By name, in lower case. */
export const PRINTERS: ReadonlyMap<string, (args: readonly string[]) => Asked> = new Map([
  ["cat", whole(/^-Encoding$/i)],
  ["tac", whole(/^-s$/)],
  ["less", whole()],
  ["more", whole()],
  ["pr", whole(/^-[hlwo]$/)],
  ["nl", whole(/^-[bdfhilnsvw]$/)],
  ["head", (args) => headOrTail(args, true)],
  ["tail", (args) => headOrTail(args, false)],
  ["sed", sed],
  ["awk", awk],
  ["bat", bat],
  ["batcat", bat],
  ["get-content", cmdlet],
  ["gc", cmdlet],
  ["select-object", (args) => ({ ...cmdlet(args), operands: [] })],
  // In cmd and PowerShell it prints a file. Elsewhere it says what a command is.
  ["type", (args) => ({ operands: args.flatMap((arg, at) => (/\.\w+$/.test(arg) ? at : [])), lines: WHOLE })],
]);
