// The Replay view: the charts of `bench`, filled in as the sessions are replayed.
import { dollars } from "../../../base/figures.ts";
import { Bar } from "../parts/figures.tsx";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { PANEL } from "../../../reports/charts/frame.tsx";
import { PANELS } from "../../../reports/charts/panels.ts";
import { grouped, plural } from "../../../base/text.ts";
import { parseSwitch } from "../../../base/typed.ts";
import type { BenchReport } from "../../../reports/bench/bench.ts";
import {
  baselineOf,
  basisNote,
  forbiddenNote,
  keepWarmNote,
  MAIN_ROWS,
  orderedRows,
  STRATEGY_LABELS,
  tenths,
  outcomeWords,
  leftOutNote,
  requestCount,
  OTHERS_KEY,
  spareRequestsNote,
  STRATEGY_KEY,
} from "../../../reports/bench/words.ts";
import { Caveats, Loaded, NoSessions } from "../parts/states.tsx";
import { useReport } from "../report.ts";
import { href, type Route } from "../route.ts";
import { PAGE_THEME } from "../theme.ts";

const LATEST = 100;
/** The id of the latest replay. Coming back to the view asks for the same one, which is done already. */
let lastRun = String(Math.random());

/** The saved charts have this as a picture, which is too wide for a narrow window. */
function Strategies({ results }: { results: BenchReport }): VNode {
  const rows = orderedRows(results);
  const { against } = baselineOf(results);
  const dearest = Math.max(...rows.flatMap(({ name, usd }) => (MAIN_ROWS.includes(name) ? usd : [])));
  return (
    <section class="card">
      <table aria-label="Strategies">
        <thead>
          <tr>
            <th>Strategy</th>
            <th class="minor" />
            <th class="number">Bill</th>
            <th class="number words">Saved against the client</th>
            <th class="number minor">Summaries</th>
            <th class="number minor">Dearer sessions</th>
          </tr>
        </thead>
        <tbody>
          {rows
            .map((policy) => ({ ...policy, ...against(policy) }))
            .map(({ name, usd, saved, summaries, dearer, forbiddenSessions }) => (
              <tr class={name === "auto" ? "chosen" : undefined}>
                <td class="wide">{STRATEGY_LABELS[name] + (forbiddenSessions > 0 ? " *" : "")}</td>
                <td class="minor">
                  <Bar
                    share={usd / dearest}
                    colour={/^(?:auto|cold)/.test(name) ? "var(--blue)" : "var(--grey)"}
                  />
                </td>
                <td class="number">{dollars(usd)}</td>
                <td class="number">{name !== "client" && tenths(saved)}</td>
                <td class="number minor">{summaries}</td>
                <td class="number minor">{name !== "client" && dearer}</td>
              </tr>
            ))}
        </tbody>
      </table>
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

export function Replay({ route }: { route: Route }): VNode {
  const all = parseSwitch(route.query.all ?? "");
  const [run, setRun] = useState(lastRun);
  const report = useReport(
    "replay",
    { run, limit: all ? undefined : String(LATEST) },
    {
      everyMs: ({ done, total, report: { sessions } }) =>
        done < total ? 0 : sessions.length > 0 ? Infinity : 2000,
    },
  );
  const available = report.answer?.available ?? 0;
  return (
    <>
      <div class="heading">
        <h1>Replay</h1>
        <div class="filters">
          {available > LATEST && (
            <nav class="segments" aria-label="Sessions to replay">
              <a href={href(["replay"])} aria-current={all ? undefined : "true"}>
                Latest {LATEST}
              </a>
              <a href={href(["replay"], { all: "1" })} aria-current={all ? "true" : undefined}>
                All {grouped(available)}
              </a>
            </nav>
          )}
          <button onClick={() => setRun((lastRun = String(Math.random())))}>Replay again</button>
        </div>
      </div>
      <Loaded report={report} doing="Replaying">
        {({ report: results, done, total }) => (
          <>
            {done < total && (
              <p class="progress" role="status" aria-busy data-aside>
                <progress value={done} max={total} /> Replayed {grouped(done)} of {plural(total, "session")}{" "}
                so far.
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
