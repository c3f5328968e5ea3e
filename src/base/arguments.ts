// Finds flags among the command-line arguments that lagan passes on to a client.

interface FoundFlag {
  readonly value: string;
  /** The arguments that it takes up, `end` excluded. */
  readonly start: number;
  readonly end: number;
}

/** The arguments that can be flags: those before any `--`. */
export function beforeDoubleDash(args: readonly string[]): readonly string[] {
  return args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
}

/** Each use of a flag that takes a value, as `--name value`, `--name=value` or `-nvalue`. */
export function findFlags(args: readonly string[], ...names: readonly string[]): FoundFlag[] {
  const options = beforeDoubleDash(args);
  return options.flatMap((arg, start) => {
    const next = options[start + 1];
    if (names.includes(arg)) return next === undefined ? [] : { value: next, start, end: start + 2 };
    const name = names.find((known) => arg.startsWith(known.startsWith("--") ? `${known}=` : known));
    if (name === undefined) return [];
    return { value: arg.slice(name.length).replace(/^=/, ""), start, end: start + 1 };
  });
}

/** If the flag is repeated, its last value. */
export function flagValue(args: readonly string[], ...names: readonly string[]): string | undefined {
  return findFlags(args, ...names).at(-1)?.value;
}
