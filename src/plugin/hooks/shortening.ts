// Shortens a result before the client stores or sends it. The original is kept, like any other cut.
import { asString, type JsonObject } from "../../base/json.ts";
import { shortenedText } from "../../core/cut/pointer.ts";
import { REMINDER_TAG } from "../../core/conversation/reminders.ts";
import { MIN_TIDY_TOKENS, tidied } from "../../core/cut/shorten.ts";
import { measure } from "../../core/conversation/tokens.ts";
import type { Append, Host } from "./host.ts";
import type { Agent } from "./agent.ts";
import { askHelper, type Settings } from "./settings.ts";

/** Only a shell's output is terminal output. In a file's text the same bytes are content. */
const SHELL = /^(?:Bash|PowerShell)$/;

/** A rewind takes results out of the window without telling the plugin. */
async function isInWindow($: Host, { agentId }: Agent, text: string): Promise<boolean> {
  const messages = await $.session.messages(agentId === undefined ? { as: "api" } : { as: "api", agentId });
  const isSame = ({ content }: JsonObject): boolean => asString(content)?.startsWith(text.trimEnd()) === true;
  return (
    !("deny" in messages) &&
    messages.some(({ content }) => typeof content !== "string" && content.some(isSame))
  );
}

export async function shortened($: Host, event: Append, agent: Agent, { setup }: Settings): Promise<Append> {
  const [block, ...others] = event.message.content;
  const text = asString(block?.content);
  if (
    block?.type !== "tool_result" ||
    text === undefined ||
    others.length > 0 ||
    text.length < MIN_TIDY_TOKENS
  )
    return event;
  if (!SHELL.test(event.origin.tool ?? "") || text.includes(REMINDER_TAG) || text.startsWith("The user"))
    return event;
  // An error is what the model is working on, and a second look at one is no waste.
  const repeated =
    block.is_error !== true &&
    agent.results.has(text) &&
    measure(text).units >= MIN_TIDY_TOKENS * 2 &&
    (await isInWindow($, agent, text));
  agent.results.add(text);
  const short = repeated ? "" : tidied(text);
  if (short === undefined) return event;

  const [tokensBefore, tokensAfter] = [measure(text).units, measure(shortenedText(short, "0")).units];
  const note = {
    kind: "arrival",
    sessionId: await $.session.id(),
    transcriptPath: (await $.session.info()).transcriptPath,
    agentId: agent.agentId,
    afterUuid: event.uuid,
    reason: repeated ? "repeat" : "noise",
    tokensBefore,
    tokensAfter,
    contentTokens: tokensBefore - tokensAfter,
  } as const;
  const { ids } = await askHelper($, setup, "keep", { note, pieces: [{ text }] });
  if (!ids[0]) throw new Error("the helper did not store the result");
  return {
    ...event,
    message: { ...event.message, content: [{ ...block, content: shortenedText(short, ids[0]) }] },
  };
}
