// Scatter plot: how many requests each session's trim takes to pay for itself.
import { scaleLinear, scaleLog } from "d3-scale";
import type { VNode } from "preact";
import { shortCount } from "../../base/figures.ts";
import { maxBy } from "../../base/lists.ts";
import { Axes, Frame, PLOT, profileColours, px, type PanelProps } from "./frame.tsx";

/** "Never" has a row of its own, this far above the scale. */
const NEVER_GAP = 28;

export function BreakEven({ results: { sessions }, theme }: PanelProps): VNode {
  const colours = profileColours(theme);
  const slowest = maxBy(sessions, ({ breakEven }) => breakEven ?? 1, 100);
  const decades = Math.ceil(Math.log10(slowest));
  const x = scaleLinear([0, 100], [PLOT.left + 8, PLOT.right]).clamp(true);
  const y = scaleLog([1, 10 ** decades], [PLOT.bottom, PLOT.top + NEVER_GAP]).clamp(true);
  const powers = Array.from({ length: decades + 1 }, (_, power) => 10 ** power);
  return (
    <Frame
      theme={theme}
      title="Break-even against reduction"
      note="One dot a session, trimmed on a warm cache. Uncapped."
      keys={Object.entries(colours)}
    >
      <Axes
        theme={theme}
        x={x.ticks(5).map((tick) => [x(tick), `${tick}%`])}
        y={[...powers.map((tick) => [y(tick), shortCount(tick)] as const), [PLOT.top, "never"]]}
        xTitle="reduction"
        yTitle="requests to break even"
      />
      {sessions.map(({ reductionPercent, breakEven, profile }) => (
        <circle
          cx={px(x(reductionPercent))}
          cy={breakEven === null ? PLOT.top : px(y(breakEven))}
          r={4}
          fill={colours[profile]}
          fill-opacity={0.8}
          stroke={theme.paper}
          stroke-width={0.6}
        />
      ))}
    </Frame>
  );
}
