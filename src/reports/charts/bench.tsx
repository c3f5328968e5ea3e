// A replay's results as SVG: one sheet with every panel, or one file a panel.
import type { ComponentChildren, VNode } from "preact";
import { renderToString } from "preact-render-to-string";
import { plural } from "../../base/text.ts";
import { basisNote, outcomeWords, requestCount } from "../bench/words.ts";
import { PANEL, type PanelProps } from "./frame.tsx";
import { PANELS } from "./panels.ts";

const HEADER_PX = 66;
const FOOTER_PX = 40;
const EMPTY = "No session to replay.";
/** XML has no way to write these, even escaped. */
const NOT_XML = /[\p{Cc}\p{Cs}\ufffe\uffff]/gu;

function chartTitle({ results }: PanelProps): string {
  const { sessions, policies } = results;
  const auto = policies.find(({ name }) => name === "auto");
  if (sessions.length === 0 || !auto) return EMPTY;
  return `${outcomeWords(auto)} on ${plural(sessions.length, "session")} (${requestCount(results)})`;
}

function svg(props: PanelProps, width: number, height: number, children: ComponentChildren): string {
  const empty = props.results.sessions.length === 0;
  const tall = empty ? HEADER_PX : height;
  const picture = (
    <svg
      xmlns="http://www.w3.org/2000/svg"
      width={width}
      height={tall}
      viewBox={`0 0 ${width} ${tall}`}
      role="img"
      font-family="Helvetica, Arial, sans-serif"
    >
      <title>{chartTitle(props)}</title>
      <rect width={width} height={tall} fill={props.theme.paper} />
      {empty ? (
        <text x={24} y={38} font-size={14} fill={props.theme.ink}>
          {EMPTY}
        </text>
      ) : (
        children
      )}
    </svg>
  );
  return `${renderToString(picture).replace(NOT_XML, "\ufffd")}\n`;
}

function Sheet(props: PanelProps): VNode {
  return (
    <g>
      <text x={24} y={36} font-size={20} font-weight="bold" fill={props.theme.ink}>
        {chartTitle(props)}
      </text>
      <text x={24} y={56} font-size={12} fill={props.theme.faint}>
        {basisNote(props.results)}
      </text>
      {PANELS.map(({ Panel, at: [column, row] }) => (
        <g transform={`translate(${column * PANEL.width} ${HEADER_PX + row * PANEL.height})`}>
          <Panel {...props} />
        </g>
      ))}
    </g>
  );
}

export function combinedChart(props: PanelProps): string {
  return svg(props, 2 * PANEL.width, HEADER_PX + 3 * PANEL.height + 8, <Sheet {...props} />);
}

/** One SVG for each panel, with a footer that says what its figures are based on. */
export function panelCharts(props: PanelProps): (readonly [name: string, svg: string])[] {
  const [basis, , ...settings] = basisNote(props.results).split("; ");
  const lines = [`${basis}; ${plural(props.results.sessions.length, "session")};`, settings.join("; ")];
  return PANELS.map(({ name, Panel, columns }) => [
    name,
    svg(props, columns * PANEL.width, PANEL.height + FOOTER_PX, [
      <Panel {...props} />,
      lines.map((line, i) => (
        <text x={24} y={PANEL.height + 12 + i * 14} font-size={10} fill={props.theme.faint}>
          {line}
        </text>
      )),
    ]),
  ]);
}
