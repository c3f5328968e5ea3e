// Every table of the dashboard, and the parts that go with lists.
import { Fragment, type ComponentChildren, type VNode } from "preact";
import { useState } from "preact/hooks";
import { maxBy } from "../../../base/lists.ts";
import { formatThousands } from "../../../base/text.ts";
import { Bar } from "./figures.tsx";
import { Card } from "./layout.tsx";

/**
 * For example `["Saved", "number", (cut) => formatPrice(cut.savedUsd)]`. A table whose titles are all empty has no head.
 * The classes are in page.css: `wide` takes the spare width, `number` aligns right, and `minor` hides in a narrow window.
 */
export type Column<Row> = readonly [
  title: ComponentChildren,
  classes: string,
  cell: (row: Row) => ComponentChildren,
  sorted?: "ascending" | "descending",
];

interface TableProps<Row> {
  readonly label?: string;
  readonly rows: readonly Row[];
  readonly columns: readonly Column<Row>[];
  /** Lets a row keep its focus and state when others arrive above it. */
  readonly rowKey?: (row: Row) => string;
  readonly isBold?: (row: Row) => boolean;
  /** What is unfolded under a row, across all columns. */
  readonly below?: (row: Row) => ComponentChildren;
  /** How many rows show at first. A button then multiplies that by `growth`, which is Infinity to show all. */
  readonly firstRows?: number;
  readonly growth?: number;
  readonly moreLabel?: string;
}

/** A title is aligned, hidden and wrapped with its cells, but does not take their width or colour. */
const TITLE_CLASSES = /\b(?:number|minor|words)\b/g;

export function Table<Row>(props: TableProps<Row>): VNode {
  const { label, rows, columns, rowKey, isBold, below, firstRows = Infinity, growth = 2, moreLabel } = props;
  const [limit, setLimit] = useState(firstRows);
  return (
    <>
      <table aria-label={label}>
        {columns.some(([title]) => title) && (
          <thead>
            <tr>
              {columns.map(([title, classes, , sorted]) => (
                <th class={classes.match(TITLE_CLASSES)?.join(" ")} aria-sort={sorted}>
                  {title}
                </th>
              ))}
            </tr>
          </thead>
        )}
        <tbody>
          {rows.slice(0, limit).map((row) => {
            const unfolded = below?.(row);
            return (
              <Fragment key={rowKey?.(row)}>
                <tr class={isBold?.(row) ? "chosen" : undefined}>
                  {columns.map(([, classes, cell]) => (
                    <td class={classes}>{cell(row)}</td>
                  ))}
                </tr>
                {unfolded && (
                  <tr>
                    <td colSpan={columns.length} class="wide wraps">
                      {unfolded}
                    </td>
                  </tr>
                )}
              </Fragment>
            );
          })}
        </tbody>
      </table>
      {rows.length > limit && <More show={() => setLimit(limit * growth)} label={moreLabel} />}
    </>
  );
}

const TOP_ROWS = 8;

export type TopRow = readonly [name: ComponentChildren, size: number, figure: string];

/** A card with the first few rows, each with a bar, and a button for the rest. */
export function Top({ title, rows }: { title: string; rows: readonly TopRow[] }): VNode {
  const peak = maxBy(rows, ([, size]) => size);
  const columns: Column<TopRow>[] = [
    ["", "wide", ([name]) => name],
    ["", "", ([, size]) => <Bar share={size / peak} />],
    ["", "number", ([, , figure]) => figure],
  ];
  const more = `and ${formatThousands(rows.length - TOP_ROWS)} more`;
  return (
    <Card title={title}>
      <Table
        label={title}
        rows={rows}
        columns={columns}
        firstRows={TOP_ROWS}
        growth={Infinity}
        moreLabel={more}
      />
    </Card>
  );
}

/** A row's main link, which the keys j and k move between. */
export function RowLink({ to, children }: { to: string; children: ComponentChildren }): VNode {
  return (
    <a href={to} data-row>
      {children}
    </a>
  );
}

const ROWS = "tbody > tr, .hits > li";

function focusFirstNewRow(list: Element): void {
  const known = new Set(list.querySelectorAll(ROWS));
  const observer = new MutationObserver(() => {
    const row = [...list.querySelectorAll<HTMLElement>(ROWS)].find((each) => !known.has(each));
    if (!row) return;
    observer.disconnect();
    const link = row.querySelector<HTMLElement>("a, button");
    if (!link) row.tabIndex = -1;
    (link ?? row).focus();
  });
  observer.observe(list, { childList: true, subtree: true });
}

/** The button under a list that lengthens it. It passes the focus to the first new row, since it may itself go. */
export function More({ show, label = "Show more" }: { show: () => void; label?: string }): VNode {
  function lengthen({ currentTarget }: { currentTarget: HTMLElement }): void {
    focusFirstNewRow(currentTarget.parentElement!);
    show();
  }
  return <button onClick={lengthen}>{label}</button>;
}
