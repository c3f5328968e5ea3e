// The cuts that lagan has made and what they saved, and what one session has had cut or folded.
import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { shortBytes, shortCount } from "../../../base/figures.ts";
import { grouped, inert, plural } from "../../../base/text.ts";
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
import type { DietEffect } from "../../../reports/diet/effect.ts";
import {
  KEPT_WARM_BASIS,
  keptWarmWords,
  price,
  reasonWords,
  savingsWords,
  shortId,
} from "../../../reports/words.ts";
import { machinesNote } from "../../../reports/machines.ts";
import { Command, About } from "../parts/command.tsx";
import { More } from "../parts/more.tsx";
import { Caveats, Empty, Loaded } from "../parts/states.tsx";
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

function Cuts(report: SavingsReport): VNode {
  const [limit, setLimit] = useState(PAGE);
  const size = (tokens: number | null): string => (tokens === null ? "?" : shortCount(tokens));
  return (
    <section class="card">
      <Lead {...report} />
      <p class="faint">
        Modelled against the same requests in a client that summarises, at {describeMeter(report.meter)}, net
        of rewrites and recalls. Windows are as billed. {detoursNote(report)}
      </p>
      <table aria-label="Cuts">
        <thead>
          <tr>
            <th>Session</th>
            <th class="minor">Why</th>
            <th class="number">Window</th>
            <th class="number minor">Requests since</th>
            <th class="number minor">Recalls</th>
            <th class="number">Saved</th>
          </tr>
        </thead>
        <tbody>
          {report.cuts
            .slice(-limit)
            .toReversed()
            .map(({ at, session, reason, windowBefore, windowAfter, requests, recalls, savedUsd }) => (
              <tr>
                <td class="wide">
                  <a href={href(["sessions", session, "cuts"])} data-row>
                    <code>{shortId(session)}</code>
                  </a>{" "}
                  <span class="faint">{toMinute(at)}</span>
                </td>
                <td class="minor">{reasonWords(reason).findLast(Boolean)}</td>
                <td class="number">
                  {requests === 0 ? "no request yet" : `${size(windowBefore)} → ${size(windowAfter)}`}
                </td>
                <td class="number minor">{grouped(requests)}</td>
                <td class="number minor">{grouped(recalls)}</td>
                <td class="number">{price(savedUsd)}</td>
              </tr>
            ))}
        </tbody>
      </table>
      {report.cuts.length > limit && <More show={() => setLimit(limit * 2)} />}
    </section>
  );
}

function KeptWarm(report: SavingsReport): VNode {
  const [limit, setLimit] = useState(PAGE);
  return (
    <section class="card">
      {report.cuts.length === 0 && <Lead {...report} />}
      <p>{keptWarmWords(report)}</p>
      <p class="faint">{KEPT_WARM_BASIS}</p>
      <table aria-label="Kept warm">
        <thead>
          <tr>
            <th>Session</th>
            <th class="minor">Agent</th>
            <th class="number">Refreshes</th>
            <th class="number minor">Billed</th>
            <th class="number">Saved</th>
          </tr>
        </thead>
        <tbody>
          {report.keptWarm
            .slice(-limit)
            .toReversed()
            .map(({ at, session, agentId, refreshes, refreshUsd, savedUsd }) => (
              <tr>
                <td class="wide">
                  <a href={href(["sessions", session])} data-row>
                    <code>{shortId(session)}</code>
                  </a>{" "}
                  <span class="faint">{toMinute(at)}</span>
                </td>
                <td class="minor">{agentId === null ? "main" : "subagent"}</td>
                <td class="number">{grouped(refreshes)}</td>
                <td class="number minor">{price(savedUsd === null ? null : refreshUsd)}</td>
                <td class="number">{price(savedUsd)}</td>
              </tr>
            ))}
        </tbody>
      </table>
      {report.keptWarm.length > limit && <More show={() => setLimit(limit * 2)} />}
    </section>
  );
}

function Holdout(holdout: HoldoutReport): VNode {
  const classOf = (column: number): string =>
    ["wide", "number", "number", "number minor", "number words"][column]!;
  const rows = holdoutRows(holdout);
  return (
    <section class="card">
      <h2>Holdout</h2>
      <p>{holdoutWords(holdout)}</p>
      {rows.length > 0 && (
        <table aria-label="Holdout">
          <thead>
            <tr>
              {HOLDOUT_COLUMNS.map((title, i) => (
                <th class={classOf(i)}>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((cells) => (
              <tr>
                {cells.map((cell, i) => (
                  <td class={classOf(i)}>{cell}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      <p class="faint">{HOLDOUT_BASIS}</p>
    </section>
  );
}

function Diet(effect: DietEffect): VNode {
  const { lead, rest } = dietEffectWords(effect);
  return (
    <section class="card" aria-label="Diet">
      <b>{lead}</b> {rest}
    </section>
  );
}

export function Savings(): VNode {
  const command = useContext(About)?.autopilotCommand;
  return (
    <>
      <div class="heading">
        <h1>Savings</h1>
      </div>
      <Loaded report={useReport("savings")} doing="Weighing the cuts">
        {(report) => (
          <>
            {report.cuts.length > 0 && <Cuts {...report} />}
            {report.keptWarm.length > 0 && <KeptWarm {...report} />}
            {report.cuts.length + report.keptWarm.length === 0 && (
              <Empty title="No cuts yet">
                <p>
                  The <a href={href(["replay"])}>replay</a> shows what the autopilot would have saved. To turn
                  it on:
                </p>
                {command && <Command text={command} />}
              </Empty>
            )}
            {unjoinedNote(report).map((note) => (
              <p class="faint">{note}</p>
            ))}
            {report.holdout && <Holdout {...report.holdout} />}
            {report.diet && <Diet {...report.diet} />}
            {report.machines && <p class="faint">{machinesNote(report, Date.now())}</p>}
            <Caveats of={report} />
          </>
        )}
      </Loaded>
    </>
  );
}

export function CutContent({ id }: { id: string }): VNode {
  const [open, setOpen] = useState<string | undefined>(undefined);
  const [limit, setLimit] = useState(PAGE);
  return (
    <Loaded report={useReport("cuts", { id })} doing="Reading the store">
      {({ pieces }) => (
        <section class="card">
          <h2>
            Cut or folded <small>{plural(pieces.length, "piece")}, each kept byte for byte</small>
          </h2>
          <table aria-label="Cut content">
            <tbody>
              {pieces.slice(0, limit).map((piece) => (
                <>
                  <tr>
                    <td class="wide">
                      <button
                        class="link"
                        aria-expanded={piece.id === open}
                        onClick={() => setOpen(piece.id === open ? undefined : piece.id)}
                        data-row
                      >
                        <code>{piece.id}</code>
                      </button>{" "}
                      {inert(piece.what)}
                    </td>
                    <td class="number faint">{shortBytes(piece.sizeBytes)}</td>
                  </tr>
                  {piece.id === open && (
                    <tr>
                      <td colSpan={2} class="wide wraps">
                        <Recalled id={piece.id} />
                      </td>
                    </tr>
                  )}
                </>
              ))}
            </tbody>
          </table>
          {pieces.length > limit && (
            <button onClick={() => setLimit(Infinity)}>Show all {grouped(pieces.length)}</button>
          )}
        </section>
      )}
    </Loaded>
  );
}
