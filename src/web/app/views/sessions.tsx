// The list of sessions, with search and sorting.
import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import type { CacheState } from "../../../core/billing/cache.ts";
import { duration } from "../../../base/figures.ts";
import { formatThousands, inert, plural } from "../../../base/text.ts";
import { parseSwitch } from "../../../base/typed.ts";
import { formatTotal, lastSegment, shortId, shortModel } from "../../../reports/words.ts";
import type { PricedSession, PricedSessions } from "../../../reports/sessions.ts";
import { About } from "../parts/command.tsx";
import { Field } from "../parts/field.tsx";
import { formatTokens } from "../parts/figures.tsx";
import { Empty, Heading } from "../parts/layout.tsx";
import { isNarrowed, Selection, selectionQuery } from "../parts/selection.tsx";
import { LoadedWithNotes, NoSessions } from "../parts/states.tsx";
import { More, RowLink, Table, type Column } from "../parts/table.tsx";
import { useReport } from "../report.ts";
import { hrefWith, href, doubleLimit, type Route } from "../route.ts";
import { ago } from "../time.ts";

const PAGE = 100;

export const cacheWords = ({ warm, remainingMs }: CacheState): string =>
  warm ? `warm for ${duration(remainingMs)}` : "cold";

function Title({ id, title, forkOf, client, gone, machine }: PricedSession): VNode {
  const about = useContext(About);
  return (
    <>
      <code class="faint minor">{shortId(id)}</code> {forkOf !== null && <span class="badge">fork</span>}
      {about && client !== about.usualClient && <span class="badge">{client}</span>}
      {gone && machine === undefined && <span class="badge warn">transcript deleted</span>}
      {machine !== undefined && <span class="badge">on {inert(machine)}</span>}{" "}
      <RowLink to={href(["sessions", id])}>{inert(title) || "Untitled session"}</RowLink>
    </>
  );
}

/** By the value of `sort` that orders the list by each. */
const SORTABLE_COLUMNS: Record<string, Column<PricedSession>> = {
  title: ["Session", "wide", (session) => <Title {...session} />],
  project: [
    "Project",
    "clipped minor",
    ({ project }) => <span title={inert(project)}>{inert(lastSegment(project))}</span>,
  ],
  model: ["Model", "minor", ({ model }) => shortModel(model)],
  size: ["Window", "number", (session) => !session.gone && formatTokens(session)],
  cost: ["Cost", "number", ({ cost }) => cost && formatTotal(cost)],
  age: ["Active", "number minor", ({ activeAt }) => ago(activeAt)],
};

const cacheState = ({ gone, cache }: PricedSession): VNode => (
  <span class={cache.warm ? "good" : "faint"}>{!gone && cacheWords(cache)}</span>
);

function NoMatch({ route }: { route: Route }): VNode {
  const { search } = route.query;
  if (search)
    return (
      <Empty title="No session matches">
        <a href={href(["search"], { words: search })}>Search inside the sessions</a>
      </Empty>
    );
  if (!isNarrowed(route)) return <NoSessions />;
  return (
    <Empty title="No session in this selection">
      <a href={href(["sessions"])}>Clear the filters</a>
    </Empty>
  );
}

export function Sessions({ route }: { route: Route }): VNode {
  const { search = "", sort = "age", client } = route.query;
  const reverse = parseSwitch(route.query.reverse ?? "") ? "1" : undefined;
  const limit = Number(route.query.limit) || PAGE;
  const report = useReport("sessions", {
    ...selectionQuery(route),
    search,
    sort,
    reverse,
    limit: String(limit),
  });
  const columns = Object.entries(SORTABLE_COLUMNS).map(
    ([key, [title, classes, cell]]): Column<PricedSession> => {
      const address = hrefWith(route, { sort: key, reverse: key === sort && !reverse ? "1" : undefined });
      // Figures come largest first, and names in the order of the alphabet.
      const order = classes.includes("number") === !reverse ? "descending" : "ascending";
      return [<a href={address}>{title}</a>, classes, cell, key === sort ? order : undefined];
    },
  );

  const list = ({ sessions, total, totals }: PricedSessions): VNode => (
    <div class="card">
      <h2 class="total">
        {formatTotal(totals)}{" "}
        <small>
          in {plural(total, "session")} and {plural(totals.requests, "request")}, at list prices
        </small>
      </h2>
      <Table
        label="Sessions"
        rows={sessions}
        rowKey={({ id, path }) => `${id} ${path}`}
        columns={[...columns, ["Cache", "minor", cacheState]]}
      />
      <p class="faint">
        {sessions.length < total && `These are the first ${formatThousands(sessions.length)}. `}
        Windows are as last billed, and ~ is estimated.{" "}
        {sessions.length < total && <More show={() => doubleLimit(limit)} />}
      </p>
    </div>
  );

  return (
    <>
      <Heading title={client ? `Sessions of ${inert(client)}` : "Sessions"}>
        <Field route={route} name="search" type="search" label="Search titles, projects and ids" />
      </Heading>
      <div class="selection">
        <Selection route={route} />
      </div>
      <LoadedWithNotes report={report} doing="Reading transcripts">
        {(found) => (found.total > 0 ? list(found) : <NoMatch route={route} />)}
      </LoadedWithNotes>
    </>
  );
}
