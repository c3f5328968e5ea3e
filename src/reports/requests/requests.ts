// What the proxy recorded, request by request, and what it found.
import { sumBy } from "../../base/lists.ts";
import { isoTime } from "../../base/time.ts";
import { COUNT, TEXT, withDefault } from "../../core/inputs.ts";
import type { RequestFault } from "../../recordings/failures.ts";
import { chargeRecordedCall, FINDINGS, type RecordedCall } from "../../recordings/recorded-call.ts";
import type { Recording } from "../../recordings/recordings.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { listUsd } from "../../core/billing/pricing.ts";
import { outputTokens, promptTokens, type Ttl } from "../../core/billing/usage.ts";
import { defineReport } from "../report.ts";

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
  /** Its stream was dropped or carried an error, whatever its status. */
  readonly unfinished: boolean;
  readonly fault: RequestFault | null;
  readonly error: string | null;
  readonly edited: boolean;
  /** As it went upstream, where `sizeBytes` is as the client sent it. */
  readonly sentBytes: number;
  readonly miss: RecordedCall["miss"] | null;
  readonly findings: readonly { readonly kind: string; readonly name: string; readonly detail: string }[];
}

export function requestRows({ session, calls }: Recording, models: ModelTable): RequestRow[] {
  return calls.map((call, i) => {
    const { kind, format, status, sizeBytes, firstByteMs, totalMs, passes } = call;
    const usd = sumBy(chargeRecordedCall(call), (charge) => listUsd(charge, models) ?? NaN);
    const last = passes?.at(-1);
    return {
      session,
      number: i + 1,
      at: isoTime(call.at),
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
      unfinished: call.unfinished === true,
      fault: call.fault ?? null,
      error: call.error ?? null,
      edited: call.sent !== undefined || call.cut === true || call.edit !== undefined,
      sentBytes: call.sentBytes ?? sizeBytes,
      miss: call.miss ?? null,
      findings: (call.findings ?? []).map(({ kind: found, detail }) => ({
        kind: found,
        name: FINDINGS[found],
        detail,
      })),
    };
  });
}

/** The latest requests first: of the session with this id, or of all. */
export const latestRequests = defineReport({
  query: { id: TEXT, limit: withDefault(COUNT, Infinity) },
  stamp: ({ id }, { recordings }) => recordings.stamp(id),
  run({ id, limit }, { recordings, workspace }) {
    const rows = recordings
      .list(id)
      .flatMap((recording) => requestRows(recording, workspace.models))
      .toSorted((a, b) => Date.parse(b.at) - Date.parse(a.at) || b.number - a.number);
    return { requests: rows.slice(0, limit), more: rows.length > limit };
  },
});
