// A card with the first few of some rows, each with a bar, and a button for the rest.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { grouped } from "../../../base/text.ts";
import { Bar } from "./figures.tsx";

const TOP_ROWS = 8;

export type TopRow = readonly [name: ComponentChildren, size: number, figure: string];

export function Top({ title, rows }: { title: string; rows: readonly TopRow[] }): VNode {
  const [all, setAll] = useState(false);
  const shown = all ? rows : rows.slice(0, TOP_ROWS);
  const peak = rows.reduce((most, [, size]) => Math.max(most, size), 0);
  return (
    <section class="card">
      <h2>{title}</h2>
      <table aria-label={title}>
        <tbody>
          {shown.map(([name, size, figure]) => (
            <tr>
              <td class="wide">{name}</td>
              <td>
                <Bar share={size / peak} />
              </td>
              <td class="number">{figure}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {shown.length < rows.length && (
        <button onClick={() => setAll(true)}>and {grouped(rows.length - shown.length)} more</button>
      )}
    </section>
  );
}
