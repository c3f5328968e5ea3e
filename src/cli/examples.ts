// The examples at the end of each command's help.
import type { Command } from "commander";

type Example = readonly [args: string, what: string];

const EXAMPLES: Readonly<Record<string, readonly Example[]>> = {
  lagan: [
    ["", "the last week, and what is worth doing"],
    ["ui --demo", "the dashboard, on made-up sessions"],
    ["trim --resume", "go on in a smaller copy of this session"],
    ["install", "cut automatically, whenever that pays"],
    ["help cost", "one command's options and examples"],
  ],
  sessions: [
    ["sessions --sort size", "the largest first"],
    ["sessions --warm", "those that are cheap to go on with"],
  ],
  context: [["context --depth 3", "down to files and commands"]],
  cost: [
    ["cost --by cause --since 7d", "why the last week cost what it did"],
    ["cost --by project --csv", "for a spreadsheet"],
  ],
  audit: [["audit --all --since 7d", "every miss of the last week"]],
  ui: [["ui --demo", "look around, on made-up sessions"]],
  trim: [
    ["trim --dry-run --explain", "list what would be cut"],
    ["trim --resume", "go on in the smaller copy"],
  ],
  recall: [["recall 9f2c41d07be3 --lines 10-40", "part of what a pointer stands for"]],
  snapshot: [['snapshot study -d "Knows the API"', "keep this session under a name"]],
  branch: [["branch study --name auth --resume", "start a task from a snapshot"]],
  tree: [["tree study", "one snapshot and its branches"]],
  export: [["export study -o study.lagan", "one file, for another machine"]],
  import: [["import study.lagan --name theirs", "under a name of your own"]],
  delete: [["delete study --dry-run", "what deleting a snapshot would do"]],
  gc: [["gc --dry-run", "sizes by kind, and what would go"]],
  run: [
    ["run claude --continue", "with the plugin, for this run only"],
    ["run --proxy codex", "watch another agent's requests"],
  ],
  install: [["install --policy cold", "cut only when the cache has expired"]],
  serve: [["serve --optimize", "cut any agent's requests on their way"]],
  bench: [["bench --all --chart bench.svg", "replay every session, and draw it"]],
  probe: [["probe effort --model sonnet", "does a switch of effort keep the cache?"]],
  compare: [["compare --sample -- --permission-mode acceptEdits", "on a sample project"]],
  completion: [["completion bash", "a script for your shell to source"]],
};

function helpOn(examples: readonly Example[]): string {
  const commands = examples.map(([args]) => `lagan ${args}`);
  const width = Math.max(...commands.map(({ length }) => length));
  return [
    "",
    "Examples:",
    ...examples.map(([, what], i) => `  ${commands[i]!.padEnd(width)}  # ${what}`),
  ].join("\n");
}

export function addExamples(program: Command): void {
  for (const command of [program, ...program.commands]) {
    const examples = EXAMPLES[command.name()];
    if (examples) command.addHelpText("after", () => helpOn(examples));
  }
}
