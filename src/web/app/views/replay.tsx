// The Replay view: the charts of `bench`, filled in as the sessions are replayed.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { PANEL } from "../../../reports/charts/frame.tsx";
import { PANELS } from "../../../reports/charts/panels.ts";
import { grouped, plural } from "../../../base/text.ts";
import type { BenchReport } from "../../../reports/bench/bench.ts";
import {
  basisNote,
  outcomeWords,
  leftOutNote,
  requestCount,
  OTHERS_KEY,
  spareRequestsNote,
  STRATEGY_KEY,
} from "../../../reports/bench/words.ts";
import { Caveats, Empty, Loaded } from "../parts/states.tsx";
import { useReport } from "../report.ts";
import { href, type Route } from "../route.ts";
import { PAGE_THEME } from "../theme.ts";

const LATEST = 100;
/** The id of the latest replay. Coming back to the view asks for the same one, which is done already. */
let lastRun = String(Date.now());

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
        <p class="faint">
          {spareRequestsNote(auto)} {STRATEGY_KEY} {OTHERS_KEY}
        </p>
      </section>
      <div class="columns">
        {PANELS.map(({ name, Panel, columns }) => (
          <div class={columns > 1 ? "card panel across" : "card panel"}>
            <svg viewBox={`0 0 ${columns * PANEL.width} ${PANEL.height}`} role="group" aria-label={name}>
              <Panel results={results} theme={PAGE_THEME} />
            </svg>
          </div>
        ))}
      </div>
    </>
  );
}

export function Replay({ route }: { route: Route }): VNode {
  const { all } = route.query;
  const [run, setRun] = useState(lastRun);
  const report = useReport(
    "replay",
    { run, limit: all ? undefined : String(LATEST) },
    { everyMs: ({ done, total }) => (done < total ? 0 : Infinity) },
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
          <button onClick={() => setRun((lastRun = String(Date.now())))}>Replay again</button>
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
              <Empty title="No session to replay">
                <p>{leftOutNote(results)}</p>
              </Empty>
            )}
            <Caveats of={results} />
          </>
        )}
      </Loaded>
    </>
  );
}
