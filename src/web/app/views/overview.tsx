// The first view: spend over time, by cause, model and project, and what would save money.
import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { dollars, percent, shortCount } from "../../../base/figures.ts";
import { formatThousands, inert, pathTail, plural } from "../../../base/text.ts";
import type { CostRow } from "../../../reports/cost/cost.ts";
import type { SpendPeriod } from "../../../reports/cost/spend-history.ts";
import {
  autopilotBase,
  LIST_PRICES,
  MEMORY_REASON,
  formatTotal,
  shortModel,
  showsSaving,
} from "../../../reports/words.ts";
import { machinesNote } from "../../../reports/machines.ts";
import type { Answers } from "../../../reports/index.ts";
import type { BillShare } from "../../../sessions/billing/spending.ts";
import { Counted, Swatch } from "../parts/figures.tsx";
import { Card, Empty, Heading, Tile } from "../parts/layout.tsx";
import { Caveats, Loaded, NoSessions } from "../parts/states.tsx";
import { RowLink, Table, Top, type Column, type TopRow } from "../parts/table.tsx";
import { hrefWith, href, type Query, type Route } from "../route.ts";
import { About } from "../parts/command.tsx";
import { isNarrowed, Selection, selectionQuery } from "../parts/selection.tsx";
import { exactProject } from "../../../base/typed.ts";
import { useReport } from "../report.ts";
import { REPLAY_EVERY_MS, WorthDoing } from "./advice.tsx";
import { QuotaTile } from "./quota.tsx";
import { causeColour, SpendChart } from "./spend-chart.tsx";

function Autopilot({ filters }: { filters: Query }): VNode {
  const { answer, error, loading } = useReport("autopilot", filters, { everyMs: REPLAY_EVERY_MS });
  if (!answer || loading || error !== undefined)
    return (
      <Tile title="The autopilot" value={error === undefined ? "…" : "Unknown"}>
        <span aria-busy={error === undefined} data-aside>
          {inert(error ?? "Replaying your sessions")}
        </span>
      </Tile>
    );
  const { cuts, keptWarm, savedUsd, wouldSave } = answer;
  const work = [
    cuts > 0 && plural(cuts, "cut"),
    keptWarm > 0 && `${plural(keptWarm, "session")} kept warm`,
  ].filter(Boolean);
  const saves = showsSaving(wouldSave);
  const saving = saves ? dollars(wouldSave.savedUsd) : "Nothing";
  return (
    <>
      {work.length > 0 && (
        <Tile title={savedUsd < 0 ? "Lost by lagan" : "Saved by lagan"} value={dollars(Math.abs(savedUsd))}>
          In <a href={href(["savings"])}>{work.join(" and ")}</a>; modelled against the client alone.
        </Tile>
      )}
      <Tile
        title={cuts > 0 ? "The autopilot would also save" : "The autopilot would save"}
        value={wouldSave.clientUsd === 0 ? "Unknown" : saving}
      >
        {saves && `Modelled, in main conversations: ${autopilotBase(wouldSave)}. `}
        {wouldSave.savedUsd <= -0.005 &&
          `It would add a modelled ${dollars(-wouldSave.savedUsd)}: ${autopilotBase(wouldSave)}. `}
        {!saves && wouldSave.clientUsd > 0 && `${MEMORY_REASON} `}
        {wouldSave.skippedSessions > 0 &&
          `For speed, it leaves out ${plural(wouldSave.skippedSessions, "session")}. `}
        <a href={href(["replay"])}>See the replay</a>
      </Tile>
    </>
  );
}

const priced = (rows: readonly CostRow[], name: (key: string) => VNode | string): TopRow[] =>
  rows.map((row) => [name(row.key), row.usd ?? 0, formatTotal(row)]);

const causeName = ({ key, name, count }: BillShare): VNode => (
  <>
    <Swatch colour={causeColour(key)} />
    <Counted name={name} count={count} />
  </>
);

function Spend({ spend, route }: { spend: Answers["spend"]; route: Route }): VNode {
  const about = useContext(About);
  const filters = selectionQuery(route);
  const { totals, rows, unpricedModels } = spend.cost;
  if (totals.requests === 0 && !isNarrowed(route)) return <NoSessions />;
  if (totals.requests === 0)
    return (
      <Empty title="Nothing was billed in this selection">
        <a href={href([])}>Clear the filters</a>
      </Empty>
    );
  const causeColumns: Column<BillShare>[] = [
    ["", "wide", causeName],
    ["", "number faint", ({ tokens }) => tokens > 0 && `${shortCount(tokens)} tokens`],
    ["", "number faint", ({ usd }) => percent(usd, totals.usd ?? 0)],
    ["", "number", ({ usd }) => dollars(usd)],
  ];
  const narrowToPeriod = ({ from, to }: SpendPeriod): void =>
    location.assign(hrefWith(route, { since: from, until: to }));
  const clientLink = (client: string): VNode => (
    <a href={href(["sessions"], { ...filters, client })}>{client}</a>
  );
  const projectLink = (project: string): VNode => (
    <RowLink to={hrefWith(route, { project: exactProject(project) })}>{pathTail(project, 48)}</RowLink>
  );
  const sent = totals.inputTokens + totals.cacheWriteTokens + totals.cacheReadTokens;
  return (
    <>
      <div class="tiles">
        <Tile title="Spend" value={formatTotal(totals)}>
          {[LIST_PRICES, ...machinesNote(spend.cost, Date.now())].join(" ")}
          {unpricedModels.length > 0 && (
            <span class="warn"> Unpriced: {inert(unpricedModels.map(({ model }) => model).join(", "))}.</span>
          )}
        </Tile>
        <Tile title="Requests" value={formatThousands(totals.requests)}>
          {shortCount(sent)} tokens in, {percent(totals.cacheReadTokens, sent)} of them from the cache, and{" "}
          {shortCount(totals.outputTokens)} out. <a href={href(["sessions"], filters)}>See the sessions</a>
        </Tile>
        <Autopilot filters={filters} />
        <QuotaTile />
      </div>
      {spend.periods.length > 0 && (
        <Card title={`Spend for each ${spend.unit}`}>
          <SpendChart spend={spend} onPick={narrowToPeriod} />
        </Card>
      )}
      <div class="columns">
        <div>
          <Card title="By cause">
            <Table label="By cause" rows={rows} columns={causeColumns} />
          </Card>
          <Top title="By model" rows={priced(spend.models, shortModel)} />
          {about && spend.clients.some(({ key }) => key !== about.usualClient) && (
            <Top title="By client" rows={priced(spend.clients, clientLink)} />
          )}
        </div>
        <div>
          <WorthDoing
            title="Worth doing"
            filters={{ ...filters, since: filters.since ?? spend.periods[0]?.from }}
          />
          <Top title="By project" rows={priced(spend.projects, projectLink)} />
          {spend.machines && <Top title="By machine" rows={priced(spend.machines, inert)} />}
        </div>
      </div>
    </>
  );
}

export function Overview({ route }: { route: Route }): VNode {
  return (
    <>
      <Heading title="Overview">
        <Selection route={route} />
      </Heading>
      <Loaded report={useReport("spend", selectionQuery(route))} doing="Reading transcripts">
        {(spend) => (
          <>
            <Spend spend={spend} route={route} />
            <Caveats of={spend.cost} />
          </>
        )}
      </Loaded>
    </>
  );
}
