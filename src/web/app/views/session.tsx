// One session: its heading, and its tabs.
import type { VNode } from "preact";
import { formatThousands, inert, plural } from "../../../base/text.ts";
import { formatPrice, formatTotal, shortId, shortModel, windowShare } from "../../../reports/words.ts";
import type { Answers } from "../../../reports/index.ts";
import type { AgentBill } from "../../../sessions/billing/session-bill.ts";
import type { Totals } from "../../../sessions/billing/spending.ts";
import { Card, Empty, Heading } from "../parts/layout.tsx";
import { Caveats, Loaded, Problem } from "../parts/states.tsx";
import { RowLink, Table, type Column } from "../parts/table.tsx";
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

interface SessionProps {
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
const parentId = (id: string): string | undefined => (id.includes("/") ? id.split("/")[0] : undefined);

function Tab({
  route,
  tab,
  session: { context, history },
  audit,
  bill,
  ...props
}: SessionProps & Reports): VNode {
  const isSubagent = parentId(props.id) !== undefined;
  const id = isSubagent ? props.id : context.session.id;
  if (tab === "audit")
    return (
      <Loaded report={audit} doing="Auditing">
        {(report) => <Audit {...report} />}
      </Loaded>
    );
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
      <Card title="The window at each request" aria-busy={audit.loading}>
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
      </Card>
      {agents.length > 0 && !isSubagent && <Agents id={id} agents={agents} />}
      <Card
        title={`What fills it now: ${formatThousands(totalTokens)} tokens`}
        note={basis + windowShare(context)}
      >
        <Treemap context={own} route={route} />
      </Card>
      <Files context={context} route={route} />
    </>
  );
}

function Agents({ id, agents }: { id: string; agents: readonly AgentBill[] }): VNode {
  const name = ({ type, task, transcript, depth }: AgentBill): VNode => (
    <>
      <span class="badge" style={{ marginLeft: `${depth * 16}px` }}>
        {inert(type)}
      </span>{" "}
      {transcript ? (
        <RowLink to={href(["sessions", `${id}/${transcript.id}`])}>
          {inert(task) || shortId(transcript.id)}
        </RowLink>
      ) : (
        inert(task)
      )}
    </>
  );
  const columns: Column<AgentBill>[] = [
    ["", "wide", name],
    ["", "number faint", ({ requests }) => plural(requests, "request")],
    ["", "number", ({ usd }) => formatPrice(usd)],
  ];
  return (
    <Card title="Who did the work">
      <Table label="Agents" rows={agents} columns={columns} />
    </Card>
  );
}

function Price({ answer, loading }: Fetched<Answers["bill"]>): VNode {
  const { whole, cost } = answer ?? {};
  const isShared = whole && cost && cost.requests < whole.requests;
  return (
    <span aria-busy={loading}>
      {whole && ` · ${formatTotal(whole)} in ${plural(whole.requests, "request")}`}
      {isShared &&
        `, of which ${formatTotal(cost)} is its own and the rest history that it shares with another session`}
    </span>
  );
}

/** A session of which only the bill is known here. */
function Gone({ id, cost, machine }: { id: string; cost: Totals; machine: string | undefined }): VNode {
  return (
    <>
      <Heading title={`Session ${shortId(id)}`} />
      <Empty
        title={machine === undefined ? "Its client has deleted this session" : `It ran on ${inert(machine)}`}
      >
        <p>
          It cost {formatTotal(cost)} in {plural(cost.requests, "request")}.{" "}
          {machine === undefined && (
            <>
              <a href={href(["search"])}>Search</a> still finds whatever lagan kept of it.
            </>
          )}
        </p>
      </Empty>
    </>
  );
}

const sessionLink = (id: string): VNode => <a href={href(["sessions", id])}>{shortId(id)}</a>;

export function SessionView(props: SessionProps): VNode {
  const { id, tab } = props;
  const report = useReport("session", { id }, { everyMs: 1000 });
  const audit = useReport("audit", { id });
  const bill = useReport("bill", { id });
  const parent = parentId(id);
  // A subagent's title is the task that its parent gave it.
  const family = useReport("bill", { id: parent }, { wait: parent === undefined });
  const task = family.answer?.agents.find(({ transcript }) => `${parent}/${transcript?.id}` === id)?.task;
  const { cost, whole, machine } = bill.answer ?? {};
  if (cost && !whole) return <Gone id={id} cost={cost} machine={machine} />;
  // A session with no file here is an error only once its bill is known to be missing too.
  const shown =
    report.error !== undefined && bill.loading ? { ...report, error: undefined, loading: true } : report;

  function draw(session: Answers["session"]): VNode {
    const { title, project, model, activeAt, cache, forkOf } = session.context.session;
    const { movedFrom, canFork, hasCuts, recorded } = session;
    const source = movedFrom?.id ?? forkOf;
    const hasTab = { audit: true, trim: canFork && !parent, cuts: hasCuts, requests: recorded };
    return (
      <>
        <div class="heading">
          <div class="titles">
            <h1 aria-busy={parent !== undefined && family.loading}>
              {inert(task || title) || "Untitled session"}
            </h1>
            <p class="faint">
              {parent ? <>A subagent of {sessionLink(parent)}</> : <code>{shortId(id)}</code>} ·{" "}
              {inert(project)} · {shortModel(model)}
              {activeAt !== null && ` · ${ago(activeAt)}`} · cache {cacheWords(cache)}
              <Price {...bill} />
              {source !== null && (
                <>
                  {movedFrom ? ` · moved from ${inert(movedFrom.client)}'s ` : " · forked from "}
                  {sessionLink(source)}
                </>
              )}
            </p>
          </div>
          <nav class="segments" aria-label="Session">
            {TABS.filter(([name]) => name === undefined || hasTab[name]).map(([name, label]) => (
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
  }

  return (
    <Loaded report={shown} doing="Reading the session">
      {draw}
    </Loaded>
  );
}
