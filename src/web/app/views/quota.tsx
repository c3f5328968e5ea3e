// A subscription's quota: a tile for the overview, and the view of who used it.
import type { VNode } from "preact";
import { formatThousands, inert } from "../../../base/text.ts";
import type { CostRow } from "../../../reports/cost/cost.ts";
import type { LimitsReport } from "../../../reports/limits/limits.ts";
import type { LimitWindow, QuotaUser } from "../../../reports/limits/users.ts";
import {
  meterWords,
  OTHERS_NOTE,
  otherWords,
  runsShort,
  sessionWords,
  sharesWords,
  usedWords,
  windowTitle,
  windowWords,
} from "../../../reports/limits/words.ts";
import { lastSegment, formatTotal, shortId } from "../../../reports/words.ts";
import { Command } from "../parts/command.tsx";
import { Bar } from "../parts/figures.tsx";
import { Empty, Heading } from "../parts/layout.tsx";
import { LoadedWithNotes } from "../parts/states.tsx";
import { RowLink, Top, type TopRow } from "../parts/table.tsx";
import { useReport } from "../report.ts";
import { href } from "../route.ts";
import { WorthDoing } from "./advice.tsx";
import { toMinute } from "../time.ts";

function Used({ window }: { window: LimitWindow }): VNode {
  const isShort = window.runsOutAt !== null && !window.expired;
  return <Bar share={window.usedPercent / 100} colour={isShort ? "var(--red)" : "var(--blue)"} />;
}

export function QuotaTile(): VNode | null {
  const windows = useReport("limits").answer?.windows.filter(({ expired }) => !expired) ?? [];
  if (windows.length === 0) return null;
  return (
    <section class="card tile" aria-label="Quota">
      <h2>
        <a href={href(["quota"])}>Quota</a>
      </h2>
      {windows.map((window) => (
        <p>
          <Used window={window} />
          {windowTitle(window)}: {usedWords(window)}
        </p>
      ))}
    </section>
  );
}

function Window({ window, beside }: { window: LimitWindow; beside: readonly LimitWindow[] }): VNode {
  const { usedBy, unexplainedPercent } = window;
  const row = (name: VNode | string, percent: number): TopRow => [name, percent, `${percent.toFixed(1)}%`];
  const rows = (by: keyof typeof usedBy, format: (name: string) => string = inert): TopRow[] =>
    usedBy[by].map(({ name, percent }) => row(format(name), percent));
  const link = (user: QuotaUser): VNode => (
    <RowLink to={href(["sessions", user.name])}>
      <code>{shortId(user.name)}</code> {inert(sessionWords(user))}
    </RowLink>
  );
  return (
    <>
      <section class="card tile" aria-label={windowTitle(window)}>
        <h2>{windowTitle(window)}</h2>
        <strong>{window.budget?.usd === null ? "unpriced" : `${window.usedPercent}%`}</strong>
        <Used window={window} />
        <p>
          {windowWords(window, Date.now(), beside)}
          {unexplainedPercent >= 0.5 &&
            ` ${unexplainedPercent.toFixed(1)} points came from another device, or the web.`}
        </p>
      </section>
      {usedBy.project.length > 0 && (
        <div class="columns">
          <Top title="By project" rows={rows("project", (name) => inert(lastSegment(name)))} />
          <Top title="By session" rows={usedBy.session.map((user) => row(link(user), user.percent))} />
          <Top title="By model" rows={rows("model")} />
          <Top title="By agent" rows={rows("agent")} />
          <Top title="By cause" rows={rows("cause")} />
        </div>
      )}
    </>
  );
}

const blockRow = (block: CostRow): TopRow => [
  `From ${toMinute(Date.parse(block.key) || 0)}, ${formatThousands(block.requests)} requests`,
  block.usd ?? 0,
  formatTotal(block),
];

function Limits({ windows, others, meter, blocks }: LimitsReport): VNode {
  if (windows.length === 0)
    return (
      <>
        <Empty title="No reading of a quota yet">
          <p>On a subscription, the autopilot gets them from your next session:</p>
          <Command text="lagan install" />
        </Empty>
        {blocks.length > 0 && (
          <Top title="The latest five-hour blocks, at list prices" rows={blocks.toReversed().map(blockRow)} />
        )}
      </>
    );
  return (
    <>
      {windows.map((window) => (
        <Window key={windowTitle(window)} window={window} beside={windows} />
      ))}
      {others.length > 0 && (
        <section class="card tile" aria-label="Other accounts">
          <h2>Other accounts, not in use</h2>
          {others.map((other) => (
            <p>{otherWords(other, Date.now())}</p>
          ))}
          <p class="faint">{OTHERS_NOTE}</p>
        </section>
      )}
      {windows.some(runsShort) && <WorthDoing title="To make it last" filters={{}} />}
      {windows.some(({ budget }) => !budget) && (
        <p class="faint">
          What the quota charges: {meterWords(meter)} {sharesWords(meter.inUse, windows)}
        </p>
      )}
    </>
  );
}

export function Quota(): VNode {
  return (
    <>
      <Heading title="Quota" />
      <LoadedWithNotes report={useReport("limits")} doing="Reading the quota">
        {(report) => <Limits {...report} />}
      </LoadedWithNotes>
    </>
  );
}
