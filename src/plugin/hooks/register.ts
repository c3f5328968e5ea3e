// The entry of the plugin: which of Claude Code's events goes to which hook.
//
// A hook is called with `$`, the client's API, with the event, and with `next`, which runs the other plugins' hooks and
// then the client's own action. It may act before or after `next`, or answer in its place. Events named `classic.*`
// are those that a user's shell hooks also get. One turn raises them in this order:
//
//   prompt.submit, classic.UserPromptSubmit     the user has sent a prompt
//   session.compact                             only if the window is over the client's threshold
//   turn.step                                   one request to the model
//   tool.call, tool.check, tool.run             for each tool that the response calls
//   classic.PostToolBatch                       the results are in; back to session.compact
//   turn.complete                               a response called no tool
//
// The client loads this file only if it says `export function register`, and takes only literal names in `on(...)`.
import { onCompact, onCompactFault, onPromptAccepted, onPromptFault, onToolResults } from "./autopilot.ts";
import { onLaganCommand } from "./command.ts";
import type { On } from "./host.ts";
import { onConversationLoad, onConversationStart, onPluginStart, onSessionEnd } from "./lifecycle.ts";
import { onPromptSubmit, onSpeedCommand, onStep, onTurnComplete } from "./steps.ts";
import { onRecall, onToolCall } from "./tool-calls.ts";

export function register(on: On): void {
  on("session.start", onPluginStart);
  on("classic.SessionStart", onConversationStart);
  on("session.load", onConversationLoad);
  on("session.end", onSessionEnd);

  on("prompt.submit", onPromptSubmit);
  on("turn.step", onStep);
  on("turn.complete", onTurnComplete);

  on("classic.UserPromptSubmit", onPromptAccepted).catch(onPromptFault);
  on("classic.PostToolBatch", onToolResults);
  on("session.compact", onCompact).catch(onCompactFault);

  on("tool.call", onToolCall);
  // Recalling needs no permission, since it only reads what the session has already seen.
  on("tool.check", { tool: "mcp__lagan__recall" }, () => ({ decision: "allow" }));
  on("tool.run", { tool: "mcp__lagan__recall" }, onRecall);

  on("command.run", { command: "lagan" }, onLaganCommand);
  on("command.run", { command: ["effort", "fast"] }, onSpeedCommand);
}
