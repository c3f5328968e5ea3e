// The list of proxied requests.
import type { VNode } from "preact";
import { percent, shortCount } from "../../../base/figures.ts";
import { MISS_CAUSES } from "../../../core/billing/misses.ts";
import { grouped } from "../../../base/text.ts";
import { failureOf } from "../../../recordings/failures.ts";
import type { RequestRow } from "../../../reports/requests/requests.ts";
import { price, shortId, shortModel } from "../../../reports/words.ts";
import { Command } from "../parts/command.tsx";
import { More } from "../parts/more.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { useReport } from "../report.ts";
import { changeQuery, href, type Route } from "../route.ts";
import { toSecond } from "../time.ts";

const PAGE = 100;

/** A narrow window shows only the size and the price. */
const figureClass = (column: number): string => (column % 3 === 0 ? "number" : "number minor");

export function Notes({ row }: { row: RequestRow }): VNode {
  const { miss, edited, findings } = row;
  return (
    <>
      {failureOf(row) && (
        <span class="badge bad" title={row.error ?? undefined}>
          {failureOf(row)}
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

function Row({ row }: { row: RequestRow }): VNode {
  const { session, number, at, kind, promptTokens, cacheReadTokens, outputTokens, usd, totalMs } = row;
  const billed =
    promptTokens === null
      ? ["", "", "", ""]
      : [
          shortCount(promptTokens),
          percent(cacheReadTokens ?? 0, promptTokens),
          shortCount(outputTokens ?? 0),
          price(usd),
        ];
  return (
    <tr>
      <td>
        <a href={href(["requests", session, number])} data-row>
          <code>{shortId(session)}</code> #{number}
        </a>
      </td>
      <td class="faint minor">{toSecond(at)}</td>
      <td class="minor">{kind}</td>
      <td class="minor">{shortModel(row.servedModel ?? row.model)}</td>
      {[...billed, `${grouped(totalMs)} ms`].map((figure, i) => (
        <td class={figureClass(i)}>{figure}</td>
      ))}
      <td class="wide wraps">
        <Notes row={row} />
      </td>
    </tr>
  );
}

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
          <>
            <div class="card">
              <table aria-label="Requests">
                <thead>
                  <tr>
                    {["Request", "Time", "Kind", "Model"].map((title, i) => (
                      <th class={i > 0 ? "minor" : undefined}>{title}</th>
                    ))}
                    {["In", "Cached", "Out", "Price", "Took"].map((title, i) => (
                      <th class={figureClass(i)}>{title}</th>
                    ))}
                    <th>Notes</th>
                  </tr>
                </thead>
                <tbody>
                  {requests.map((row) => (
                    <Row key={`${row.session} ${row.number}`} row={row} />
                  ))}
                </tbody>
              </table>
              {more && <More show={() => changeQuery({ limit: String(limit * 2) }, true)} />}
            </div>
          </>
        )
      }
    </Loaded>
  );
}

export function Requests({ route }: { route: Route }): VNode {
  return (
    <>
      <div class="heading">
        <h1>Proxied requests</h1>
        <span class="faint">Newest first, as they happen. Tokens are billed.</span>
      </div>
      <RequestList route={route} />
    </>
  );
}
