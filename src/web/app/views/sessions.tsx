// The list of sessions, with search and sorting.
import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import type { CacheState } from "../../../core/billing/cache.ts";
import { duration, shortCount } from "../../../base/figures.ts";
import { grouped, inert, plural } from "../../../base/text.ts";
import { parseSwitch } from "../../../base/typed.ts";
import { priceOf, lastSegment, shortId, shortModel } from "../../../reports/words.ts";
import { machinesNote } from "../../../reports/machines.ts";
import type { PricedSession } from "../../../reports/sessions.ts";
import { About } from "../parts/command.tsx";
import { More } from "../parts/more.tsx";
import { Caveats, Empty, Loaded, NoSessions } from "../parts/states.tsx";
import { Field } from "../parts/field.tsx";
import { isNarrowed, Selection, selectionOf } from "../parts/selection.tsx";
import { useReport } from "../report.ts";
import { hrefWith, href, changeQuery, type Route } from "../route.ts";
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

/** Left out of a narrow window. */
const MINOR: readonly string[] = ["project", "model", "age"];

export const cacheWords = ({ warm, remainingMs }: CacheState): string =>
  warm ? `warm for ${duration(remainingMs)}` : "cold";

function Row({ session }: { session: PricedSession }): VNode {
  const { id, title, project, model, tokens, basis, cost, activeAt, cache, forkOf, client, gone, machine } =
    session;
  const about = useContext(About);
  return (
    <tr>
      <td class="wide">
        <code class="faint minor">{shortId(id)}</code> {forkOf !== null && <span class="badge">fork</span>}
        {about && client !== about.usualClient && <span class="badge">{client}</span>}
        {gone && machine === undefined && <span class="badge warn">transcript deleted</span>}
        {machine !== undefined && <span class="badge">on {inert(machine)}</span>}{" "}
        <a href={href(["sessions", id])} data-row>
          {inert(title) || "Untitled session"}
        </a>
      </td>
      <td class="clipped minor" title={inert(project)}>
        {inert(lastSegment(project))}
      </td>
      <td class="minor">{shortModel(model)}</td>
      <td class="number">{!gone && (basis === "billed" ? "" : "~") + shortCount(tokens)}</td>
      <td class="number">{cost && priceOf(cost)}</td>
      <td class="number minor">{ago(activeAt)}</td>
      <td class={cache.warm ? "good minor" : "faint minor"}>{!gone && cacheWords(cache)}</td>
    </tr>
  );
}

export function Sessions({ route }: { route: Route }): VNode {
  const { search = "", sort = "age", client } = route.query;
  const reverse = parseSwitch(route.query.reverse ?? "") ? "1" : undefined;
  const limit = Number(route.query.limit) || PAGE;
  const report = useReport("sessions", {
    ...selectionOf(route),
    search,
    sort,
    reverse,
    limit: String(limit),
  });
  return (
    <>
      <div class="heading">
        <h1>{client ? `Sessions of ${inert(client)}` : "Sessions"}</h1>
        <Field route={route} name="search" type="search" label="Search titles, projects and ids" />
      </div>
      <div class="selection">
        <Selection route={route} />
      </div>
      <Loaded report={report} doing="Reading transcripts">
        {(found) => (
          <>
            {found.total === 0 ? (
              search ? (
                <Empty title="No session matches">
                  <a href={href(["search"], { words: search })}>Search inside the sessions</a>
                </Empty>
              ) : isNarrowed(route) ? (
                <Empty title="No session in this selection">
                  <a href={href(["sessions"])}>Clear the filters</a>
                </Empty>
              ) : (
                <NoSessions />
              )
            ) : (
              <div class="card">
                <h2 class="total">
                  {priceOf(found.totals)}{" "}
                  <small>
                    in {plural(found.total, "session")} and {plural(found.totals.requests, "request")}, at
                    list prices
                  </small>
                </h2>
                <table aria-label="Sessions">
                  <thead>
                    <tr>
                      {COLUMNS.map(([key, title, descends]) => (
                        <th
                          class={`${descends ? "number" : ""} ${MINOR.includes(key) ? "minor" : ""}`}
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
                      <th class="minor">Cache</th>
                    </tr>
                  </thead>
                  <tbody>
                    {found.sessions.map((session) => (
                      <Row key={`${session.id} ${session.path}`} session={session} />
                    ))}
                  </tbody>
                </table>
                <p class="faint">
                  {found.sessions.length < found.total &&
                    `These are the first ${grouped(found.sessions.length)}. `}
                  Windows are as last billed, and ~ is estimated.{" "}
                  {found.sessions.length < found.total && (
                    <More show={() => changeQuery({ limit: String(limit * 2) }, true)} />
                  )}
                </p>
              </div>
            )}
            {found.machines && <p class="faint">{machinesNote(found, Date.now())}</p>}
            <Caveats of={found} />
          </>
        )}
      </Loaded>
    </>
  );
}
