// Stacked bars: what each session's window holds.
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import type { Composition } from "../../core/conversation/composition.ts";
import { shortCount } from "../../base/figures.ts";
import { plural } from "../../base/text.ts";
import { Axes, Frame, largest, PLOT, px, type PanelProps } from "./frame.tsx";
import { PARTS } from "./theme.ts";

const WIDEST_BAR = 60;

const heightOf = (composition: Composition, parts = PARTS.length): number =>
  PARTS.slice(0, parts).reduce((sum, [part]) => sum + Math.max(0, composition[part]), 0);

export function ContextComposition({ results: { sessions }, theme }: PanelProps): VNode {
  const bars = sessions.map(({ composition }) => composition).toSorted((a, b) => heightOf(b) - heightOf(a));
  const y = scaleLinear(
    [
      0,
      largest(
        bars.map((bar) => heightOf(bar)),
        1000,
      ),
    ],
    [PLOT.bottom, PLOT.top],
  ).nice(4);
  const slot = (PLOT.right - PLOT.left) / bars.length;
  const width = Math.min(WIDEST_BAR, slot > 3 ? slot * 0.8 : slot);
  const band = (part: number): string =>
    bars
      .map((bar, i) => {
        const left = PLOT.left + i * slot + (slot - width) / 2;
        return `M${px(left)} ${px(y(heightOf(bar, part)))}H${px(left + width)}V${px(y(heightOf(bar, part + 1)))}H${px(left)}z`;
      })
      .join("");
  return (
    <Frame
      theme={theme}
      title="What the context holds"
      note="Each session as it ended. The parts are estimated."
      keys={PARTS.map(([, label, hue]) => [label, theme[hue]])}
    >
      <Axes
        theme={theme}
        x={[]}
        y={y.ticks(4).map((tick) => [y(tick), shortCount(tick)])}
        xTitle={plural(bars.length, "session") + (bars.length > 1 ? ", largest first" : "")}
        yTitle="tokens"
      />
      {PARTS.map(([, , hue], part) => (
        <path d={band(part)} fill={theme[hue]} />
      ))}
    </Frame>
  );
}
