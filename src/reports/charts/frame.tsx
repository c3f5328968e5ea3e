// The parts that every panel shares: a heading, axes and a legend.
import type { ComponentChildren, VNode } from "preact";
import type { BenchResults, SessionResult } from "../bench/results.ts";
import type { Theme } from "./theme.ts";

export interface PanelProps {
  readonly results: BenchResults;
  readonly theme: Theme;
}

export const PANEL = { width: 480, height: 330 };
/** The plotting area of a panel. */
export const PLOT = { left: 76, right: 456, top: 82, bottom: 282 };

type LegendKey = readonly [label: string, colour: string];

export function profileColours(theme: Theme): Record<SessionResult["profile"], string> {
  return { "tool-heavy": theme.blue, mixed: theme.orange, conversational: theme.green };
}

/** Rounds a coordinate, which keeps the files small and the same on every machine. */
export const px = (value: number): number => Math.round(value * 10) / 10 || 0;

/** Estimates a label's width in a wide font, since SVG cannot measure text. */
const estimateWidth = (label: string): number =>
  label.length * 7.2 - (label.match(/[fijlrt -]/g)?.length ?? 0) * 3.4;

function Legend({ keys }: { keys: readonly LegendKey[] }): VNode {
  let x = 24;
  const items = keys.map(([label, colour]) => {
    const at = x;
    x += 23 + estimateWidth(label);
    return (
      <g transform={`translate(${px(at)} 57)`}>
        <rect width={9} height={9} rx={2} fill={colour} />
        <text x={13} y={8.5}>
          {label}
        </text>
      </g>
    );
  });
  return <g>{items}</g>;
}

interface FrameProps {
  readonly theme: Theme;
  readonly title: string;
  readonly note: string;
  readonly keys?: readonly LegendKey[];
  readonly children?: ComponentChildren;
}

export function Frame({ theme, title, note, keys = [], children }: FrameProps): VNode {
  return (
    <g fill={theme.faint} font-size={11}>
      <text x={24} y={26} font-size={14} font-weight="bold" fill={theme.ink}>
        {title}
      </text>
      <text x={24} y={44}>
        {note}
      </text>
      <Legend keys={keys} />
      {children}
    </g>
  );
}

type Tick = readonly [position: number, label: string];

interface AxesProps {
  readonly theme: Theme;
  readonly x: readonly Tick[];
  readonly y: readonly Tick[];
  readonly xTitle: string;
  readonly yTitle: string;
}

export function Axes({ theme, x, y, xTitle, yTitle }: AxesProps): VNode {
  const { left, right, top, bottom } = PLOT;
  return (
    <g>
      {y.map(([at, label]) => (
        <g transform={`translate(0 ${px(at)})`}>
          <line x1={left} x2={right} stroke={theme.grid} />
          <text x={left - 6} y={4} text-anchor="end">
            {label}
          </text>
        </g>
      ))}
      {x.map(([at, label]) => (
        <text x={px(at)} y={bottom + 16} text-anchor="middle">
          {label}
        </text>
      ))}
      <line x1={left} x2={right} y1={bottom} y2={bottom} stroke={theme.grey} />
      <text x={(left + right) / 2} y={bottom + 34} text-anchor="middle">
        {xTitle}
      </text>
      <text transform={`translate(32 ${(top + bottom) / 2}) rotate(-90)`} text-anchor="middle">
        {yTitle}
      </text>
    </g>
  );
}
