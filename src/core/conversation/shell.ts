// What a shell command is for. Every command in a script counts: `cd x && cat f` only looks,
// and `ls && ./deploy` does not.

export type Purpose = "listing" | "inspection" | "check" | "other";

interface ShellUse {
  readonly purpose: Purpose;
  /** The program that matters, with its subcommand: `git diff`. */
  readonly head: string;
}

const words = (list: string): ReadonlySet<string> => new Set(list.split(" "));

/** Commands that say nothing of a script's purpose. */
const NEUTRAL = words("cd pushd popd export set true false : test [ sleep read for done fi } echo");
/** Words that come before the program that really runs. Some do so only with a certain first argument. */
const WRAPPERS = words("if then elif else while until do { ! time timeout npx bunx uvx xargs command");
const WRAPPING_ARGUMENTS: ReadonlyMap<string, string> = new Map([
  ["uv", "run"],
  ["poetry", "run"],
  ["python", "-m"],
  ["python3", "-m"],
]);
const LISTS = words("ls tree find fd du df pwd which type file stat realpath basename dirname wc");
const LOOKS = words(
  "cat head tail grep egrep rg jq awk sed sort uniq cut tr nl bat batcat Get-Content column diff echo printf env printenv",
);
const GIT_LOOKS = words(
  "status log diff show blame grep ls-files ls-tree rev-parse rev-list merge-base shortlog",
);
const CHECKERS = words("pytest tsc eslint oxlint jest vitest ruff mypy pyright golangci-lint rspec phpunit");
const RUNNERS = words("npm pnpm yarn bun go cargo make mise just dotnet mvn gradle gradlew deno");
const HAS_SUBCOMMANDS = new Set([...RUNNERS, ...words("git gh docker kubectl uv pip brew")]);
const CHECK_TASKS = words("test build lint typecheck check vet clippy");
/** Arguments that make a program that usually only looks change something. */
const WRITES: ReadonlyMap<string, RegExp> = new Map([
  ["find", /^-(?:delete|exec|execdir|ok|fprint.*)$/],
  ["fd", /^(?:-[xX]|--exec.*)$/],
  ["sed", /^(?:-[a-zA-Z]*i|--in-place)/],
  ["awk", /system\s*\(|^inplace$/],
  ["sort", /^-o/],
  ["env", /./],
]);

/**
 * One token: a comment (group 1), a redirection with its target (2), a separator (3), or a word with its quotes (4).
 * This is no full parser, which cost a fifth of a trim's time: what it cannot follow counts as "other".
 */
export const TOKEN =
  /(?:[ \t\r]|\\\n)*(?:(#[^\n]*)|(\d?(?:<<|&?>>?\|?|<)(?!\()(?:&[\d-]|[ \t]*[^\s;|&()]*))|([;|&\n()`]|[$<>]\()|((?:[^\s;|&()<>`'"\\$]|\$(?!\()|\\[^]|'[^']*'|"(?:[^"\\]|\\[^])*")+))/y;
const HARMLESS_REDIRECT = /^\d?(?:<(?!<)|>&|&?>+\s*\/dev\/null$)/;
/** A longer script is generated content, not a look around. */
export const MAX_SCRIPT_CHARS = 8000;

/** The program that a command runs and its arguments, past assignments, keywords and wrappers. */
export function unwrapCommand(argv: readonly string[]): readonly [name: string, args: readonly string[]] {
  let wrapped = false;
  for (let i = 0; i < argv.length; i++) {
    const word = argv[i]!;
    if (/^\w+=/.test(word) || (wrapped && /^[-\d]/.test(word))) continue;
    const name = word.slice(word.lastIndexOf("/") + 1);
    const twoWords = i + 1 < argv.length && WRAPPING_ARGUMENTS.get(name) === argv[i + 1];
    if (!twoWords && !WRAPPERS.has(name)) return [name, argv.slice(i + 1)];
    wrapped = true;
    if (twoWords) i++;
  }
  return ["true", []];
}

/** The first argument that is no option, such as `diff` in `git -C app diff`. `run` is passed over. */
export function findSubcommand(args: readonly string[]): string {
  const isOptionValue = (at: number): boolean => /^-[Cc]$/.test(args[at - 1] ?? "");
  return args.find((arg, at) => !arg.startsWith("-") && arg !== "run" && !isOptionValue(at)) ?? "";
}

/** A program with its subcommand, if it has them: `git diff`. */
export const nameProgram = (name: string, args: readonly string[]): string =>
  HAS_SUBCOMMANDS.has(name) ? `${name} ${findSubcommand(args)}`.trim() : name;

function classifyCommand(name: string, args: readonly string[]): Purpose {
  const writes = WRITES.get(name);
  if (writes && args.some((arg) => writes.test(arg))) return "other";
  if (LISTS.has(name)) return "listing";
  if (LOOKS.has(name)) return "inspection";
  if (CHECKERS.has(name)) return "check";
  const subcommand = findSubcommand(args);
  if (name === "git") {
    const onlyLists =
      /^(?:branch|remote)$/.test(subcommand) &&
      args.slice(1).every((arg) => /^(?:-[arv]+|--(?:list|show-current))$/.test(arg));
    return GIT_LOOKS.has(subcommand) || onlyLists ? "inspection" : "other";
  }
  return RUNNERS.has(name) && CHECK_TASKS.has(subcommand.split(/[:-]/, 1)[0]!) ? "check" : "other";
}

/** A script is as eventful as its most eventful command. */
const RANK: readonly Purpose[] = ["listing", "inspection", "check", "other"];

interface SimpleCommand {
  readonly name: string;
  readonly args: readonly string[];
  /** The separator before it, such as `|`. */
  readonly before: string | undefined;
  /** False if the script so far writes a file, or has something that this cannot follow. */
  readonly plain: boolean;
}

/** The commands of a script, up to its first here-document. */
function* splitCommands(whole: string): Generator<SimpleCommand> {
  const script = `${whole.slice(0, MAX_SCRIPT_CHARS).trim()}\n`;
  let plain = whole.length <= MAX_SCRIPT_CHARS;
  let heredoc = false;
  let argv: string[] = [];
  let before: string | undefined;
  for (let at = 0; at < script.length;) {
    TOKEN.lastIndex = at;
    const token = TOKEN.exec(script);
    at = TOKEN.lastIndex;
    const { 2: redirect, 3: after, 4: word } = token ?? [];
    plain &&= token !== null;
    if (word !== undefined) {
      if (/"[^]*(?:\$\(|`)/.test(word)) plain = false;
      argv.push(word.replace(/['"]/g, ""));
    } else if (redirect !== undefined) {
      plain &&= HARMLESS_REDIRECT.test(redirect);
      heredoc ||= redirect.includes("<<");
    } else if (argv.length > 0 || !plain) {
      const [name, args] = unwrapCommand(argv);
      yield { name, args, before, plain };
      argv = [];
    }
    before = after ?? before;
    if (!token || (heredoc && after === "\n")) return;
  }
}

/** What a script is for, and the program that makes it so. A script that cannot be followed is `other`. */
export function classifyScript(script: string): ShellUse {
  let rank = -1;
  let head = "";
  let understood = true;
  for (const { name, args, before, plain } of splitCommands(script)) {
    const own = NEUTRAL.has(name) ? -1 : RANK.indexOf(classifyCommand(name, args));
    // A filter after a listing (`ls | head`) does not rename it, nor do the words after a `$(…)`.
    const filtersListing = RANK[rank] === "listing" && RANK[own] === "inspection";
    if (own > rank && !filtersListing && before !== ")") head = nameProgram(name, args);
    rank = Math.max(rank, own);
    understood = plain;
    if (RANK[rank] === "other") break;
  }
  return {
    purpose: understood ? (RANK[rank] ?? "other") : "other",
    head: head || (/\S+/.exec(script.slice(0, MAX_SCRIPT_CHARS))?.[0] ?? ""),
  };
}

/** A script with each here-document shrunk to its first line, which for a commit is the subject. */
export function withoutHeredocs(script: string): string {
  const opening = /(?<!<)<<-?[ \t]*(['"]?)([A-Za-z_]\w{0,60})\1([^\n]{0,500})\n/g;
  let shrunk = "";
  let at = 0;
  for (let found = opening.exec(script); found; found = opening.exec(script)) {
    const [, , name, restOfLine] = found;
    const rest = script.slice(opening.lastIndex);
    const closing = new RegExp(`^\\s?${name}$`, "m").exec(rest);
    if (!closing) break;
    const [first, second] = rest.slice(0, closing.index).trim().split("\n", 2);
    shrunk += `${script.slice(at, found.index)}<<${name} ${first}${second === undefined ? "" : " …"} ${name}${restOfLine}`;
    at = opening.lastIndex += closing.index + closing[0].length;
  }
  return shrunk + script.slice(at);
}

/** Most scripts name no such program or task, and need no parsing. */
const MAY_CHECK = new RegExp([...CHECKERS, ...CHECK_TASKS].join("|"));

/** Whether any command of a script is a test, build or lint run, whatever else the script does. */
export function runsCheck(script: string): boolean {
  if (!MAY_CHECK.test(script)) return false;
  const lines = withoutHeredocs(script)
    .slice(0, MAX_SCRIPT_CHARS)
    .replace(/<<(\w+) .*? \1/g, "");
  return Array.from(splitCommands(lines)).some(({ name, args }) => classifyCommand(name, args) === "check");
}

const FAILURE =
  /\b(?:FAIL(?:ED|URE)?|ERR(?:OR)?|Traceback|panic(?:ked)?)\b|[Ee]rror(?::|\[| TS)|\b[1-9]\d* (?:fail|error|problem|issue)|^not ok|[✗✘×]/m;

/** Whether an output has any of the words or signs with which tools report a failure. */
export const showsFailure = (output: string): boolean => FAILURE.test(output);

/** How a run that went wrong can end without any of the words above. */
const BAD_ENDING =
  /(?<!\b0 |\bno )\b(?:fail(?:ed|ures?|ing)|fatal|segmentation fault|core dumped|killed|aborted|terminated|timed out|out of memory|not found|permission denied|exception)\b(?![:=]? ?0\b)|\bexit(?:ed with)? (?:code|status):? [1-9]/i;
const GOOD_ENDING =
  /\b(?:pass(?:ed|ing)?|ok|succe(?:ss|eded|ssful(?:ly)?)|(?:done|built|compiled|finished|completed?) in|(?:no|0) (?:errors|failures|failed|issues|problems))\b|^\s*Finished |[✓✔]/im;
const ENDING_LINES = 6;

/** Whether a script ends with the exit code of its check. After `npm test | tail` it has that of `tail`. */
export const keepsExitCode = (script: string): boolean => !/[|;\n]|(?<![&>])&(?![&>])/.test(script.trim());

/** A check has passed if its output shows no failure, and its exit code or its last lines show success. */
export function showsSuccess(output: string, exitedWell: boolean): boolean {
  const ending = output.slice(-2000).trimEnd().split(/\n+/).slice(-ENDING_LINES).join("\n");
  return !showsFailure(output) && !BAD_ENDING.test(ending) && (exitedWell || GOOD_ENDING.test(ending));
}
