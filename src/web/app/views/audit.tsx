// A session's Audit tab: its cache misses, and what was removed from it.
import type { VNode } from "preact";
import { percent, shortCount } from "../../../base/figures.ts";
import { formatThousands, inert } from "../../../base/text.ts";
import type { AuditEvent, AuditReport, AuditSum } from "../../../reports/audit.ts";
import { AUDIT_PRICES, formatPrice } from "../../../reports/words.ts";
import { Counted } from "../parts/figures.tsx";
import { Card, Empty } from "../parts/layout.tsx";
import { Table, type Column } from "../parts/table.tsx";
import { toMinute } from "../time.ts";

type AuditFigures = Pick<AuditEvent, "tokens" | "usd" | "basis">;

const formatTokens = ({ tokens, basis }: AuditFigures): string | false =>
  tokens > 0 && (basis === "estimated" ? "~" : "") + shortCount(tokens);
const formatAuditPrice = ({ tokens, usd, basis }: AuditFigures): string | false =>
  tokens > 0 && (basis === "billed" || usd === null ? "" : "~") + formatPrice(usd);

const eventName = ({ kind, name, agent }: AuditEvent): VNode => (
  <span class={kind === "miss" ? "warn" : undefined}>
    {name} {agent !== undefined && <span class="badge">{inert(agent)}</span>}
  </span>
);

const SUM_COLUMNS: Column<AuditSum>[] = [
  ["", "wide", (sum) => <Counted {...sum} />],
  ["", "number", formatTokens],
  ["", "number", formatAuditPrice],
];

const EVENT_COLUMNS: Column<AuditEvent>[] = [
  ["Time", "faint minor", ({ at }) => toMinute(at)],
  ["Event", "words", eventName],
  ["Evidence", "wide wraps", ({ detail }) => inert(detail)],
  ["Tokens", "number", formatTokens],
  ["Price", "number", formatAuditPrice],
];

export function Audit({ events, summary, sessions: [own] }: AuditReport): VNode {
  if (events.length === 0)
    return (
      <Empty title="No cache misses, and nothing removed">
        <p>There is nothing to mend here. The Window tab shows what the session carries.</p>
      </Empty>
    );
  return (
    <>
      <Card title="In all">
        {own && (
          <p class="faint">
            {formatThousands(own.liveTokens)} tokens are live, {percent(own.liveTokens, own.everReadTokens)}{" "}
            of about {shortCount(own.everReadTokens)} ever read.
          </p>
        )}
        <Table rows={summary} columns={SUM_COLUMNS} />
      </Card>
      <Card title="Timeline">
        <Table label="Timeline" rows={events} columns={EVENT_COLUMNS} />
        <p class="faint">{AUDIT_PRICES}</p>
      </Card>
    </>
  );
}
