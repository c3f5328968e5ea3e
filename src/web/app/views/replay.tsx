// The Replay view: the charts of `bench`, filled in as the sessions are replayed.
import { dollars } from "../../../base/figures.ts";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { maxBy } from "../../../base/lists.ts";
import { PANEL } from "../../../reports/charts/frame.tsx";
import { PANELS } from "../../../reports/charts/panels.ts";
import { formatThousands, plural } from "../../../base/text.ts";
import { parseSwitch } from "../../../base/typed.ts";
import type { BenchReport } from "../../../reports/bench/bench.ts";
import {
  chooseBaseline,
  basisNote,
  forbiddenNote,
  keepWarmNote,
  MAIN_ROWS,
  orderedRows,
  STRATEGY_LABELS,
  formatTenths,
  outcomeWords,
  leftOutNote,
  requestCount,
  OTHERS_KEY,
  spareRequestsNote,
  STRATEGY_KEY,
} from "../../../reports/bench/words.ts";
import type { Answers } from "../../../reports/index.ts";
import { Bar } from "../parts/figures.tsx";
import { Heading } from "../parts/layout.tsx";
import { Caveats, Loaded, NoSessions } from "../parts/states.tsx";
import { Table, type Column } from "../parts/table.tsx";
import { useReport } from "../report.ts";
import { href, type Route } from "../route.ts";
import { PAGE_THEME } from "../theme.ts";

const LATEST = 100;
/** The id of the latest replay. Coming back to the view asks for the same one, which is done already. */
let lastRun = String(Math.random());

/** The saved charts have this as a picture, which is too wide for a narrow window. */
function Strategies({ results }: { results: BenchReport }): VNode {
  const { against } = chooseBaseline(results);
  const rows = orderedRows(results).map((policy) => ({ ...policy, ...against(policy) }));
  const dearest = maxBy(rows, ({ name, usd }) => (MAIN_ROWS.includes(name) ? usd : 0));
  const colour = (name: string): string => (/^(?:auto|cold)/.test(name) ? "var(--blue)" : "var(--grey)");
  const columns: Column<(typeof rows)[number]>[] = [
    ["Strategy", "wide", (row) => STRATEGY_LABELS[row.name] + (row.forbiddenSessions > 0 ? " *" : "")],
    ["", "minor", ({ name, usd }) => <Bar share={usd / dearest} colour={colour(name)} />],
    ["Bill", "number", ({ usd }) => dollars(usd)],
    [
      "Saved against the client",
      "number words",
      ({ name, saved }) => name !== "client" && formatTenths(saved),
    ],
    ["Summaries", "number minor", ({ summaries }) => summaries],
    ["Dearer sessions", "number minor", ({ name, dearer }) => name !== "client" && dearer],
  ];
  return (
    <section class="card">
      <Table label="Strategies" rows={rows} columns={columns} isBold={({ name }) => name === "auto"} />
      <p class="faint">
        {STRATEGY_KEY} {keepWarmNote(results)} {OTHERS_KEY}
      </p>
      <p class="faint">{forbiddenNote(results)}</p>
    </section>
  );
}

function Charts({ results }: { results: BenchReport }): VNode {
  const auto = results.policies.find(({ name }) => name === "auto")!;
  return (
    <>
      <section class="card">
        <h2 class="lead">
          {outcomeWords(auto)} on {plural(results.sessions.length, "session")} ({requestCount(results)})
        </h2>
        <p class="faint">
          {basisNote(results)} {leftOutNote(results)}
        </p>
        <p class="faint">{spareRequestsNote(auto)}</p>
      </section>
      <Strategies results={results} />
      <div class="columns">
        {PANELS.filter(({ columns }) => columns === 1).map(({ name, Panel }) => (
          <div class="card panel">
            <svg viewBox={`0 0 ${PANEL.width} ${PANEL.height}`} role="group" aria-label={name}>
              <Panel results={results} theme={PAGE_THEME} />
            </svg>
          </div>
        ))}
      </div>
    </>
  );
}

/** Each request replays one more slice. A finished replay is asked for again only if it found no session. */
function pollDelayMs({ done, total, report }: Answers["replay"]): number {
  if (done < total) return 0;
  return report.sessions.length > 0 ? Infinity : 2000;
}

export function Replay({ route }: { route: Route }): VNode {
  const all = parseSwitch(route.query.all ?? "");
  const [run, setRun] = useState(lastRun);
  const report = useReport(
    "replay",
    { run, limit: all ? undefined : String(LATEST) },
    { everyMs: pollDelayMs },
  );
  const available = report.answer?.available ?? 0;
  return (
    <>
      <Heading title="Replay">
        <div class="filters">
          {available > LATEST && (
            <nav class="segments" aria-label="Sessions to replay">
              <a href={href(["replay"])} aria-current={all ? undefined : "true"}>
                Latest {LATEST}
              </a>
              <a href={href(["replay"], { all: "1" })} aria-current={all ? "true" : undefined}>
                All {formatThousands(available)}
              </a>
            </nav>
          )}
          <button onClick={() => setRun((lastRun = String(Math.random())))}>Replay again</button>
        </div>
      </Heading>
      <Loaded report={report} doing="Replaying">
        {({ report: results, done, total }) => (
          <>
            {done < total && (
              <p class="progress" role="status" aria-busy data-aside>
                <progress value={done} max={total} /> Replayed {formatThousands(done)} of{" "}
                {plural(total, "session")} so far.
              </p>
            )}
            {results.sessions.length > 0 && <Charts results={results} />}
            {results.sessions.length === 0 && done === total && (
              <>
                <NoSessions title="No session to replay" />
                <p class="faint">{leftOutNote(results)}</p>
              </>
            )}
            <Caveats of={results} />
          </>
        )}
      </Loaded>
    </>
  );
}
