// The first view: spend over time, by cause, model and project, and what would save money.
import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { dollars, percent, shortCount } from "../../../base/figures.ts";
import { grouped, inert, pathTail, plural } from "../../../base/text.ts";
import type { CostRow } from "../../../reports/cost/cost.ts";
import {
  autopilotBase,
  LIST_PRICES,
  MEMORY_REASON,
  priceOf,
  shortModel,
  showsSaving,
} from "../../../reports/words.ts";
import { machinesNote } from "../../../reports/machines.ts";
import type { Answers } from "../../../reports/index.ts";
import type { Query } from "../route.ts";
import { About } from "../parts/command.tsx";
import { Swatch, Tile } from "../parts/figures.tsx";
import { Caveats, Empty, Loaded, NoSessions } from "../parts/states.tsx";
import { isNarrowed, Selection, selectionOf } from "../parts/selection.tsx";
import { Top, type TopRow } from "../parts/top.tsx";
import { exactly } from "../../../base/typed.ts";
import { useReport } from "../report.ts";
import { hrefWith, href, type Route } from "../route.ts";
import { REPLAY_EVERY_MS, WorthDoing } from "./advice.tsx";
import { QuotaTile } from "./quota.tsx";
import { causeColour, SpendChart } from "./spend-chart.tsx";

function Autopilot({ filters }: { filters: Query }): VNode {
  const { answer, error, loading } = useReport("autopilot", filters, { everyMs: REPLAY_EVERY_MS });
  if (!answer || loading || error !== undefined)
    return (
      <Tile label="The autopilot" value={error === undefined ? "…" : "Unknown"}>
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
  return (
    <>
      {work.length > 0 && (
        <Tile label={savedUsd < 0 ? "Lost by lagan" : "Saved by lagan"} value={dollars(Math.abs(savedUsd))}>
          In <a href={href(["savings"])}>{work.join(" and ")}</a>; modelled against the client alone.
        </Tile>
      )}
      <Tile
        label={cuts > 0 ? "The autopilot would also save" : "The autopilot would save"}
        value={wouldSave.clientUsd === 0 ? "Unknown" : saves ? dollars(wouldSave.savedUsd) : "Nothing"}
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
  rows.map((row) => [name(row.key), row.usd ?? 0, priceOf(row)]);

function Nothing({ filtered }: { filtered: boolean }): VNode {
  return filtered ? (
    <Empty title="Nothing was billed in this selection">
      <a href={href([])}>Clear the filters</a>
    </Empty>
  ) : (
    <NoSessions />
  );
}

function Spend({ spend, route, filters }: { spend: Answers["spend"]; route: Route; filters: Query }): VNode {
  const about = useContext(About);
  const { totals, rows, unpricedModels } = spend.cost;
  const sent = totals.inputTokens + totals.cacheWriteTokens + totals.cacheReadTokens;
  return (
    <>
      <div class="tiles">
        <Tile label="Spend" value={priceOf(totals)}>
          {[LIST_PRICES, ...machinesNote(spend.cost, Date.now())].join(" ")}
          {unpricedModels.length > 0 && (
            <span class="warn"> Unpriced: {inert(unpricedModels.map(({ model }) => model).join(", "))}.</span>
          )}
        </Tile>
        <Tile label="Requests" value={grouped(totals.requests)}>
          {shortCount(sent)} tokens in, {percent(totals.cacheReadTokens, sent)} of them from the cache, and{" "}
          {shortCount(totals.outputTokens)} out. <a href={href(["sessions"], filters)}>See the sessions</a>
        </Tile>
        <Autopilot filters={filters} />
        <QuotaTile />
      </div>
      {spend.periods.length > 0 && (
        <section class="card">
          <h2>Spend for each {spend.unit}</h2>
          <SpendChart
            spend={spend}
            onPick={({ from, to }) => (location.hash = hrefWith(route, { since: from, until: to }))}
          />
        </section>
      )}
      <div class="columns">
        <div>
          <section class="card">
            <h2>By cause</h2>
            <table aria-label="By cause">
              <tbody>
                {rows.map(({ key, name, usd, tokens, count }) => (
                  <tr>
                    <td class="wide">
                      <Swatch colour={causeColour(key)} />
                      {name} {count !== undefined && <span class="faint">× {grouped(count)}</span>}
                    </td>
                    <td class="number faint">{tokens > 0 && `${shortCount(tokens)} tokens`}</td>
                    <td class="number faint">{percent(usd, totals.usd ?? 0)}</td>
                    <td class="number">{dollars(usd)}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </section>
          <Top title="By model" rows={priced(spend.models, shortModel)} />
          {about && spend.clients.some(({ key }) => key !== about.usualClient) && (
            <Top
              title="By client"
              rows={priced(spend.clients, (key) => (
                <a href={href(["sessions"], { ...filters, client: key })}>{key}</a>
              ))}
            />
          )}
        </div>
        <div>
          <WorthDoing
            title="Worth doing"
            filters={{ ...filters, since: filters.since ?? spend.periods[0]?.from }}
          />
          <Top
            title="By project"
            rows={priced(spend.projects, (key) => (
              <a href={hrefWith(route, { project: exactly(key) })} data-row>
                {pathTail(key, 48)}
              </a>
            ))}
          />
          {spend.machines && <Top title="By machine" rows={priced(spend.machines, inert)} />}
        </div>
      </div>
    </>
  );
}

export function Overview({ route }: { route: Route }): VNode {
  const filters = selectionOf(route);
  const report = useReport("spend", filters);
  return (
    <>
      <div class="heading">
        <h1>Overview</h1>
        <Selection route={route} />
      </div>
      <Loaded report={report} doing="Reading transcripts">
        {(spend) => (
          <>
            {spend.cost.totals.requests > 0 ? (
              <Spend spend={spend} route={route} filters={filters} />
            ) : (
              <Nothing filtered={isNarrowed(route)} />
            )}
            <Caveats of={spend.cost} />
          </>
        )}
      </Loaded>
    </>
  );
}
