// The list of sessions, with search and sorting.
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { CacheState } from "../../../core/billing/cache.ts";
import { duration, shortCount } from "../../../base/figures.ts";
import { grouped, inert, plural } from "../../../base/text.ts";
import { priceOf, lastSegment, shortId, shortModel } from "../../../reports/words.ts";
import type { PricedSession } from "../../../reports/sessions.ts";
import { Caveats, Empty, Loaded } from "../parts/states.tsx";
import { useReport } from "../report.ts";
import { hrefWith, href, replaceQuery, type Route } from "../route.ts";
import { ago } from "../time.ts";

const PAGE = 100;
/** Each column's order, its title, and whether that order puts the largest first. */
const COLUMNS = [
  ["title", "Session", false],
  ["project", "Project", false],
  ["model", "Model", false],
  ["size", "Window", true],
  ["cost", "Cost", true],
  ["age", "Active", true],
] as const;

export const cacheWords = ({ warm, remainingMs }: CacheState): string =>
  warm ? `warm for ${duration(remainingMs)}` : "cold";

function Row({ session }: { session: PricedSession }): VNode {
  const { id, title, project, model, tokens, basis, cost, activeAt, cache, forkOf } = session;
  return (
    <tr>
      <td class="wide">
        <code class="faint">{shortId(id)}</code> {forkOf !== null && <span class="badge">fork</span>}{" "}
        <a href={href(["sessions", id])} data-row>
          {inert(title) || "Untitled session"}
        </a>
      </td>
      <td class="clipped" title={inert(project)}>
        {inert(lastSegment(project))}
      </td>
      <td>{shortModel(model)}</td>
      <td class="number">{(basis === "billed" ? "" : "~") + shortCount(tokens)}</td>
      <td class="number">{cost && priceOf(cost)}</td>
      <td class="number">{ago(activeAt)}</td>
      <td class={cache.warm ? "good" : "faint"}>{cacheWords(cache)}</td>
    </tr>
  );
}

export function Sessions({ route }: { route: Route }): VNode {
  const { search = "", sort = "age", reverse } = route.query;
  const [limit, setLimit] = useState(PAGE);
  const input = useRef<HTMLInputElement>(null);
  // The address lags behind the typing, so it must not overwrite the field while that has the focus.
  useEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = search;
  }, [search]);
  const report = useReport("sessions", { search, sort, reverse, limit: String(limit) });
  return (
    <>
      <div class="heading">
        <h1>Sessions</h1>
        <input
          type="search"
          aria-label="Search"
          aria-keyshortcuts="/"
          placeholder="Search titles, projects and ids"
          ref={input}
          onInput={({ currentTarget: { value } }) => replaceQuery({ search: value })}
        />
      </div>
      <Loaded report={report} doing="Reading transcripts">
        {(found) => (
          <>
            {found.total === 0 ? (
              <Empty title={search ? "No session matches" : "No sessions yet"} />
            ) : (
              <div class="card">
                <table aria-label="Sessions">
                  <thead>
                    <tr>
                      {COLUMNS.map(([key, title, descends]) => (
                        <th
                          class={descends ? "number" : undefined}
                          aria-sort={
                            key !== sort ? undefined : descends === !reverse ? "descending" : "ascending"
                          }
                        >
                          <a
                            href={hrefWith(route, {
                              sort: key,
                              reverse: key === sort && !reverse ? "1" : undefined,
                            })}
                          >
                            {title}
                          </a>
                        </th>
                      ))}
                      <th>Cache</th>
                    </tr>
                  </thead>
                  <tbody>
                    {found.sessions.map((session) => (
                      <Row key={session.path} session={session} />
                    ))}
                  </tbody>
                </table>
                <p class="faint">
                  {found.sessions.length < found.total && `${grouped(found.sessions.length)} of `}
                  {plural(found.total, "session")}. Windows are as last billed, and ~ is estimated.{" "}
                  {found.sessions.length < found.total && (
                    <button onClick={() => setLimit(limit * 2)}>Show more</button>
                  )}
                </p>
              </div>
            )}
            <Caveats of={found} />
          </>
        )}
      </Loaded>
    </>
  );
}
