// What the proxy keeps of one request. recordings.ts has the layout of the file.
import { chargeKey, splitIntoCharges, REFRESH_AGENT, type Charge } from "../core/billing/charge.ts";
import type { Miss } from "../core/billing/misses.ts";
import type { QuotaHeaders } from "../core/billing/quota-sources.ts";
import { readExtras, type Extras, type Ttl, type Usage } from "../core/billing/usage.ts";
import type { Format } from "../wire/route.ts";
import type { RequestKind } from "../wire/sender.ts";
import type { Layout } from "./body-layout.ts";
import type { RequestFault } from "./failures.ts";

export const FINDINGS = {
  "result-cleared": "result cleared",
  "result-shortened": "result shortened",
  "server-dropped-thinking": "thinking dropped by the server",
  "server-cleared": "cleared by the server",
  "cache-tier": "cache lifetime",
  "model-served": "another model answered",
  quota: "quota running out",
  "window-withdrawn": "1M window withdrawn",
  drift: "request changed shape",
} as const;

export interface ProxyFinding {
  readonly kind: keyof typeof FINDINGS;
  readonly detail: string;
  /** Estimated. */
  readonly tokens?: number;
  /** Findings with the same key are one event. */
  readonly key?: string;
}

export interface RecordedCall {
  /** When the request began, in epoch milliseconds. */
  readonly at: number;
  readonly firstByteMs: number | null;
  readonly totalMs: number;
  readonly format: Format;
  readonly kind: RequestKind;
  readonly agent?: string;
  readonly agentType?: string;
  /** The program that sent it, by its user agent. Absent in older recordings. */
  readonly client?: string;
  readonly version: string;
  readonly model: string;
  /** The model that answered, where it is spelled differently. */
  readonly served?: string;
  readonly effort?: string;
  /** Zero if the upstream never answered. */
  readonly status: number;
  /** Set unless the reply came to its proper end. */
  readonly unfinished?: true;
  /** Set for a failure that its status does not show, and that is no mere lost connection. */
  readonly fault?: RequestFault;
  /** Why it failed or ended early. */
  readonly error?: string;
  /** The id under which a transcript has the same call. */
  readonly id?: string;
  readonly sizeBytes: number;
  /** One more than the responses in its history. Absent if the server keeps the history, and it sent only what is new. */
  readonly step?: number;
  /** A hash of its history's first prompt, which a compaction changes. */
  readonly era?: string;
  readonly passes?: readonly Usage[];
  readonly thinkingTokens?: number;
  readonly extras?: Extras;
  readonly ttl?: Ttl;
  readonly miss?: Miss & { readonly block?: string };
  readonly findings?: readonly ProxyFinding[];
  /** Only when they differ from the session's last. */
  readonly quota?: QuotaHeaders;
  /** How many thinking blocks the server left out, and how many tokens it cleared. */
  readonly serverRemoved?: readonly [thinking: number, tokens: number];
  /** It asked for the 1M-token window in a beta header. */
  readonly wide?: true;
  /** The key of the last ledger entry whose edits it carried, and the size that they left. */
  readonly edit?: string;
  readonly sentBytes?: number;
  /** The first request after a cut by the proxy. */
  readonly cut?: true;
  /** It went out whole after requests that carried cuts, because the proxy no longer edits. */
  readonly lifted?: true;
  /** The response before it did nothing but recall. */
  readonly afterRecall?: true;
  /** The response before it did nothing but fetch again, by a tool, output that had been cut. */
  readonly afterRepeat?: true;
  /** Its newest results were kept out of the cache, so that the next request can cut them for free. */
  readonly deferred?: true;
  /** The body as the agent sent it, and as it went upstream if that differs. */
  readonly body?: Layout;
  readonly sent?: Layout;
}

/** Whether a call is a step of its conversation. Any other leaves the conversation where it was. */
export const isStep = ({ kind }: Pick<RecordedCall, "kind">): boolean =>
  kind === "main" || kind === "subagent";

function nameAgent({ kind, agentType }: RecordedCall): string {
  if (kind === "refresh") return REFRESH_AGENT;
  if (kind === "side") return "side call";
  return kind === "subagent" ? (agentType ?? kind) : kind;
}

/** None if the reply had no usage. */
export function chargeRecordedCall(call: RecordedCall): Charge[] {
  if (!call.passes) return [];
  return splitIntoCharges(chargeKey(call.id ?? ""), {
    passes: call.passes,
    extras: call.extras ?? readExtras(undefined, ""),
    at: call.at + (call.firstByteMs ?? 0),
    model: call.served ?? call.model,
    agent: nameAgent(call),
    finished: !call.unfinished,
    // A transcript knows the call's session and project better.
    secondHand: true,
    miss: call.miss,
  });
}
