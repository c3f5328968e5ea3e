// The window's parts as nested areas. Each leads one level down, and the last level to the text.
import { hierarchy, treemap, type HierarchyRectangularNode } from "d3-hierarchy";
import type { VNode } from "preact";
import { percent } from "../../../base/figures.ts";
import { sumBy, getOrInsert } from "../../../base/lists.ts";
import { formatThousands, inert, pathTail } from "../../../base/text.ts";
import type { ContextReport, Part } from "../../../reports/context/context.ts";
import { basisWord, lastSegment } from "../../../reports/words.ts";
import { Bar, Counted, formatTokens } from "../parts/figures.tsx";
import { useWidth } from "../parts/plot.tsx";
import { RowLink, Table, Top, type TopRow } from "../parts/table.tsx";
import { hrefWith, wellFormed, type Route } from "../route.ts";
import { PAGE_THEME } from "../theme.ts";
import { Passages } from "./passages.tsx";

const COLOURS = new Map([
  ["conversation", PAGE_THEME.green],
  ["injected context", PAGE_THEME.orange],
  ["thinking", PAGE_THEME.pink],
  ["tool traffic", PAGE_THEME.blue],
]);
const HEIGHT = 380;
const TITLE_PX = 24;
/** A cell that is higher than this has room for its figure under its name. */
const TWO_LINES_PX = 42;
/** Smaller parts would be specks; the table has them all. */
const MOST_CELLS = 48;
const TABLE_ROWS = 12;

type Link = (names: readonly string[]) => string;

interface LevelProps {
  readonly part: Part;
  readonly trail: readonly string[];
  readonly link: Link;
}

const sectionColour = ([section = ""]: readonly string[]): string => COLOURS.get(section) ?? PAGE_THEME.grey;
const isPath = (name: string): boolean => /^(?:[A-Za-z]:|[~.]*)[/\\]|^\S*[/\\]\S*$/.test(name);
/** A path is shortened to its end, which says the most. */
const longName = (name: string): string => (isPath(name) ? pathTail(name, 100) : inert(name));
const shortName = (name: string): string =>
  inert(isPath(name) ? lastSegment(name) : name.replace(/^mcp__.*__/, ""));

/** The parts large enough to draw, and one nameless part for the rest. */
function drawableParts({ parts = [], tokens }: Part, levels: number): Part[] {
  const shown = parts
    .filter((part) => part.tokens > 0)
    .toSorted((a, b) => b.tokens - a.tokens)
    .slice(0, MOST_CELLS);
  const rest = tokens - sumBy(shown, (part) => part.tokens);
  return [
    ...shown.map((part) => ({
      ...part,
      parts: levels > 1 && part.parts ? drawableParts(part, levels - 1) : undefined,
    })),
    ...(rest > 0 ? [{ name: "", tokens: rest, basis: "estimated" } as const] : []),
  ];
}

type Area = HierarchyRectangularNode<Part>;

function drawCell(node: Area, { trail, link }: LevelProps): VNode | null {
  const { x0, x1, y0, y1, data, depth, children } = node;
  const width = x1 - x0;
  const height = y1 - y0;
  if (width < 2 || height < 2) return null;
  const pathFromTop = node.ancestors().toReversed().slice(1);
  const names = [...trail, ...pathFromTop.map((each) => each.data.name)];
  const leafClass = height > TWO_LINES_PX ? "tall" : "";
  const name = data.name || "smaller parts";
  return (
    <a
      class={`cell ${children ? "parent" : leafClass}`}
      href={link(names.filter(Boolean))}
      // Keyboard users have the same links in the table below.
      tabIndex={-1}
      title={`${inert(name)}: ${formatTokens(data)} tokens`}
      style={{
        left: `${x0}px`,
        top: `${y0}px`,
        width: `${width}px`,
        height: `${height}px`,
        "--hue": sectionColour(names),
        zIndex: depth,
      }}
    >
      {width > 60 && height > 20 && (
        <span>
          <b>{shortName(name)}</b> <small>{formatTokens(data)}</small>
        </span>
      )}
    </a>
  );
}

