// What the proxy recorded, request by request, and what it found.
import type { ModelTable } from "../../core/billing/models.ts";
import { listUsd, rereadUsd } from "../../core/billing/pricing.ts";
import { quotaWindows, type QuotaWindow } from "../../core/billing/quota.ts";
import { outputTokens, promptTokens, type Ttl } from "../../core/billing/usage.ts";
import { chargesIn, FINDINGS, type RecordedCall } from "../../clients/recorded/recorded-call.ts";
import type { Recording } from "../../clients/recorded/recordings.ts";
import type { ContextEvent } from "../../clients/claude-code/transcript/audit.ts";

export interface RequestRow extends Pick<
  RecordedCall,
  "kind" | "format" | "status" | "sizeBytes" | "firstByteMs" | "totalMs"
> {
  readonly session: string;
  /** From 1, within its session. */
  readonly number: number;
  readonly at: string;
  readonly agent: string | null;
  readonly model: string;
  readonly servedModel: string | null;
  readonly ttl: Ttl | null;
  /** Billed; null if the reply had no usage. */
  readonly promptTokens: number | null;
  readonly cacheReadTokens: number | null;
  readonly outputTokens: number | null;
  readonly usd: number | null;
  readonly edited: boolean;
  readonly miss: RecordedCall["miss"] | null;
  readonly findings: readonly { readonly kind: string; readonly name: string; readonly detail: string }[];
}

export interface Quota {
  readonly at: string;
  readonly windows: readonly QuotaWindow[];
  /** All the `anthropic-ratelimit-` headers, without that prefix. */
  readonly headers: Readonly<Record<string, string>>;
}

export function requestRows({ session, calls }: Recording, models: ModelTable): RequestRow[] {
  return calls.map((call, i) => {
    const { kind, format, status, sizeBytes, firstByteMs, totalMs, passes } = call;
    const usd = chargesIn(call).reduce((sum, charge) => sum + (listUsd(charge, models) ?? NaN), 0);
    const last = passes?.at(-1);
    return {
      session,
      number: i + 1,
      at: new Date(call.at).toISOString(),
      kind,
      format,
      agent: call.agent ?? null,
      model: call.model,
      servedModel: passes ? (call.served ?? call.model) : null,
      status,
      sizeBytes,
      firstByteMs,
      totalMs,
      ttl: call.ttl ?? null,
      promptTokens: last ? promptTokens(last) : null,
      cacheReadTokens: last?.read ?? null,
      outputTokens: passes ? outputTokens({ passes }) : null,
      usd: passes && !Number.isNaN(usd) ? usd : null,
      edited: call.sent !== undefined || call.cut === true,
      miss: call.miss ?? null,
      findings: (call.findings ?? []).map(({ kind: found, detail }) => ({
        kind: found,
        name: FINDINGS[found],
        detail,
      })),
    };
  });
}

export function findingsOf({ session, calls }: Recording, models: ModelTable): ContextEvent[] {
  return calls.flatMap(({ findings = [], at, model }, i) =>
    findings.map(({ kind, detail, tokens = 0, key = `${kind} ${session} ${i}` }): ContextEvent => ({
      key,
      kind,
      at,
      tokens,
      usd: tokens > 0 ? rereadUsd(tokens, models(model)) : null,
      basis: "estimated",
      detail,
    })),
  );
}

/** The later of `known` and the last quota in the recording. */
export function latestQuota({ calls }: Recording, known: Quota | null): Quota | null {
  const { quota, at = 0 } = calls.findLast((call) => call.quota) ?? {};
  if (!quota || (known && Date.parse(known.at) > at)) return known;
  return { at: new Date(at).toISOString(), windows: quotaWindows(quota, at), headers: quota };
}
