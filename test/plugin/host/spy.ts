// A plugin that logs every hook call that lagan depends on, without the ids and sizes that differ from run to run.
// The client checks a plugin's source, so each hook is spelled out.
import type { Host, ListedRow, On } from "../../../src/plugin/hooks/host.ts";

function note($: Host, ...words: unknown[]) {
  $.ui.log(
    `spy ${words
      .filter((word) => word !== undefined)
      .map(String)
      .join(" ")}`,
  );
}

const whose = (agentId: string | undefined) => (agentId === undefined ? "main" : "subagent");

const shapeOf = ({ role, text, toolUses, toolResults = [], handle }: ListedRow) =>
  `${role}${handle ? "" : "!"}:${text ? "text" : ""}${toolUses.map(({ tool }) => tool).join()}${toolResults.map(({ isError }) => (isError ? "error" : "result")).join()}`;

/** The client lists parallel results as they finish, even between their calls. So each is put after its own call. */
function shapesOf(rows: readonly ListedRow[]) {
  const placeOf = (row: ListedRow) => {
    const id = row.toolResults?.[0]?.tool_use_id;
    const call = rows.findIndex(({ toolUses }) => toolUses.some((use) => use.tool_use_id === id));
    return call < 0 ? rows.indexOf(row) : call + 0.5;
  };
  return rows
    .toSorted((a, b) => placeOf(a) - placeOf(b))
    .map(shapeOf)
    .join(" ");
}

export function register(on: On): void {
  on("session.start", ($, event, next) => {
    note($, "session.start");
    return next(event);
  });
  on("classic.SessionStart", ($, event, next) => {
    const { source, prompt_cache_likely_expired: expired, context_tokens: tokens } = event;
    note($, "SessionStart", source, expired, typeof tokens, typeof event.estimated_cache_write_usd);
    return next(event);
  });
  on("prompt.submit", ($, event, next) => {
    note($, "prompt.submit", event.command?.name, event.turnId && "mid-turn");
    return next(event);
  });
  on("classic.UserPromptSubmit", async ($, event, next) => {
    const { promptCache, context } = await $.session.usage();
    note($, "UserPromptSubmit", promptCache?.isWarm, promptCache?.ttl, typeof context.tokens);
    return next(event);
  });
  on("classic.PostToolBatch", ($, event, next) => {
    note($, "PostToolBatch", whose(event.agent_id));
    return next(event);
  });
  on("turn.step", async function* ($, event, next) {
    note($, "turn.step", whose(event.agentId), event.index, event.model, event.effort);
    return yield* next(event);
  });
  on("turn.complete", ($, event, next) => {
    note($, "turn.complete", whose(event.agentId));
    return next(event);
  });
  on("tool.run", { tool: "mcp__lagan__recall" }, ($, event, next) => {
    note($, "tool.run", event.id);
    return next(event);
  });
  on("command.run", { command: "lagan" }, ($, event, next) => {
    note($, "command.run", event.args);
    return next(event);
  });
  on("session.compact", async ($, event, next) => {
    const { trigger, agentId, instructions, messages } = event;
    // The real client also lists the echo of each command, and some rows from before a summary.
    note(
      $,
      "session.compact",
      whose(agentId),
      trigger,
      instructions,
      trigger === "auto" ? shapesOf(messages) : undefined,
    );
    const answer = (await next(event)) as { messages?: ListedRow[] };
    if (trigger === "auto") note($, "answer", answer.messages && shapesOf(answer.messages));
    return answer;
  });
}
