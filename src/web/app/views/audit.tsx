// A session's Audit tab: its cache misses, and what was removed from it.
import type { VNode } from "preact";
import { percent, shortCount } from "../../../base/figures.ts";
import { grouped, inert } from "../../../base/text.ts";
import type { AuditEvent, AuditReport } from "../../../reports/audit.ts";
import { AUDIT_PRICES, price } from "../../../reports/words.ts";
import { Empty, Loaded } from "../parts/states.tsx";
import type { Fetched } from "../report.ts";
import { toMinute } from "../time.ts";

function Figures({ tokens, usd, basis }: Pick<AuditEvent, "tokens" | "usd" | "basis">): VNode {
  return (
    <>
      <td class="number">{tokens > 0 && (basis === "estimated" ? "~" : "") + shortCount(tokens)}</td>
      <td class="number">{tokens > 0 && (basis === "billed" || usd === null ? "" : "~") + price(usd)}</td>
    </>
  );
}

function Events({ events, summary, sessions: [own] }: AuditReport): VNode {
  if (events.length === 0)
    return (
      <Empty title="No cache misses, and nothing removed">
        <p>There is nothing to mend here. The Window tab shows what the session carries.</p>
      </Empty>
    );
  return (
    <>
      <section class="card">
        <h2>In all</h2>
        {own && (
          <p class="faint">
            {grouped(own.liveTokens)} tokens are live, {percent(own.liveTokens, own.everReadTokens)} of about{" "}
            {shortCount(own.everReadTokens)} ever read.
          </p>
        )}
        <table>
          <tbody>
            {summary.map((sum) => (
              <tr>
                <td class="wide">
                  {sum.name} <span class="faint">× {grouped(sum.count)}</span>
                </td>
                <Figures {...sum} />
              </tr>
            ))}
          </tbody>
        </table>
      </section>
      <section class="card">
        <h2>Timeline</h2>
        <table aria-label="Timeline">
          <thead>
            <tr>
              <th class="minor">Time</th>
              <th>Event</th>
              <th>Evidence</th>
              <th class="number">Tokens</th>
              <th class="number">Price</th>
            </tr>
          </thead>
          <tbody>
            {events.map((event) => (
              <tr>
                <td class="faint minor">{toMinute(event.at)}</td>
                <td class={event.kind === "miss" ? "words warn" : "words"}>
                  {event.name} {event.agent !== undefined && <span class="badge">{inert(event.agent)}</span>}
                </td>
                <td class="wide wraps">{inert(event.detail)}</td>
                <Figures {...event} />
              </tr>
            ))}
          </tbody>
        </table>
        <p class="faint">{AUDIT_PRICES}</p>
      </section>
    </>
  );
}

export function Audit({ report }: { report: Fetched<AuditReport> }): VNode {
  return (
    <Loaded report={report} doing="Auditing">
      {(audit) => <Events {...audit} />}
    </Loaded>
  );
}
