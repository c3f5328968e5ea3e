// One session: its heading, and its tabs.
import type { VNode } from "preact";
import { grouped, inert, plural } from "../../../base/text.ts";
import { price, priceOf, shortId, shortModel, windowShare } from "../../../reports/words.ts";
import type { Answers } from "../../../reports/index.ts";
import { Caveats, Empty, Loaded, Problem } from "../parts/states.tsx";
import { useReport, type Fetched } from "../report.ts";
import { href, type Route } from "../route.ts";
import { ago } from "../time.ts";
import { Audit } from "./audit.tsx";
import { RequestList } from "./requests.tsx";
import { CutContent } from "./savings.tsx";
import { cacheWords } from "./sessions.tsx";
import { Files, Treemap } from "./treemap.tsx";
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
  readonly bill: Fetched<Answers["bill"]>;
}

const TABS = [
  [undefined, "Window"],
  ["audit", "Audit"],
  ["trim", "Trim"],
  ["cuts", "Cuts"],
  ["requests", "Requests"],
] as const;

/** A subagent's id is its session's, a slash and its own. */
const parentOf = (id: string): string | undefined => (id.includes("/") ? id.split("/")[0] : undefined);

function Tab({ route, tab, session: { context, history }, audit, bill, ...props }: Props & Reports): VNode {
  const isSubagent = parentOf(props.id) !== undefined;
  const id = isSubagent ? props.id : context.session.id;
  if (tab === "audit") return <Audit report={audit} />;
  if (tab === "trim") return <Trims id={id} />;
  if (tab === "cuts") return <CutContent id={id} />;
  if (tab === "requests") return <RequestList id={id} route={route} />;
  if (tab !== undefined) return <Empty title="There is no such view" />;
  const { totalTokens, basis } = context;
  const { whole, agents = [] } = bill.answer ?? {};
  const events = (audit.answer?.events ?? []).filter(({ agent }) => isSubagent || agent === undefined);
  const own = { ...context, session: { ...context.session, id } };
  const uncharted = (whole?.requests ?? 0) - history.points.length;
  return (
    <>
      <section class="card" aria-busy={audit.loading}>
        <h2>The window at each request</h2>
        {audit.error !== undefined && <Problem text={audit.error} />}
        {history.points.length > 0 ? (
          <WindowChart history={history} events={events} session={id} />
        ) : (
          <p class="faint">This session has no billed request yet.</p>
        )}
        {uncharted > 0 && (
          <p class="faint">
            The chart follows the main conversation. It leaves out {plural(uncharted, "request")} of
            subagents, summaries, cache refreshes and rewound turns.
          </p>
        )}
      </section>
      {agents.length > 0 && !isSubagent && <Agents id={id} agents={agents} />}
      <section class="card">
        <h2>
          What fills it now: {grouped(totalTokens)} tokens{" "}
          <small>
            {basis}
            {windowShare(context)}
          </small>
        </h2>
        <Treemap context={own} route={route} />
      </section>
      <Files context={context} route={route} />
    </>
  );
}

function Agents({ id, agents }: Pick<Props, "id"> & Pick<Answers["bill"], "agents">): VNode {
  return (
    <section class="card">
      <h2>Who did the work</h2>
      <table aria-label="Agents">
        <tbody>
          {agents.map(({ type, task, transcript, depth, requests, usd }) => (
            <tr>
              <td class="wide" style={{ paddingLeft: `${2 + depth * 16}px` }}>
                <span class="badge">{inert(type)}</span>{" "}
                {transcript ? (
                  <a href={href(["sessions", `${id}/${transcript.id}`])} data-row>
                    {inert(task) || shortId(transcript.id)}
                  </a>
                ) : (
                  inert(task)
                )}
              </td>
              <td class="number faint">{plural(requests, "request")}</td>
              <td class="number">{price(usd)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

function Price({ answer, loading }: Fetched<Answers["bill"]>): VNode {
  const { whole, cost } = answer ?? {};
  const isShared = whole && cost && cost.requests < whole.requests;
  return (
    <span aria-busy={loading}>
      {whole && ` · ${priceOf(whole)} in ${plural(whole.requests, "request")}`}
      {isShared &&
        `, of which ${priceOf(cost)} is its own and the rest history that it shares with another session`}
    </span>
  );
}

export function SessionView(props: Props): VNode {
  const { id, tab } = props;
  const report = useReport("session", { id }, { everyMs: 1000 });
  const audit = useReport("audit", { id });
  const bill = useReport("bill", { id });
  const parent = parentOf(id);
  const family = useReport("bill", { id: parent }, { wait: parent === undefined });
  const task = family.answer?.agents.find(({ transcript }) => `${parent}/${transcript?.id}` === id)?.task;
  const { cost, whole, machine } = bill.answer ?? {};
  if (cost && !whole)
    return (
      <>
        <div class="heading">
          <h1>Session {shortId(id)}</h1>
        </div>
        <Empty
          title={
            machine === undefined ? "Its client has deleted this session" : `It ran on ${inert(machine)}`
          }
        >
          <p>
            It cost {priceOf(cost)} in {plural(cost.requests, "request")}.{" "}
            {machine === undefined && (
              <>
                <a href={href(["search"])}>Search</a> still finds whatever lagan kept of it.
              </>
            )}
          </p>
        </Empty>
      </>
    );
  return (
    <Loaded report={report} doing="Reading the session">
      {(session) => {
        const { title, project, model, activeAt, cache, forkOf } = session.context.session;
        const { movedFrom } = session;
        const source = movedFrom?.id ?? forkOf;
        const has = {
          audit: true,
          trim: session.canFork && !parent,
          cuts: session.hasCuts,
          requests: session.recorded,
        };
        return (
          <>
            <div class="heading">
              <div class="titles">
                <h1 aria-busy={parent !== undefined && family.loading}>
                  {inert(task || title) || "Untitled session"}
                </h1>
                <p class="faint">
                  {parent ? (
                    <>
                      A subagent of <a href={href(["sessions", parent])}>{shortId(parent)}</a>
                    </>
                  ) : (
                    <code>{shortId(id)}</code>
                  )}{" "}
                  · {inert(project)} · {shortModel(model)}
                  {activeAt !== null && ` · ${ago(activeAt)}`} · cache {cacheWords(cache)}
                  <Price {...bill} />
                  {source !== null && (
                    <>
                      {movedFrom ? ` · moved from ${inert(movedFrom.client)}'s ` : " · forked from "}
                      <a href={href(["sessions", source])}>{shortId(source)}</a>
                    </>
                  )}
                </p>
              </div>
              <nav class="segments" aria-label="Session">
                {TABS.filter(([name]) => has[name ?? "audit"]).map(([name, label]) => (
                  <a
                    href={href(["sessions", id, ...(name ? [name] : [])])}
                    aria-current={name === tab ? "page" : undefined}
                  >
                    {label}
                  </a>
                ))}
              </nav>
            </div>
            <Tab {...props} session={session} audit={audit} bill={bill} />
            <Caveats of={session.context} />
          </>
        );
      }}
    </Loaded>
  );
}
