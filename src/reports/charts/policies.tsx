// Bar chart: the share of the bill that each policy saves.
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import { shortCount } from "../../base/figures.ts";
import { maxBy } from "../../base/lists.ts";
import type { PolicyResult } from "../bench/results.ts";
import {
  chooseBaseline,
  forbiddenNote,
  orderedRows,
  STRATEGY_LABELS,
  formatTenths,
  type Baseline,
} from "../bench/words.ts";
import { Frame, px, type PanelProps } from "./frame.tsx";

const LAGAN_POLICIES = new Set(["cold", "auto", "auto-mid-turn", "auto-keep-warm", "auto-proxy"]);
const KEEP_WARM_NOTE = "Keeping the cache warm is --keep-warm, net of its refreshes.";
/** A greater loss would flatten every other bar, so its bar is drawn with a break in it. */
const DEEPEST_LOSS_PERCENT = 30;
const TOP = 72;
const ROW_HEIGHT = 21;
type StrategyRow = PolicyResult & ReturnType<Baseline["against"]>;
const COLUMNS: readonly (readonly [x: number, title: string, cell: (policy: StrategyRow) => string])[] = [
  [715, "summaries", (policy) => String(policy.summaries ?? "")],
  [800, "mean context", (policy) => shortCount(policy.meanContextTokens)],
  [860, "dearer", (policy) => String(policy.dearer)],
  [936, "worst", (policy) => formatTenths(policy.worst)],
];

export function Policies({ results, theme }: PanelProps): VNode {
  const baseline = chooseBaseline(results);
  const rows = orderedRows(results)
    .filter(({ name }) => name !== baseline.row)
    .map((policy): StrategyRow => ({ ...policy, ...baseline.against(policy) }));
  const worstLoss = maxBy(rows, ({ saved }) => -saved);
  const loss = Math.min(DEEPEST_LOSS_PERCENT, worstLoss);
  const x = scaleLinear([-loss, maxBy(rows, ({ saved }) => saved, 1)], [250, 610]).clamp(true);
  const zero = px(x(0));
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
        const { name, saved, forbiddenSessions } = policy;
        const hue = LAGAN_POLICIES.has(name) ? theme.blue : theme.grey;
        const end = px(x(saved));
        return (
          <g
            transform={`translate(0 ${TOP + i * ROW_HEIGHT})`}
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
              fill={saved < 0 ? theme.red : hue}
            />
            {saved < -loss && (
              <path d={`M${end + 14} 20l6 -19m1 19l6 -19`} stroke={theme.paper} stroke-width={3} />
            )}
            <text x={saved < 0 ? end - 6 : end + 6} y={15} text-anchor={saved < 0 ? "end" : "start"}>
              {formatTenths(saved)}
            </text>
            {COLUMNS.map(([at, , cell]) => (
              <text x={at} y={15} text-anchor="end">
                {cell(policy)}
              </text>
            ))}
          </g>
        );
      })}
      <line x1={zero} x2={zero} y1={TOP} y2={TOP + rows.length * ROW_HEIGHT} stroke={theme.faint} />
      <text x={24} y={TOP + rows.length * ROW_HEIGHT + 18}>
        {[forbiddenNote(results), rows.some(({ name }) => name === "auto-keep-warm") && KEEP_WARM_NOTE]
          .filter(Boolean)
          .join(" ")}
      </text>
    </Frame>
  );
}
