// The entry of the plugin: which of Claude Code's events goes to which hook.
//
// A hook is called with `$`, the client's API, with the event, and with `next`, which runs the other plugins' hooks and
// then the client's own action. It may act before or after `next`, or answer in its place. Events named `classic.*`
// are those that a user's shell hooks also get. One turn raises them in this order:
//
//   prompt.submit, classic.UserPromptSubmit     the user has sent a prompt
//   session.compact                             only if the conversation is so large that the client would summarise it
//   turn.step                                   one request to the model
//   tool.call, tool.check, tool.run             for each tool that the response calls
//   classic.PostToolBatch                       the results are in; back to session.compact
//   turn.complete                               a response called no tool
//
// `on(name, filter, hook)` takes only the events that match the filter. `on(...).catch(handler)` is not a promise's
// `catch`: it names a second hook, which the client calls if the first one fails.
//
// The client loads this file only if it says `export function register`, and takes only literal names in `on(...)`.
import { onCompact, onCompactFault, onPromptAccepted, onPromptFault, onToolResults } from "./autopilot.ts";
import { onLaganCommand } from "./command.ts";
import type { On } from "./host.ts";
import { onConversationLoad, onConversationStart, onPluginStart, onSessionEnd } from "./lifecycle.ts";
import { onPromptSubmit, onSpeedCommand, onStep, onTurnComplete } from "./steps.ts";
import { onRecall, onToolCall } from "./tool-calls.ts";

export function register(on: On): void {
  // In turn: the plugin is loaded; a conversation begins (also after `/clear`, `/resume` or a compaction); a rewind or
  // a resume loads other messages; the session ends.
  on("session.start", onPluginStart);
  on("classic.SessionStart", onConversationStart);
  on("session.load", onConversationLoad);
  on("session.end", onSessionEnd);

  // These follow each turn, and note the size of every request.
  on("prompt.submit", onPromptSubmit);
  on("turn.step", onStep);
  on("turn.complete", onTurnComplete);

  // The first two decide whether to cut old content out of the conversation, and the third makes the cut.
  on("classic.UserPromptSubmit", onPromptAccepted).catch(onPromptFault);
  on("classic.PostToolBatch", onToolResults);
  on("session.compact", onCompact).catch(onCompactFault);

  on("tool.call", onToolCall);
  // The recall tool fetches what was cut. It needs no permission, since the session has already seen that content.
  on("tool.check", { tool: "mcp__lagan__recall" }, () => ({ decision: "allow" }));
  on("tool.run", { tool: "mcp__lagan__recall" }, onRecall);

  on("command.run", { command: "lagan" }, onLaganCommand);
  // After either of these, a request sent to keep the cache warm would miss it.
  on("command.run", { command: ["effort", "fast"] }, onSpeedCommand);
}
