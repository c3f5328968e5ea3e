// What a shell command is for. Every command in a script counts: `cd x && cat f` only looks,
// and `ls && ./deploy` does not.
import { forEachChild, parse, type Command, type SyntaxNode } from "unbash";

export type Purpose = "listing" | "inspection" | "check" | "other";

export interface ShellUse {
  readonly purpose: Purpose;
  /** The program that matters, with its subcommand: `git diff`. */
  readonly head: string;
}

const words = (list: string): ReadonlySet<string> => new Set(list.split(" "));

const NEUTRAL = words("cd pushd popd export set true false : test [ sleep read");
const WRAPPERS = words("time timeout npx bunx uvx xargs command");
const LISTS = words("ls tree find fd du df pwd which type file stat realpath basename dirname wc");
const LOOKS = words(
  "cat head tail grep egrep rg jq awk sed sort uniq cut tr nl column diff echo printf env printenv",
);
const GIT_LOOKS = words(
  "status log diff show blame grep ls-files ls-tree rev-parse rev-list merge-base shortlog",
);
const CHECKERS = words("pytest tsc eslint oxlint jest vitest ruff mypy pyright golangci-lint rspec phpunit");
const RUNNERS = words("npm pnpm yarn bun go cargo make mise just dotnet mvn gradle gradlew deno");
const HAS_SUBCOMMANDS = new Set([...RUNNERS, ...words("git gh docker kubectl uv pip brew")]);
const CHECK_TASK = /^(?:test|build|lint|typecheck|check|vet|clippy)(?:[:-].*)?$/;
/** Arguments that make a program that usually only looks change something. */
const WRITES: ReadonlyMap<string, RegExp> = new Map([
  ["find", /^-(?:delete|exec|execdir|ok|fprint.*)$/],
  ["fd", /^(?:-[xX]|--exec.*)$/],
  ["sed", /^(?:-[a-zA-Z]*i|--in-place)/],
  ["awk", /system\s*\(|^inplace$/],
  ["sort", /^-o/],
  ["env", /./],
]);
/** A longer script is generated content, not a look around. */
const MAX_SCRIPT_CHARS = 8000;

function argumentsOf(command: Command): string[] {
  let argv = [
    command.name?.value ?? "true",
    ...command.args.map((arg) => (arg.type === "Word" ? arg.value : arg.text)),
  ];
  for (;;) {
    const name = argv[0]!.replace(/^.*[/\\]/, "");
    const viaRun = /^(?:uv|poetry)$/.test(name) && argv[1] === "run";
    const viaModule = /^python3?$/.test(name) && argv[1] === "-m";
    const inner = argv.findIndex((arg, i) => i > (viaRun ? 1 : 0) && !/^(?:-|\d)/.test(arg));
    if (inner < 0 || !(WRAPPERS.has(name) || viaRun || viaModule)) return [name, ...argv.slice(1)];
    argv = argv.slice(inner);
  }
}

function subcommandOf(args: readonly string[]): string {
  return (
    args.find((arg, i) => !arg.startsWith("-") && arg !== "run" && !/^-[Cc]$/.test(args[i - 1] ?? "")) ?? ""
  );
}

function purposeOf(name: string, args: readonly string[]): Purpose {
  const writes = WRITES.get(name);
  if (writes && args.some((arg) => writes.test(arg))) return "other";
  if (LISTS.has(name)) return "listing";
  if (LOOKS.has(name)) return "inspection";
  if (CHECKERS.has(name)) return "check";
  const subcommand = subcommandOf(args);
  if (name === "git") {
    const onlyLists =
      /^(?:branch|remote)$/.test(subcommand) &&
      args.slice(1).every((arg) => /^(?:-[arv]+|--(?:list|show-current))$/.test(arg));
    return GIT_LOOKS.has(subcommand) || onlyLists ? "inspection" : "other";
  }
  return RUNNERS.has(name) && CHECK_TASK.test(subcommand) ? "check" : "other";
}

/** A script is as eventful as its most eventful command. */
const RANK: readonly Purpose[] = ["listing", "inspection", "check", "other"];

export function shellUse(script: string): ShellUse {
  let rank = -1;
  let head = "";
  let writesFile = false;
  const visit = (node: SyntaxNode): void => {
    if (node.type === "Redirect") {
      writesFile ||= /^(?:>|>>|>\||&>|&>>)$/.test(node.operator) && node.target?.value !== "/dev/null";
    } else if (node.type === "Command") {
      const [name = "", ...args] = argumentsOf(node);
      // `echo` mostly prints a heading between the commands that matter.
      const own = NEUTRAL.has(name) || name === "echo" ? -1 : RANK.indexOf(purposeOf(name, args));
      // A filter after a listing (`ls | head`) does not rename it.
      if (own > rank && !(rank === 0 && own === 1)) {
        head = HAS_SUBCOMMANDS.has(name) ? `${name} ${subcommandOf(args)}`.trim() : name;
      }
      rank = Math.max(rank, own);
    }
    forEachChild(node, visit);
  };
  let understood = script.length <= MAX_SCRIPT_CHARS;
  try {
    const parsed = parse(script.slice(0, MAX_SCRIPT_CHARS));
    visit(parsed);
    understood &&= !parsed.errors?.length;
  } catch {
    // Nested deeply enough to exhaust the stack.
    understood = false;
  }
  return {
    purpose: understood && !writesFile ? (RANK[rank] ?? "other") : "other",
    head: head || (/\S+/.exec(script)?.[0] ?? ""),
  };
}

const FAILURE =
  /\b(?:FAIL(?:ED|URE)?|ERR(?:OR)?|Traceback|panic(?:ked)?)\b|[Ee]rror(?::|\[| TS)|\b[1-9]\d* (?:fail|error|problem|issue)|^not ok|[✗✘×]/m;

/** A pipe hides a check's exit code (`npm test | tail`), so the output itself must show no failure. */
export function showsFailure(output: string): boolean {
  return FAILURE.test(output);
}
