// The commands that only show something.
import { flag, oneOf, PORT, POSITIVE_COUNT, SWITCH } from "../../core/inputs.ts";
import {
  AUDIT_INPUTS,
  CONTEXT_INPUTS,
  COST_INPUTS,
  SEARCH_INPUTS,
  SESSIONS_INPUTS,
} from "../../reports/inputs.ts";
import { ALL_SESSIONS, OTLP_FLAGS, SESSION_FLAGS, type CommandGroup } from "./entry.ts";

const pick = flag("-i, --pick", "browse them, and resume, trim, snapshot or branch one", SWITCH);

export const SEE = {
  sessions: {
    description: "list sessions, with their size and cache state",
    flags: { pick, ...SESSIONS_INPUTS, all: flag("--all", "show every match", SWITCH) },
    ignores: ["unattended"],
    examples: {
      "sessions --sort size": "the largest first",
      "sessions --warm": "those that are cheap to go on with",
    },
    load: async () => (await import("../commands/sessions.ts")).sessionsCommand,
  },
  context: {
    description: "show what fills a session's window",
    flags: {
      ...SESSION_FLAGS,
      ...CONTEXT_INPUTS,
      raw: flag("--raw", "print that request's bytes", SWITCH, { conflicts: ["json"] }),
      sent: flag("--sent", "as it went upstream, not as the client sent it", SWITCH, { needs: "raw" }),
      prompts: flag("--prompts", "list its prompts, with their numbers, window and cost", SWITCH, {
        conflicts: ["request", "raw"],
      }),
    },
    ignores: ["unattended"],
    examples: { "context --depth 3": "down to files and commands" },
    load: async () => (await import("../commands/context.ts")).contextCommand,
  },
  search: {
    description: "find words in every past session, and go on from there",
    flags: { ...SEARCH_INPUTS, pick },
    ignores: ["unattended"],
    examples: {
      "search GH013 push": "these words, in any order",
      'search "rule violation"': "a phrase",
      "search --file src/auth.ts": "who read or changed it",
    },
    load: async () => (await import("../commands/search.ts")).searchCommand,
  },
  cost: {
    description: "show what was spent, and on what",
    flags: {
      session: { ...SESSION_FLAGS.session, help: "only this session, with its subagents as a tree" },
      latest: { ...SESSION_FLAGS.latest, help: "only the latest session" },
      ...COST_INPUTS,
      depth: flag("--depth <n>", "with --by tool, 2 reaches files and commands (default: 2)", POSITIVE_COUNT),
      csv: flag("--csv", "print the rows as CSV", SWITCH, { conflicts: ["json"] }),
      ...OTLP_FLAGS,
    },
    ignores: ["unattended"],
    examples: {
      "cost --by cause --since 7d": "why the last week cost what it did",
      "cost --by project --csv": "for a spreadsheet",
    },
    load: async () => (await import("../commands/cost.ts")).costCommand,
  },
  limits: {
    description: "show your quota and budget, their pace, and who used them",
    flags: { check: flag("--check", "exit with 3 if a limit or a budget is used up", SWITCH) },
    ignores: ["unattended"],
    examples: { "limits --check": "for cron and CI" },
    load: async () => (await import("../commands/limits.ts")).limitsCommand,
  },
  audit: {
    description: "list cache misses with their causes, and what the client removed",
    flags: {
      ...SESSION_FLAGS,
      all: ALL_SESSIONS,
      ...AUDIT_INPUTS,
      sort: flag("--sort <key>", "the order (default: time)", oneOf(["time", "cost"])),
      requests: flag("--requests", "list the requests that the proxy recorded", SWITCH),
      limit: flag("--limit <n>", "show the last n events (default: 40; all with --json)", POSITIVE_COUNT),
    },
    ignores: ["unattended"],
    examples: { "audit --all --since 7d": "every miss of the last week" },
    load: async () => (await import("../commands/audit.ts")).auditCommand,
  },
  ui: {
    description: "open the dashboard in a browser",
    flags: {
      port: flag("--port <n>", "listen on this port (default: any free one)", PORT),
      open: flag("--no-open", "only print the address", SWITCH),
    },
    examples: { "ui --demo": "look around, on made-up sessions" },
    load: async () => (await import("../commands/ui.ts")).uiCommand,
  },
} satisfies CommandGroup;
