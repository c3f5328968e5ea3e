// The list of proxied requests.
import type { VNode } from "preact";
import { percent, shortCount } from "../../../base/figures.ts";
import { MISS_CAUSES } from "../../../core/billing/misses.ts";
import { formatThousands } from "../../../base/text.ts";
import { describeFailure } from "../../../recordings/failures.ts";
import type { RequestRow } from "../../../reports/requests/requests.ts";
import { formatPrice, shortId, shortModel } from "../../../reports/words.ts";
import { Command } from "../parts/command.tsx";
import { Empty, Heading } from "../parts/layout.tsx";
import { Loaded } from "../parts/states.tsx";
import { More, RowLink, Table, type Column } from "../parts/table.tsx";
import { useReport } from "../report.ts";
import { doubleLimit, href, type Route } from "../route.ts";
import { toSecond } from "../time.ts";

const PAGE = 100;

export function RequestNotes({ row }: { row: RequestRow }): VNode {
  const { miss, edited, findings } = row;
  return (
    <>
      {describeFailure(row) && (
        <span class="badge bad" title={row.error ?? undefined}>
          {describeFailure(row)}
        </span>
      )}
      {miss && <span class="badge warn">miss: {MISS_CAUSES[miss.cause]}</span>}
      {edited && <span class="badge good">edited by lagan</span>}
      {findings.map(({ name }) => (
        <span class="badge warn">{name}</span>
      ))}
    </>
  );
}

const requestLink = ({ session, number }: RequestRow): VNode => (
  <RowLink to={href(["requests", session, number])}>
    <code>{shortId(session)}</code> #{number}
  </RowLink>
);

const isBilled = ({ promptTokens }: RequestRow): boolean => promptTokens !== null;

const COLUMNS: Column<RequestRow>[] = [
  ["Request", "", requestLink],
  ["Time", "faint minor", ({ at }) => toSecond(at)],
  ["Kind", "minor", ({ kind }) => kind],
  ["Model", "minor", ({ servedModel, model }) => shortModel(servedModel ?? model)],
  ["In", "number", (row) => isBilled(row) && shortCount(row.promptTokens!)],
  ["Cached", "number minor", (row) => isBilled(row) && percent(row.cacheReadTokens ?? 0, row.promptTokens!)],
  ["Out", "number minor", (row) => isBilled(row) && shortCount(row.outputTokens ?? 0)],
  ["Price", "number", (row) => isBilled(row) && formatPrice(row.usd)],
  ["Took", "number minor", ({ totalMs }) => `${formatThousands(totalMs)} ms`],
  ["Notes", "wide wraps", (row) => <RequestNotes row={row} />],
];

/** The requests of session `id`, or else those of the latest recordings. */
export function RequestList({ id, route }: { id?: string; route: Route }): VNode {
  const limit = Number(route.query.limit) || PAGE;
  const report = useReport("requests", { id, limit: String(limit) }, { everyMs: 500 });
  return (
    <Loaded report={report} doing="Reading recordings">
      {({ requests, more }) =>
        requests.length === 0 ? (
          <Empty title="No proxied requests yet">
            <p>They appear here as they pass through lagan's proxy:</p>
            <Command text="lagan run --proxy claude" />
          </Empty>
        ) : (
          <div class="card">
            <Table
              label="Requests"
              rows={requests}
              rowKey={(row) => `${row.session} ${row.number}`}
              columns={COLUMNS}
            />
            {more && <More show={() => doubleLimit(limit)} />}
          </div>
        )
      }
    </Loaded>
  );
}

export function Requests({ route }: { route: Route }): VNode {
  return (
    <>
      <Heading title="Proxied requests" note="Newest first, as they happen. Tokens are billed." />
      <RequestList route={route} />
    </>
  );
}
