// The commands that measure whether cutting pays.
import { flag, oneOf, POSITIVE_COUNT, reject, SWITCH, TEXT, TEXTS, withDefault } from "../../core/inputs.ts";
import { optionInputs, POLICY_OPTIONS } from "../../core/options.ts";
import { BENCH_INPUTS, SAVINGS_INPUTS } from "../../reports/inputs.ts";
import { ALL_SESSIONS, SESSION_FLAGS, type CommandGroup } from "./entry.ts";

function readDollars(typed: string): number {
  const value = Number(/^\$? ?(\d*\.?\d+)$/.exec(typed.trim())?.[1]);
  return value > 0 ? value : reject("It must be dollars above zero, such as 5 or 0.50.");
}

const DOLLARS = { read: readDollars };
const yes = flag("-y, --yes", "spend without asking", SWITCH);

export const PROVE = {
  bench: {
    description: "replay past sessions: would cutting beat the client's summary?",
    flags: {
      ...SESSION_FLAGS,
      all: ALL_SESSIONS,
      ...BENCH_INPUTS,
      project: { ...BENCH_INPUTS.project, conflicts: ["session", "latest"] as const },
      details: flag("--details", "also other tools' methods, and what was cut", SWITCH),
      out: flag("--out <file>", "save the figures, with no text or paths", TEXT),
      from: flag("--from <file>", "show saved figures again", TEXT, {
        conflicts: ["session", "latest", "all"],
      }),
      chart: flag("--chart <file>", "draw the charts into this SVG file", TEXT),
      split: flag("--split", "with --chart, one file for each panel", SWITCH, { needs: "chart" }),
      theme: flag("--theme <theme>", "the charts' colours", withDefault(oneOf(["light", "dark"]), "light")),
    },
    examples: { "bench --all --chart bench.svg": "replay every session, and draw it" },
    load: async () => (await import("../commands/bench.ts")).benchCommand,
  },
  savings: {
    description: "show what the cuts have saved, against the client alone",
    flags: SAVINGS_INPUTS,
    ignores: ["unattended"],
    load: async () => (await import("../commands/savings.ts")).savingsCommand,
  },
  probe: {
    description: "measure how your client and account treat the cache; spends money",
    flags: {
      what: flag("<what>", "a switch of effort, cuts, or a refresh", oneOf(["effort", "cut", "refresh"])),
      model: flag("--model <id>", "the model to probe (default: the client's)", TEXT),
      at: flag(
        "--at <step>",
        "for effort, switch only here (default: both)",
        oneOf(["mid-loop", "turn-start"]),
      ),
      maxUsd: flag("--max-usd <dollars>", "stop before spending more", withDefault(DOLLARS, 1)),
      yes,
    },
    ignores: ["dir", "client", "demo"],
    examples: { "probe effort --model sonnet": "does a switch of effort keep the cache?" },
    load: async () => (await import("../commands/probe.ts")).probeCommand,
  },
  compare: {
    description: "run one task trimmed and untrimmed, and compare (spends money)",
    usage: "[options] [snapshot] [-- arguments for Claude Code]",
    flags: {
      snapshot: flag("[snapshot]", "the snapshot that each run starts from", TEXT),
      task: flag("--task <text>", "what the model is to do (repeat it for several prompts)", TEXTS),
      check: flag("--check <command>", "a shell command that exits 0 if the task is done", TEXT),
      runs: flag("--runs <n>", "runs for each arm", withDefault(POSITIVE_COUNT, 5)),
      autopilot: flag("--autopilot", "compare the autopilot on and off, from a fresh session", SWITCH),
      againstSummary: flag("--against-summary", "let the client summarise the uncut arm", SWITCH),
      sample: flag("--sample", "use lagan's own sample project, task and check", SWITCH, {
        conflicts: ["task", "check", "setup", "project"],
      }),
      setup: flag("--setup <command>", "prepare each worktree, such as npm ci", TEXT),
      timeout: flag(
        "--timeout <seconds>",
        "the limit for --check and --setup",
        withDefault(POSITIVE_COUNT, 600),
      ),
      project: flag("--project <folder>", "the checkout (default: the snapshot's project, else here)", TEXT),
      fresh: flag("--fresh", "forget this comparison's earlier runs", SWITCH),
      maxUsd: flag("--max-usd <dollars>", "stop before spending more (default: twice the estimate)", DOLLARS),
      yes,
      ...optionInputs(POLICY_OPTIONS),
    },
    ignores: ["dir", "client", "demo"],
    examples: { "compare --sample -- --permission-mode acceptEdits": "on a sample project" },
    takesClientArgs: true,
    load: async () => (await import("../commands/compare.ts")).compareCommand,
  },
} satisfies CommandGroup;
