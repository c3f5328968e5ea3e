// Line chart: the cost of a typical session as it goes on, whole and trimmed.
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import { formatThousands } from "../../base/text.ts";
import type { SessionResult } from "../bench/results.ts";
import { Axes, Frame, PLOT, px, type PanelProps } from "./frame.tsx";

const order = ({ breakEven }: SessionResult): number => breakEven ?? Number.MAX_VALUE;

export function CumulativeCost({ results: { sessions }, theme }: PanelProps): VNode | null {
  const session = sessions.toSorted((a, b) => order(a) - order(b))[sessions.length >> 1];
  if (!session) return null;
  const { requestUsd, penaltyUsd, savedPerRequestUsd, breakEven } = session;
  const x = scaleLinear([0, Math.max(20, 2.5 * (breakEven ?? 20))], [PLOT.left, PLOT.right]).nice(5);
  const last = x.domain()[1]!;
  const whole = (requests: number): number => requests * requestUsd;
  const trimmed = (requests: number): number =>
    requests && whole(requests) + penaltyUsd - (requests - 1) * savedPerRequestUsd;
  const y = scaleLinear([0, Math.max(0.01, whole(last), trimmed(last))], [PLOT.bottom, PLOT.top]).nice(4);
  const withCents = y.ticks(4)[1]! < 0.01 ? "$.3f" : "$,.2f";
  const usd = y.tickFormat(4, y.ticks(4).every(Number.isInteger) ? "$,d" : withCents);
  const line = (cost: (requests: number) => number): string =>
    [0, 1, last].map((requests) => `${px(x(requests))},${px(y(cost(requests)))}`).join(" ");
  return (
    <Frame
      theme={theme}
      title="Cumulative cost after one trim"
      note={`${sessions.length > 1 ? "The session with the median break-even. " : ""}Input only, warm cache, no recalls.`}
      keys={[
        ["left whole", theme.grey],
        ["trimmed", theme.blue],
      ]}
    >
      <Axes
        theme={theme}
        x={x.ticks(5).map((tick) => [x(tick), formatThousands(tick)])}
        y={y.ticks(4).map((tick) => [y(tick), usd(tick)])}
        xTitle="further requests"
        yTitle="cost"
      />
      <polyline points={line(whole)} fill="none" stroke={theme.grey} stroke-width={2.5} />
      <polyline points={line(trimmed)} fill="none" stroke={theme.blue} stroke-width={2.5} />
      {breakEven !== null && (
        <g transform={`translate(${px(x(breakEven))} 0)`}>
          <line y1={PLOT.top} y2={PLOT.bottom} stroke={theme.faint} stroke-dasharray="3 3" />
          <circle cy={px(y(trimmed(breakEven)))} r={4} fill={theme.ink} />
        </g>
      )}
      <text x={px(x(breakEven ?? 0)) + 6} y={PLOT.top + 15} fill={theme.ink}>
        {breakEven === null ? "never breaks even" : `breaks even at request ${formatThousands(breakEven)}`}
      </text>
    </Frame>
  );
}
