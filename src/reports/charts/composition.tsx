// Stacked bars: what each session's window holds.
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import type { Composition } from "../../core/conversation/composition.ts";
import { shortCount } from "../../base/figures.ts";
import { maxBy, sumBy } from "../../base/lists.ts";
import { plural } from "../../base/text.ts";
import { Axes, Frame, PLOT, px, type PanelProps } from "./frame.tsx";
import { PARTS } from "./theme.ts";

const WIDEST_BAR = 60;

/** The height of the lowest `parts` parts of a bar, in tokens. */
const height = (composition: Composition, parts = PARTS.length): number =>
  sumBy(PARTS.slice(0, parts), ([part]) => Math.max(0, composition[part]));

export function ContextComposition({ results: { sessions }, theme }: PanelProps): VNode {
  const bars = sessions.map(({ composition }) => composition).toSorted((a, b) => height(b) - height(a));
  const y = scaleLinear([0, maxBy(bars, height, 1000)], [PLOT.bottom, PLOT.top]).nice(4);
  const slot = (PLOT.right - PLOT.left) / bars.length;
  const width = Math.min(WIDEST_BAR, slot > 3 ? slot * 0.8 : slot);
  const band = (part: number): string =>
    bars
      .map((bar, i) => {
        const left = PLOT.left + i * slot + (slot - width) / 2;
        return `M${px(left)} ${px(y(height(bar, part)))}H${px(left + width)}V${px(y(height(bar, part + 1)))}H${px(left)}z`;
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
