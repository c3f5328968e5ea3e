// What every request carries before a word is said, and what can be done about it.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { dollars, percent, shortCount } from "../../../base/figures.ts";
import { grouped, inert, plural } from "../../../base/text.ts";
import { describeMeter } from "../../../core/billing/meter.ts";
import type { DietItem, DietReport } from "../../../reports/diet/diet.ts";
import { Command } from "../parts/command.tsx";
import { Tile } from "../parts/figures.tsx";
import { More } from "../parts/more.tsx";
import { Caveats, Loaded, NoSessions } from "../parts/states.tsx";
import { useReport } from "../report.ts";
import { ago } from "../time.ts";

const ACTIONS: Partial<Record<DietItem["action"], string>> = {
  defer: "Load only when asked for",
  shorten: "List by name alone",
  "turn-off": "Never used: can be turned off",
};

const PAGE = 20;

function Table({ label, items, last }: { label: string; items: readonly DietItem[]; last: string }): VNode {
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          <th>Item</th>
          <th class="number">Tokens</th>
          <th class="number minor">Uses</th>
          <th class="number minor">Last used</th>
          <th class="number">Cost</th>
          <th class="words">{last}</th>
        </tr>
      </thead>
      <tbody>
        {items.map(({ kind, name, tokens, uses, lastUsedAt, usd, action, why }) => (
          <tr>
            <td class="wide">
              <span class="badge">{kind}</span> {inert(name)}
            </td>
            <td class="number">{shortCount(tokens)}</td>
            <td class="number minor">{action !== "show" && grouped(uses)}</td>
            <td class="number minor faint">{ago(lastUsedAt)}</td>
            <td class="number">{dollars(usd)}</td>
            <td class={ACTIONS[action] ? "words reason good" : "words reason faint"}>
              {ACTIONS[action] ?? why}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Items({ items, totals, sessions, meter }: DietReport): VNode {
  const [limit, setLimit] = useState(PAGE);
  const actions = items.filter(({ action }) => ACTIONS[action]);
  const rest = items.filter(({ action }) => !ACTIONS[action]);
  return (
    <>
      <div class="tiles">
        <Tile label="Carrying these cost" value={dollars(totals.usd)}>
          In {plural(sessions, "session")}; estimated, at {describeMeter(meter)}.
        </Tile>
        <Tile label="Spent on what was never used" value={percent(totals.neverUsedUsd, totals.usd)} />
        <Tile label="The diet would have saved" value={dollars(totals.savedUsd)}>
          {totals.savedTokens > 0 &&
            `Modelled: up to ${shortCount(totals.savedTokens)} tokens off each request, with everything still in reach.`}
        </Tile>
      </div>
      <section class="card">
        <h2>
          What to do <small>{actions.length > 0 && plural(actions.length, "change")}</small>
        </h2>
        {totals.savedTokens > 0 && <Command text="lagan diet --all --apply" here />}
        {actions.length > 0 ? (
          <Table label="Actions" items={actions} last="Change" />
        ) : (
          <p class="faint">Nothing is worth changing now.</p>
        )}
      </section>
      {rest.length > 0 && (
        <section class="card">
          <h2>
            Left as it is <small>{plural(rest.length, "item")}, dearest first</small>
          </h2>
          <Table label="Items" items={rest.slice(0, limit)} last="Why" />
          {rest.length > limit && <More show={() => setLimit(limit * 4)} />}
        </section>
      )}
    </>
  );
}

export function Diet(): VNode {
  return (
    <>
      <div class="heading">
        <h1>Diet</h1>
        <span class="faint">What every request carries before a word is said.</span>
      </div>
      <Loaded report={useReport("diet", {}, { everyMs: 10_000 })} doing="Reading listings">
        {(report) => (
          <>
            {report.items.length > 0 ? (
              <Items {...report} />
            ) : (
              <NoSessions title="No session records what it was offered" />
            )}
            <Caveats of={report} />
          </>
        )}
      </Loaded>
    </>
  );
}
