// The lines that the proxy logs when a request ends.
import { percent, shortCount } from "../../base/figures.ts";
import { describeFailure } from "../../recordings/failures.ts";
import { FINDINGS, type RecordedCall } from "../../recordings/recorded-call.ts";
import { MISS_CAUSES } from "../../core/billing/misses.ts";
import { canonicalModelId } from "../../core/billing/model-ids.ts";
import { describeQuota, quotaWindows } from "../../core/billing/quota-sources.ts";
import { promptTokens } from "../../core/billing/usage.ts";

/** Such as "main opus-5-6: 48k in (97% cached, 5m), 210 out, 3.1s". */
export function requestLine(call: RecordedCall): string {
  const { kind, model, status, passes, ttl, totalMs, quota = {}, at } = call;
  const usage = passes?.at(-1);
  const cached = usage && `${percent(usage.read, promptTokens(usage))} cached${ttl ? `, ${ttl}` : ""}`;
  const billed =
    usage && `${shortCount(promptTokens(usage))} in (${cached}), ${shortCount(usage.output)} out`;
  const failure = status >= 300 ? `status ${status}` : describeFailure(call);
  const [fullest] = quotaWindows(quota, at).toSorted((a, b) => b.used - a.used);
  const facts = [failure, billed, `${(totalMs / 1000).toFixed(1)}s`, fullest && describeQuota(fullest, at)];
  return `${kind} ${canonicalModelId(model).replace(/^claude-/, "")}: ${facts.filter(Boolean).join(", ")}`;
}

export function findingLines({ miss, findings = [] }: RecordedCall): string[] {
  const lines = findings.map(({ kind, detail }) => `${FINDINGS[kind]}: ${detail}`);
  if (!miss || miss.cause === "lagan-cut") return lines;
  const detail = miss.detail && `, ${miss.detail.replace(/^idle /, "")}`;
  return [...lines, `miss of ${shortCount(miss.tokens)} tokens: ${MISS_CAUSES[miss.cause]}${detail}`];
}
