// Histogram: how much one trim removes from each session.
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import { maxBy } from "../../base/lists.ts";
import { formatThousands } from "../../base/text.ts";
import { Axes, Frame, PLOT, profileColours, px, type PanelProps } from "./frame.tsx";

const BINS = 10;

export function Reduction({ results: { sessions, profiles }, theme }: PanelProps): VNode {
  const keys = Object.entries(profileColours(theme));
  const findBin = (percent: number): number =>
    Math.max(0, Math.min(BINS - 1, Math.floor((percent * BINS) / 100)));
  const bins = Array.from({ length: BINS }, (_, bin) =>
    sessions.filter(({ reductionPercent }) => findBin(reductionPercent) === bin),
  );
  const x = scaleLinear([0, 100], [PLOT.left, PLOT.right]).clamp(true);
  const fullest = maxBy(bins, (bin) => bin.length, 4);
  const y = scaleLinear([0, fullest], [PLOT.bottom, PLOT.top]).nice(4);
  const width = (PLOT.right - PLOT.left) / BINS;
  const median = profiles.find(({ profile }) => profile === "all")?.reductionPercent.median ?? 0;
  const middle = px(x(median));
  return (
    <Frame
      theme={theme}
      title="How much one trim removes"
      note={`Median ${Math.round(median)}% of the context, estimated.`}
      keys={keys}
    >
      <Axes
        theme={theme}
        x={x.ticks(5).map((tick) => [x(tick), `${tick}%`])}
        y={y.ticks(4).map((tick) => [y(tick), formatThousands(tick)])}
        xTitle="reduction"
        yTitle="sessions"
      />
      {bins.flatMap((bin, i) => {
        let below = 0;
        return keys.map(([name, colour]) => {
          const count = bin.filter(({ profile }) => profile === name).length;
          below += count;
          return (
            count > 0 && (
              <rect
                x={px(PLOT.left + i * width + 1)}
                y={px(y(below))}
                width={px(width - 2)}
                height={px(y(0) - y(count))}
                fill={colour}
              />
            )
          );
        });
      })}
      <line
        x1={middle}
        x2={middle}
        y1={PLOT.top}
        y2={PLOT.bottom}
        stroke={theme.ink}
        stroke-dasharray="3 3"
      />
    </Frame>
  );
}
