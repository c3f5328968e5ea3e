// The cuts that lagan has made and what they saved, and what one session has had cut or folded.
import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { shortBytes, shortCount } from "../../../base/figures.ts";
import { formatThousands, inert, plural } from "../../../base/text.ts";
import { describeMeter } from "../../../core/billing/meter.ts";
import type { SavingsReport } from "../../../reports/cuts/savings.ts";
import type { HoldoutReport } from "../../../reports/cuts/holdout.ts";
import {
  detoursNote,
  dietEffectWords,
  HOLDOUT_BASIS,
  HOLDOUT_COLUMNS,
  holdoutRows,
  holdoutWords,
  shareWords,
  unjoinedNote,
} from "../../../reports/cuts/words.ts";
import type { Answers } from "../../../reports/index.ts";
import {
  KEPT_WARM_BASIS,
  keptWarmWords,
  formatPrice,
  reasonWords,
  savingsWords,
  shortId,
} from "../../../reports/words.ts";
import { Command, About } from "../parts/command.tsx";
import { Card, Empty, Heading } from "../parts/layout.tsx";
import { Loaded, LoadedWithNotes } from "../parts/states.tsx";
import { RowLink, Table, type Column } from "../parts/table.tsx";
import { Recalled } from "../parts/text.tsx";
import { useReport } from "../report.ts";
import { href } from "../route.ts";
import { toMinute } from "../time.ts";

const PAGE = 100;

function Lead(report: SavingsReport): VNode {
  return (
    <>
      <h2 class="lead">{savingsWords(report)}</h2>
      <p>{shareWords(report)}</p>
    </>
  );
}

function Session({ path, at }: { path: readonly [session: string, ...tab: string[]]; at: string }): VNode {
  return (
    <>
      <RowLink to={href(["sessions", ...path])}>
        <code>{shortId(path[0])}</code>
      </RowLink>{" "}
      <span class="faint">{toMinute(at)}</span>
    </>
  );
}

type CutRow = SavingsReport["cuts"][number];

function windowChange({ requests, windowBefore, windowAfter }: CutRow): string {
  const size = (tokens: number | null): string => (tokens === null ? "?" : shortCount(tokens));
  return requests === 0 ? "no request yet" : `${size(windowBefore)} → ${size(windowAfter)}`;
}

const CUT_COLUMNS: Column<CutRow>[] = [
  ["Session", "wide", ({ session, at }) => <Session path={[session, "cuts"]} at={at} />],
  ["Why", "minor", ({ reason }) => reasonWords(reason).findLast(Boolean)],
  ["Window", "number", windowChange],
  ["Requests since", "number minor", ({ requests }) => formatThousands(requests)],
  ["Recalls", "number minor", ({ recalls }) => formatThousands(recalls)],
  ["Saved", "number", ({ savedUsd }) => formatPrice(savedUsd)],
];

const KEPT_WARM_COLUMNS: Column<SavingsReport["keptWarm"][number]>[] = [
  ["Session", "wide", ({ session, at }) => <Session path={[session]} at={at} />],
  ["Agent", "minor", ({ agentId }) => (agentId === null ? "main" : "subagent")],
  ["Refreshes", "number", ({ refreshes }) => formatThousands(refreshes)],
  [
    "Billed",
    "number minor",
    ({ savedUsd, refreshUsd }) => formatPrice(savedUsd === null ? null : refreshUsd),
  ],
  ["Saved", "number", ({ savedUsd }) => formatPrice(savedUsd)],
];

const HOLDOUT_CLASSES = ["wide", "number", "number", "number minor", "number words"];

function Holdout(holdout: HoldoutReport): VNode {
  const rows = holdoutRows(holdout);
  const columns = HOLDOUT_COLUMNS.map((title, i): Column<string[]> => [
    title,
    HOLDOUT_CLASSES[i]!,
    (row) => row[i],
  ]);
  return (
    <Card title="Holdout">
      <p>{holdoutWords(holdout)}</p>
      {rows.length > 0 && <Table label="Holdout" rows={rows} columns={columns} />}
      <p class="faint">{HOLDOUT_BASIS}</p>
    </Card>
  );
}

function Sections(report: Answers["savings"]): VNode {
  const { cuts, keptWarm, holdout, meter } = report;
  const command = useContext(About)?.autopilotCommand;
  const diet = report.diet && dietEffectWords(report.diet);
  return (
    <>
      {cuts.length > 0 && (
        <section class="card">
          <Lead {...report} />
          <p class="faint">
            Modelled against the same requests in a client that summarises, at {describeMeter(meter)}, net of
            rewrites and recalls. Windows are as billed. {detoursNote(report)}
          </p>
          <Table label="Cuts" rows={cuts.toReversed()} columns={CUT_COLUMNS} firstRows={PAGE} />
        </section>
      )}
      {keptWarm.length > 0 && (
        <section class="card">
          {cuts.length === 0 && <Lead {...report} />}
          <p>{keptWarmWords(report)}</p>
          <p class="faint">{KEPT_WARM_BASIS}</p>
          <Table
            label="Kept warm"
            rows={keptWarm.toReversed()}
            columns={KEPT_WARM_COLUMNS}
            firstRows={PAGE}
          />
        </section>
      )}
      {cuts.length + keptWarm.length === 0 && (
        <Empty title="No cuts yet">
          <p>
            The <a href={href(["replay"])}>replay</a> shows what the autopilot would have saved. To turn it
            on:
          </p>
          {command && <Command text={command} />}
        </Empty>
      )}
      {unjoinedNote(report).map((note) => (
        <p class="faint">{note}</p>
      ))}
      {holdout && <Holdout {...holdout} />}
      {diet && (
        <section class="card" aria-label="Diet">
          <b>{diet.lead}</b> {diet.rest}
        </section>
      )}
    </>
  );
}

export function Savings(): VNode {
  return (
    <>
      <Heading title="Savings" />
      <LoadedWithNotes report={useReport("savings")} doing="Weighing the cuts">
        {(report) => <Sections {...report} />}
      </LoadedWithNotes>
    </>
  );
}

/** A session's Cuts tab. Each piece unfolds to its text. */
export function CutContent({ id }: { id: string }): VNode {
  const [open, setOpen] = useState<string | undefined>(undefined);
  const name = (piece: Answers["cuts"]["pieces"][number]): VNode => (
    <>
      <button
        class="link"
        aria-expanded={piece.id === open}
        onClick={() => setOpen(piece.id === open ? undefined : piece.id)}
        data-row
      >
        <code>{piece.id}</code>
      </button>{" "}
      {inert(piece.what)}
    </>
  );
  return (
    <Loaded report={useReport("cuts", { id })} doing="Reading the store">
      {({ pieces }) => (
        <Card title="Cut or folded" note={`${plural(pieces.length, "piece")}, each kept byte for byte`}>
          <Table
            label="Cut content"
            rows={pieces}
            columns={[
              ["", "wide", name],
              ["", "number faint", ({ sizeBytes }) => shortBytes(sizeBytes)],
            ]}
            below={(piece) => piece.id === open && <Recalled id={piece.id} />}
            firstRows={PAGE}
            growth={Infinity}
            moreLabel={`Show all ${formatThousands(pieces.length)}`}
          />
        </Card>
      )}
    </Loaded>
  );
}
