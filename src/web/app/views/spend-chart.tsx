// The overview's stacked bars of spend for each period, by cause.
import type { VNode } from "preact";
import { dollars, shortCount } from "../../../base/figures.ts";
import type { Period, SpendHistory } from "../../../reports/cost/spend-history.ts";
import { Legend, Swatch } from "../parts/figures.tsx";
import { Plot, type Scales } from "../parts/plot.tsx";
import { PAGE_THEME } from "../theme.ts";

/** From the bottom up. A cause is in the first band whose key its own starts with. */
const BANDS = [
  ["carrying", "carrying", PAGE_THEME.blue],
  ["new-input", "new input", PAGE_THEME.sky],
  ["output", "output", PAGE_THEME.green],
  ["refresh", "cache refreshes", PAGE_THEME.pink],
  ["rewrite:idle", "rewrites after idling", PAGE_THEME.orange],
  ["rewrite:", "other rewrites", PAGE_THEME.red],
  ["", "web searches", PAGE_THEME.grey],
] as const;
const WIDEST_BAR = 72;

const bandOf = (cause: string): (typeof BANDS)[number] => BANDS.find(([start]) => cause.startsWith(start))!;
export const causeColour = (cause: string): string => bandOf(cause)[2];

function Stack({ period, i, scales: { x, y } }: { period: Period; i: number; scales: Scales }): VNode {
  const width = Math.min(WIDEST_BAR, (x(1) - x(0)) * 0.8);
  let below = 0;
  return (
    <g>
      {BANDS.map((band) => {
        const usd = period.causes.reduce(
          (sum, cause) => sum + (bandOf(cause.key) === band ? cause.usd : 0),
          0,
        );
        below += usd;
        return (
          usd > 0 && (
            <rect
              x={x(i + 0.5) - width / 2}
              y={y(below)}
              width={width}
              height={y(0) - y(usd)}
              fill={band[2]}
            />
          )
        );
      })}
    </g>
  );
}

export function SpendChart({
  spend: { periods, unit, cost },
  onPick,
}: {
  spend: SpendHistory;
  onPick: (period: Period) => void;
}): VNode {
  const present = BANDS.filter((band) => cost.rows.some(({ key }) => bandOf(key) === band));
  return (
    <>
      <Plot
        label={`Spend for each ${unit}, by cause`}
        slots={periods.length}
        peak={Math.max(...periods.map(({ usd }) => usd))}
        xLabel={(i) => periods[i]!.from.slice(0, unit === "month" ? 7 : 10)}
        yLabel={(usd) => (Number.isInteger(usd) ? `$${shortCount(usd)}` : dollars(usd))}
        onPick={(i) => onPick(periods[i]!)}
        draw={(scales) => periods.map((period, i) => <Stack period={period} i={i} scales={scales} />)}
        readout={(i) => {
          const { from, to, usd, causes } = periods[i]!;
          return (
            <>
              <b>
                {from === to ? from : `${from} to ${to}`} <span>{dollars(usd)}</span>
              </b>
              {causes.map((cause) => (
                <div>
                  <Swatch colour={causeColour(cause.key)} />
                  {cause.name} <span>{dollars(cause.usd)}</span>
                </div>
              ))}
            </>
          );
        }}
      />
      <Legend keys={present.map(([, label, colour]) => [label, colour])} />
    </>
  );
}
