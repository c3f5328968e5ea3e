// One session: its heading, and its tabs.
import type { VNode } from "preact";
import { grouped, inert, plural } from "../../../base/text.ts";
import { priceOf, shortId, shortModel, windowShare } from "../../../reports/words.ts";
import type { Answers } from "../../../reports/index.ts";
import { Caveats, Empty, Loaded, Problem } from "../parts/states.tsx";
import { useReport, type Fetched } from "../report.ts";
import { href, type Route } from "../route.ts";
import { ago } from "../time.ts";
import { Audit } from "./audit.tsx";
import { RequestList } from "./requests.tsx";
import { cacheWords } from "./sessions.tsx";
import { Treemap } from "./treemap.tsx";
import { Trims } from "./trims.tsx";
import { WindowChart } from "./window-chart.tsx";

interface Props {
  readonly route: Route;
  readonly id: string;
  readonly tab: string | undefined;
}

interface Reports {
  readonly session: Answers["session"];
  readonly audit: Fetched<Answers["audit"]>;
}

const TABS = [
  [undefined, "Window"],
  ["audit", "Audit"],
  ["trim", "Trim"],
  ["requests", "Requests"],
] as const;

function Tab({ route, tab, session: { context, history }, audit }: Props & Reports): VNode {
  const { id } = context.session;
  if (tab === "audit") return <Audit report={audit} />;
  if (tab === "trim") return <Trims id={id} />;
  if (tab === "requests") return <RequestList id={id} />;
  if (tab !== undefined) return <Empty title="There is no such view" />;
  const { totalTokens, basis } = context;
  return (
    <>
      <section class="card" aria-busy={audit.loading}>
        <h2>The window at each request</h2>
        {audit.error !== undefined && <Problem text={audit.error} />}
        {history.points.length > 0 ? (
          <WindowChart history={history} events={audit.answer?.events ?? []} />
        ) : (
          <p class="faint">This session has no billed request yet.</p>
        )}
      </section>
      <section class="card">
        <h2>
          What fills it now: {grouped(totalTokens)} tokens{" "}
          <small>
            {basis}
            {windowShare(context)}
          </small>
        </h2>
        <Treemap context={context} route={route} />
      </section>
    </>
  );
}

function Price({ id }: { id: string }): VNode {
  const { answer, loading } = useReport("bill", { id });
  const cost = answer?.cost;
  return (
    <span aria-busy={loading}>{cost && ` · ${priceOf(cost)} in ${plural(cost.requests, "request")}`}</span>
  );
}

export function SessionView(props: Props): VNode {
  const { id, tab } = props;
  const report = useReport("session", { id }, { everyMs: 1000 });
  const audit = useReport("audit", { id });
  return (
    <Loaded report={report} doing="Reading the session">
      {(session) => {
        const { title, project, model, activeAt, cache, forkOf } = session.context.session;
        return (
          <>
            <div class="heading">
              <div class="titles">
                <h1>{inert(title) || "Untitled session"}</h1>
                <p class="faint">
                  <code>{shortId(id)}</code> · {inert(project)} · {shortModel(model)}
                  {activeAt !== null && ` · ${ago(activeAt)}`} · cache {cacheWords(cache)}
                  <Price id={session.context.session.id} />
                  {forkOf !== null && (
                    <>
                      {" · "}trimmed from <a href={href(["sessions", forkOf])}>{shortId(forkOf)}</a>
                    </>
                  )}
                </p>
              </div>
              <nav class="segments" aria-label="Session">
                {TABS.filter(([name]) => name !== "requests" || session.recorded).map(([name, label]) => (
                  <a
                    href={href(["sessions", id, ...(name ? [name] : [])])}
                    aria-current={name === tab ? "page" : undefined}
                  >
                    {label}
                  </a>
                ))}
              </nav>
            </div>
            <Tab {...props} session={session} audit={audit} />
            <Caveats of={session.context} />
          </>
        );
      }}
    </Loaded>
  );
}
