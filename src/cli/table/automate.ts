// The commands that join lagan to a client or a shell.
import type { Client } from "../../clients/client.ts";
import { commaList, flag, oneOf, reject, SWITCH, TEXT } from "../../core/inputs.ts";
import {
  optionInputs,
  OPTIONS,
  PLUGIN_OPTIONS,
  POLICY_OPTIONS,
  type OptionName,
} from "../../core/options.ts";
import { UNUSED_TOOLS } from "../../proxy/settings.ts";
import { clientCommands, OTLP_FLAGS, type CommandGroup } from "./entry.ts";

function readToolName(typed: string): string {
  if (/^[\w.:-]+$/.test(typed)) return typed;
  return reject(`It must be tool names or "${UNUSED_TOOLS}", with commas between them.`);
}

/** Reads the name of one of the autopilot's options, spelled as its flag or as its key in config.json. */
function readOptionName(typed: string): OptionName {
  const flagName = (name: (typeof PLUGIN_OPTIONS)[number]): string =>
    OPTIONS[name].flag.replace(/^--| .*/g, "");
  const wanted = typed.replace(/^--/, "").toLowerCase();
  const name = PLUGIN_OPTIONS.find((known) => [known.toLowerCase(), flagName(known)].includes(wanted));
  return name ?? reject(`The options are ${PLUGIN_OPTIONS.map(flagName).join(", ")}.`);
}

const PROXY_FLAGS = {
  bodies: flag("--no-bodies", "record only figures, not what requests say", SWITCH),
  optimize: flag("--optimize", "cut requests on their way, by the policy", SWITCH),
  filter: flag("--filter", "send listings and passing checks once, then as pointers", SWITCH),
  dropTools: flag(
    "--drop-tools [names]",
    "leave out these tools (default: those you never use)",
    commaList({ read: readToolName }),
    { bare: [UNUSED_TOOLS] },
  ),
};

export const AUTOMATE = {
  run: {
    description: "run a client with the autopilot, changing no settings",
    usage: "[options] <client> [its arguments]",
    flags: {
      command: {
        ...flag("<client>", "all that follows goes to it", TEXT),
        withClients: (clients: readonly Client[]) => ({
          help: `${clientCommands(clients).join(", ")}; all that follows goes to it`,
        }),
      },
      proxy: flag("--proxy", "through a proxy of its own; implied by the flags that edit", SWITCH),
      // This is not the option `upstream`, whose variable and setting are for `serve` alone.
      upstream: flag(
        "--upstream <url>",
        "where requests go (default: where the client would send them)",
        TEXT,
      ),
      ...PROXY_FLAGS,
      ...optionInputs(PLUGIN_OPTIONS),
      print: flag("--print", "print the command instead of running it", SWITCH),
    },
    ignores: ["dir", "client", "demo"],
    examples: {
      "run claude --continue": "with the autopilot, for this run only",
      "run --proxy codex": "only record its requests",
    },
    load: async () => (await import("../commands/run.ts")).runCommand,
  },
  serve: {
    description: "run the proxy, to record any client's requests or cut them",
    flags: {
      ...optionInputs(["port", "upstream"]),
      ...PROXY_FLAGS,
      ...optionInputs(POLICY_OPTIONS),
      ...OTLP_FLAGS,
    },
    ignores: ["client", "demo"],
    examples: { "serve --optimize": "cut any client's requests on their way" },
    load: async () => (await import("../commands/serve.ts")).serveCommand,
  },
  install: {
    description: "set up the autopilot, which cuts whenever that pays",
    flags: {
      ...optionInputs(PLUGIN_OPTIONS),
      reset: flag(
        "--reset [names]",
        "forget these remembered options (default: all)",
        commaList({ read: readOptionName }),
        { bare: PLUGIN_OPTIONS },
      ),
      statusLine: flag("--status-line", "also add the status line, without asking", SWITCH),
    },
    ignores: ["dir", "demo"],
    examples: {
      "install --policy cold": "cut only when the cache has expired",
      "install --client pi": "for another client than Claude Code",
    },
    load: async () => (await import("../commands/install.ts")).installCommand,
  },
  uninstall: {
    description: "remove the autopilot; what it cut stays recallable",
    flags: {},
    ignores: ["dir", "demo"],
    load: async () => (await import("../commands/install.ts")).uninstallCommand,
  },
  mcp: {
    description: "let the model search and recall past sessions, over MCP",
    flags: { all: flag("--all", "every project (default: the one that it is started in)", SWITCH) },
    ignores: ["json", "unattended"],
    load: async () => (await import("../commands/mcp.ts")).mcpCommand,
  },
  statusline: {
    description: "print a line for Claude Code's status bar",
    flags: {},
    ignores: ["json", "dir", "client", "demo", "unattended"],
    load: async () => (await import("../commands/statusline.ts")).statuslineCommand,
  },
} satisfies CommandGroup;

export const ALSO = {
  doctor: {
    description: "check the client, its settings and lagan's store",
    flags: {},
    load: async () => (await import("../commands/doctor.ts")).doctorCommand,
  },
  completion: {
    description: "print a shell's completion script",
    flags: { shell: flag("<shell>", "the shell", oneOf(["bash", "zsh", "fish", "powershell"])) },
    ignores: ["json", "dir", "client", "demo", "home", "unattended"],
    examples: { "completion bash": "a script for your shell to source" },
    load: async () => (await import("../commands/completion.ts")).completionCommand,
  },
} satisfies CommandGroup;
