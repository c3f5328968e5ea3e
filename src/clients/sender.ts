// A client as the proxy meets it: a user agent and a session's id on the wire, and whatever its own files add to those.
import type { ClientFacts, MakeSummariser } from "./summarising.ts";

export interface ProxiedClient {
  /** Matches the program's name in its user agent. */
  readonly userAgent: RegExp;
  readonly summariser: MakeSummariser;
  /** How much one step can add to its window, if that is more than is usual. */
  readonly largeStepTokens?: number;
  /** Added to replies that lack them, to make it judge its window by the bill, which is of the request as cut. */
  readonly replyHeaders?: Readonly<Record<string, string>>;
  /** What the session's own file adds to its requests. */
  readFacts?(sessionId: string): ClientFacts;
}

export const findSender = (
  clients: readonly { readonly sender?: ProxiedClient }[],
  program: string | undefined,
): ProxiedClient | undefined => clients.find(({ sender }) => sender?.userAgent.test(program ?? ""))?.sender;
