// The size of a session's window at each request, stacked by kind of content.
import { area, curveStepAfter } from "d3-shape";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { maxBy } from "../../../base/lists.ts";
import { PARTS } from "../../../reports/charts/theme.ts";
import { shortCount } from "../../../base/figures.ts";
import { formatThousands, plural } from "../../../base/text.ts";
import type { AuditEvent } from "../../../reports/audit.ts";
import type { WindowChartData, WindowPoint } from "../../../reports/context/window-history.ts";
import { Legend, Swatch } from "../parts/figures.tsx";
import { Plot, PLOT_TOP, type Scales } from "../parts/plot.tsx";
import { href } from "../route.ts";
import { PAGE_THEME } from "../theme.ts";
import { toMinute } from "../time.ts";
import { MARKS, listMarks, type ChartMark } from "./marks.ts";

interface Layer {
  readonly label: string;
  readonly colour: string;
  readonly tokens: (point: WindowPoint) => number;
}

/** The treemap's names for these parts, so that the two agree. */
const FULL_NAMES: Readonly<Record<string, string>> = { prefix: "fixed prefix", conversation: "conversation" };

const LAYERS: readonly Layer[] = [
  ...PARTS.map(([part, label, colour]) => ({
    label: FULL_NAMES[part] ?? label,
    colour: PAGE_THEME[colour],
    tokens: (point: WindowPoint) => point[part],
  })),
  {
    label: "unattributed",
    colour: PAGE_THEME.grid,
    tokens: (point) => PARTS.reduce((rest, [part]) => rest - point[part], point.tokens),
  },
];
const OPEN_MARKS = 6;

function Layers({ points, scales: { x, y } }: { points: readonly WindowPoint[]; scales: Scales }): VNode {
  const paths = useMemo(() => {
    // The last request needs a right edge too.
    const edges = [...points, points.at(-1)!];
    let below = edges.map(() => 0);
    return LAYERS.map(({ tokens }) => {
      const bottoms = below;
      const tops = edges.map((point, i) => below[i]! + tokens(point));
      below = tops;
      const outline = area<number>()
        .x((_, i) => x(i))
        .y0((_, i) => y(bottoms[i]!))
        .y1((top) => y(top));
      return outline.curve(curveStepAfter).digits(1)(tops) ?? "";
    });
  }, [points, x(1), y(1)]);
  return (
    <g>
      {paths.map((path, i) => (
        <path d={path} fill={LAYERS[i]!.colour} />
      ))}
    </g>
  );
}

function Sign({ kind }: Pick<ChartMark, "kind">): VNode {
  return (
    <span class="sign" style={{ color: MARKS[kind].colour }} aria-hidden="true">
      {MARKS[kind].sign}
    </span>
  );
}

interface WindowChartProps {
  readonly session: string;
  readonly history: WindowChartData;
  readonly events: readonly AuditEvent[];
}

export function WindowChart({ session, history, events }: WindowChartProps): VNode {
  const { points } = history;
  const marks = useMemo(() => listMarks(history, events), [history, events]);
  // Requests are numbered as in the proxy's list only if the proxy saw them all. Mixed numberings could run backwards.
  const isListed = points.every(({ listed }) => listed !== undefined);
  const requestNumber = (i: number): string => formatThousands(isListed ? points[i]!.listed! : i + 1);
  const requestName = (i: number): string => {
    const { listed } = points[i]!;
    return `Request ${requestNumber(i)}${isListed || listed === undefined ? "" : ` (the proxy's #${listed})`}`;
  };
  const openRequest = (i: number): void => location.assign(href(["requests", session, points[i]!.listed!]));
  const present = LAYERS.filter(({ tokens }) => points.some((point) => tokens(point) > 0));
  return (
    <>
      <Plot
        label="The window at each request, by kind of content"
        slots={points.length}
        peak={maxBy(points, ({ tokens }) => tokens)}
        xLabel={(i) => (i === 0 ? `request ${requestNumber(i)}` : requestNumber(i))}
        onPick={isListed ? openRequest : undefined}
        numbered
        yLabel={shortCount}
        stops={marks.map(({ request }) => request)}
        draw={(scales) => (
          <>
            <Layers points={points} scales={scales} />
            {marks.map(({ kind, request }) => (
              <g
                class="mark"
                transform={`translate(${scales.x(Math.min(request + 0.5, points.length))} 0)`}
                style={{ color: MARKS[kind].colour }}
              >
                <line y1={PLOT_TOP} y2={scales.y(0)} />
                <text y={kind === "miss" ? PLOT_TOP - 2 : 11} text-anchor="middle">
                  {MARKS[kind].sign}
                </text>
              </g>
            ))}
          </>
        )}
        readout={(i) => (
          <>
            <b>
              {requestName(i)}, {toMinute(points[i]!.at)} <span>{shortCount(points[i]!.tokens)}</span>
            </b>
            {present.toReversed().map(({ label, colour, tokens }) => (
              <div>
                <Swatch colour={colour} />
                {label} <span>~{shortCount(tokens(points[i]!))}</span>
              </div>
            ))}
            {marks
              .filter(({ request }) => request === i)
              .map(({ kind, text }) => (
                <p>
                  <Sign kind={kind} /> {text}
                </p>
              ))}
          </>
        )}
      />
      <Legend keys={present}>
        {[...new Set(marks.map(({ kind }) => kind))].map((kind) => (
          <li>
            <Sign kind={kind} />
            {MARKS[kind].label}
          </li>
        ))}
        <li class="faint">Heights are billed, and their split is estimated.</li>
      </Legend>
      {marks.length > 0 && (
        <details open={marks.length <= OPEN_MARKS}>
          <summary>{plural(marks.length, "mark")}, explained</summary>
          <ul class="marks" aria-label="Marks">
            {marks.map(({ kind, request, text }) => (
              <li>
                <Sign kind={kind} />{" "}
                <span class="faint">
                  {request < points.length ? `${requestName(request)}:` : "Since the last request:"}
                </span>{" "}
                {text}
              </li>
            ))}
          </ul>
        </details>
      )}
    </>
  );
}
