// What every request carries before a word is said, and what can be done about it.
import type { VNode } from "preact";
import { dollars, percent, shortCount } from "../../../base/figures.ts";
import { formatThousands, inert, plural } from "../../../base/text.ts";
import { describeMeter } from "../../../core/billing/meter.ts";
import type { DietItem, DietReport } from "../../../reports/diet/diet.ts";
import { Command } from "../parts/command.tsx";
import { Card, Heading, Tile } from "../parts/layout.tsx";
import { LoadedWithNotes, NoSessions } from "../parts/states.tsx";
import { Table, type Column } from "../parts/table.tsx";
import { useReport } from "../report.ts";
import { ago } from "../time.ts";

const ACTIONS: Partial<Record<DietItem["action"], string>> = {
  defer: "Load only when asked for",
  shorten: "List by name alone",
  "turn-off": "Never used: can be turned off",
};

const PAGE = 20;

const itemName = ({ kind, name }: DietItem): VNode => (
  <>
    <span class="badge">{kind}</span> {inert(name)}
  </>
);

const ITEM_COLUMNS: Column<DietItem>[] = [
  ["Item", "wide", itemName],
  ["Tokens", "number", ({ tokens }) => shortCount(tokens)],
  ["Uses", "number minor", ({ action, uses }) => action !== "show" && formatThousands(uses)],
  ["Last used", "number minor faint", ({ lastUsedAt }) => ago(lastUsedAt)],
  ["Cost", "number", ({ usd }) => dollars(usd)],
];
const CHANGE: Column<DietItem> = ["Change", "words reason good", ({ action }) => ACTIONS[action]];
const WHY: Column<DietItem> = ["Why", "words reason faint", ({ why }) => why];

function Items({ items, totals, sessions, meter }: DietReport): VNode {
  if (items.length === 0) return <NoSessions title="No session records what it was offered" />;
  const actions = items.filter(({ action }) => ACTIONS[action]);
  const rest = items.filter(({ action }) => !ACTIONS[action]);
  return (
    <>
      <div class="tiles">
        <Tile title="Carrying these cost" value={dollars(totals.usd)}>
          In {plural(sessions, "session")}; estimated, at {describeMeter(meter)}.
        </Tile>
        <Tile title="Spent on what was never used" value={percent(totals.neverUsedUsd, totals.usd)} />
        <Tile title="The diet would have saved" value={dollars(totals.savedUsd)}>
          {totals.savedTokens > 0 &&
            `Modelled: up to ${shortCount(totals.savedTokens)} tokens off each request, with everything still in reach.`}
        </Tile>
      </div>
      <Card title="What to do" note={actions.length > 0 && plural(actions.length, "change")}>
        {totals.savedTokens > 0 && <Command text="lagan diet --all --apply" here />}
        {actions.length > 0 ? (
          <Table label="Actions" rows={actions} columns={[...ITEM_COLUMNS, CHANGE]} />
        ) : (
          <p class="faint">Nothing is worth changing now.</p>
        )}
      </Card>
      {rest.length > 0 && (
        <Card title="Left as it is" note={`${plural(rest.length, "item")}, dearest first`}>
          <Table label="Items" rows={rest} columns={[...ITEM_COLUMNS, WHY]} firstRows={PAGE} growth={4} />
        </Card>
      )}
    </>
  );
}

export function Diet(): VNode {
  return (
    <>
      <Heading title="Diet" note="What every request carries before a word is said." />
      <LoadedWithNotes report={useReport("diet", {}, { everyMs: 10_000 })} doing="Reading listings">
        {(report) => <Items {...report} />}
      </LoadedWithNotes>
    </>
  );
}
