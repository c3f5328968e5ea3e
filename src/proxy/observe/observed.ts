// What the proxy knows of one request, when it comes and when it has ended.
import type { Model } from "../../core/billing/models.ts";
import type { Call } from "../../core/billing/usage.ts";
import type { RecordedCall } from "../../recordings/recorded-call.ts";
import type { WireRequest } from "../../wire/request.ts";
import type { RequestSender, RequestKind } from "../../wire/sender.ts";
import type { AgentState, ProxiedSession } from "../sessions.ts";
import type { ProxySettings } from "../settings.ts";
import type { Incoming, ExchangeOutcome } from "../tap.ts";

export interface IdentifiedRequest extends Incoming {
  readonly sender: RequestSender;
  readonly session: ProxiedSession;
  readonly agent: AgentState;
  readonly kind: RequestKind;
  readonly model: Model;
  /** Undefined if the body cannot be parsed. */
  readonly parsed: WireRequest | undefined;
  /** The same, but also undefined if the server holds most of the conversation. */
  readonly request: WireRequest | undefined;
}

/** Its `agent` is still in the state that the request before left it in. */
export interface FinishedRequest extends IdentifiedRequest {
  readonly outcome: ExchangeOutcome;
  /** `request` with the proxy's edits, and its bytes if there were any edits. */
  readonly sent: WireRequest | undefined;
  readonly sentBody: Buffer | undefined;
  readonly recorded: RecordedCall;
  /** Undefined if nothing was billed. */
  readonly call: Call | undefined;
  readonly settings: ProxySettings;
}
