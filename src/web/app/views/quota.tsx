// The card that shows how much of the subscription's quota is used.
import type { VNode } from "preact";
import { describeQuota } from "../../../core/billing/quota.ts";
import { inert } from "../../../base/text.ts";
import type { Quota } from "../../../reports/requests/requests.ts";
import { Bar } from "../parts/figures.tsx";
import { ago } from "../time.ts";

export function QuotaCard({ quota }: { quota: Quota | null | undefined }): VNode | null {
  if (!quota?.windows.length) return null;
  return (
    <section class="card tile" aria-label="Quota">
      <h2>Quota, as of {ago(quota.at)}</h2>
      {quota.windows.map((window) => (
        <p>
          <Bar share={window.used} colour={window.exhaustedAt === null ? "var(--blue)" : "var(--red)"} />
          {inert(describeQuota(window, Date.parse(quota.at)))}
        </p>
      ))}
    </section>
  );
}
