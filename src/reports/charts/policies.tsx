// Bar chart: the share of the bill that each policy saves.
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import { shortCount } from "../../base/figures.ts";
import type { StrategyName } from "../../core/replay/strategies.ts";
import type { PolicyResult } from "../bench/results.ts";
import {
  baselineOf,
  forbiddenNote,
  orderedRows,
  STRATEGY_LABELS,
  tenths,
  type Baseline,
} from "../bench/words.ts";
import { Frame, largest, px, type PanelProps } from "./frame.tsx";

const LAGAN_POLICIES: ReadonlySet<StrategyName> = new Set([
  "cold",
  "auto",
  "auto-mid-turn",
  "auto-keep-warm",
  "auto-proxy",
]);
const KEEP_WARM_NOTE = "Keeping the cache warm is --keep-warm, net of its refreshes.";
/** A greater loss would flatten every other bar, so its bar is drawn with a break in it. */
const DEEPEST_LOSS_PERCENT = 30;
const TOP = 72;
const ROW = 21;
type Row = PolicyResult & ReturnType<Baseline["against"]>;
const COLUMNS: readonly (readonly [x: number, title: string, cell: (policy: Row) => string])[] = [
  [715, "summaries", (policy) => String(policy.summaries ?? "")],
  [800, "mean context", (policy) => shortCount(policy.meanContextTokens)],
  [860, "dearer", (policy) => String(policy.dearer)],
  [936, "worst", (policy) => tenths(policy.worst)],
];

export function Policies({ results, theme }: PanelProps): VNode {
  const baseline = baselineOf(results);
  const rows = orderedRows(results)
    .filter(({ name }) => name !== baseline.row)
    .map((policy): Row => ({ ...policy, ...baseline.against(policy) }));
  const saved = rows.map((row) => row.saved);
  const loss = Math.min(
    DEEPEST_LOSS_PERCENT,
    largest(
      saved.map((value) => -value),
      0,
    ),
  );
  const x = scaleLinear([-loss, largest(saved, 1)], [250, 610]).clamp(true);
  const zero = px(x(0));
  const colour = ({ name, saved: savedPercent }: Row): string =>
    savedPercent < 0 ? theme.red : LAGAN_POLICIES.has(name) ? theme.blue : theme.grey;
  return (
    <Frame
      theme={theme}
      title={`Share of the bill saved, against ${baseline.words}`}
      note="Output included. Dearer counts sessions whose bill rises by over 2%; worst is the lowest saving."
    >
      {COLUMNS.map(([at, title]) => (
        <text x={at} y={TOP - 8} text-anchor="end">
          {title}
        </text>
      ))}
      {rows.map((policy, i) => {
        const { name, saved: savedPercent, forbiddenSessions } = policy;
        const end = px(x(savedPercent));
        return (
          <g
            transform={`translate(0 ${TOP + i * ROW})`}
            fill={theme.ink}
            font-size={12}
            font-weight={name === "auto" ? "bold" : undefined}
          >
            <line x1={24} x2={936} stroke={theme.grid} />
            <text x={24} y={15}>
              {STRATEGY_LABELS[name] + (forbiddenSessions > 0 ? " *" : "")}
            </text>
            <rect
              x={Math.min(zero, end)}
              y={3}
              width={px(Math.abs(end - zero))}
              height={15}
              fill={colour(policy)}
            />
            {savedPercent < -loss && (
              <path d={`M${end + 14} 20l6 -19m1 19l6 -19`} stroke={theme.paper} stroke-width={3} />
            )}
            <text
              x={savedPercent < 0 ? end - 6 : end + 6}
              y={15}
              text-anchor={savedPercent < 0 ? "end" : "start"}
            >
              {tenths(savedPercent)}
            </text>
            {COLUMNS.map(([at, , cell]) => (
              <text x={at} y={15} text-anchor="end">
                {cell(policy)}
              </text>
            ))}
          </g>
        );
      })}
      <line x1={zero} x2={zero} y1={TOP} y2={TOP + rows.length * ROW} stroke={theme.faint} />
      <text x={24} y={TOP + rows.length * ROW + 18}>
        {[forbiddenNote(results), rows.some(({ name }) => name === "auto-keep-warm") && KEEP_WARM_NOTE]
          .filter(Boolean)
          .join(" ")}
      </text>
    </Frame>
  );
}
