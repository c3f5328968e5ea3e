// The clients other than Claude Code that the proxy knows by their user agent.
import { codexSession } from "./codex/lookup.ts";
import { codexSummariser } from "./codex/summary-settings.ts";
import { opencodeSummariser } from "./opencode/summary-settings.ts";
import { piSummariser } from "./pi/summary-settings.ts";
import type { ClientFacts, SummariserFor } from "./summarising.ts";

const CODEX = /^codex/i;
const SENDERS: readonly (readonly [program: RegExp, summariser: SummariserFor])[] = [
  [CODEX, codexSummariser],
  [/^pi(?: |$)/, piSummariser],
  [/^opencode/i, opencodeSummariser],
];

export const summariserOfSender = (program: string | undefined): SummariserFor | undefined =>
  SENDERS.find(([name]) => name.test(program ?? ""))?.[1];

/** What a sender's own files add to its requests. Only Codex's name the model's window. */
export function factsOfSender(program: string, sessionId: string): ClientFacts {
  const { windowTokens, provider } = (CODEX.test(program) && codexSession(sessionId)) || {};
  return { windowTokens, provider };
}