function Areas(level: LevelProps): VNode {
  const { part } = level;
  const [box, width] = useWidth();
  const root = hierarchy<Part>({ ...part, parts: drawableParts(part, 2) }, ({ parts }) => parts).sum(
    ({ parts, tokens }) => (parts ? 0 : tokens),
  );
  const layout = treemap<Part>()
    .size([width, HEIGHT])
    .paddingInner(2)
    .paddingOuter(({ depth }) => (depth === 0 ? 0 : 3))
    .paddingTop(({ depth }) => (depth === 0 ? 0 : TITLE_PX))
    .round(true);
  const areas = layout(root).descendants().slice(1);
  return (
    <div ref={box} class="treemap" style={{ height: `${HEIGHT}px` }} aria-hidden="true">
      {areas.map((node) => drawCell(node, level))}
    </div>
  );
}

function Rows({ part: { parts = [], tokens: whole }, trail, link }: LevelProps): VNode {
  const title = ({ name, count = 0 }: Part): VNode => (
    <Counted
      name={<RowLink to={link([...trail, name])}>{longName(name)}</RowLink>}
      count={count > 1 ? count : undefined}
    />
  );
  return (
    <Table
      label="Parts"
      rows={parts}
      columns={[
        ["", "wide", title],
        [
          "",
          "minor",
          ({ name, tokens }) => <Bar share={tokens / whole} colour={sectionColour([...trail, name])} />,
        ],
        ["", "number faint", ({ tokens }) => percent(tokens, whole)],
        ["", "number", ({ tokens }) => formatThousands(tokens)],
        ["", "faint minor", ({ basis }) => basisWord(basis)],
      ]}
      firstRows={TABLE_ROWS}
      growth={Infinity}
      moreLabel={`Show all ${formatThousands(parts.length)}`}
    />
  );
}

export function Treemap({ context, route }: { context: ContextReport; route: Route }): VNode {
  const link: Link = ([part0, part1, part2]) => hrefWith(route, { part0, part1, part2 });
  const { totalTokens, basis, parts } = context;
  let part: Part = { name: "window", tokens: totalTokens, basis, parts };
  const trail: string[] = [];
  // A live session can lose the part that is open, and then shows the nearest one above.
  for (const wanted of [route.query.part0, route.query.part1, route.query.part2]) {
    const child = part.parts?.find(({ name }) => wellFormed(name) === wanted);
    if (!child) break;
    part = child;
    trail.push(child.name);
  }
  const key = trail.join("\n");
  return (
    <>
      <nav class="trail" aria-label="Level">
        {["window", ...trail].map((name, i) =>
          i === trail.length ? (
            <b>
              {longName(name)} <small>{formatTokens(part)}</small>
            </b>
          ) : (
            <a href={link(trail.slice(0, i))} aria-keyshortcuts={i === trail.length - 1 ? "u" : undefined}>
              {inert(name)}
            </a>
          ),
        )}
      </nav>
      {part.parts ? (
        <>
          <Areas part={part} trail={trail} link={link} />
          <Rows key={key} part={part} trail={trail} link={link} />
        </>
      ) : (
        <Passages key={key} id={context.session.id} trail={trail} />
      )}
    </>
  );
}

/** Adds up each file's tokens, which the treemap divides among the tools that touched the file. */
export function Files({ context, route }: { context: ContextReport; route: Route }): VNode | null {
  const files = new Map<string, { tool: string; tokens: number }[]>();
  for (const tool of context.parts.find(({ name }) => name === "tool traffic")?.parts ?? [])
    for (const { name, tokens, isFile } of tool.parts ?? [])
      if (isFile) getOrInsert(files, name, () => []).push({ tool: tool.name, tokens });
  const rows = Array.from(files, ([file, uses]): TopRow => {
    const tokens = sumBy(uses, (use) => use.tokens);
    const links = uses.map(({ tool }) => (
      <a
        class="badge"
        href={hrefWith(route, { part0: "tool traffic", part1: tool, part2: file })}
        onClick={() => document.querySelector(".trail")?.scrollIntoView()}
      >
        {shortName(tool)}
      </a>
    ));
    return [[pathTail(file, 60), " ", links], tokens, `~${formatThousands(tokens)}`];
  });
  return rows.length > 0 ? <Top title="Tokens by file" rows={rows.toSorted((a, b) => b[1] - a[1])} /> : null;
}
