// The overview's stacked bars of spend for each period, by cause.
import type { ComponentChildren, VNode } from "preact";
import { dollars, shortCount } from "../../../base/figures.ts";
import { maxBy, sumBy } from "../../../base/lists.ts";
import type { SpendPeriod, SpendHistory } from "../../../reports/cost/spend-history.ts";
import { Legend, Swatch } from "../parts/figures.tsx";
import { Plot, type Scales } from "../parts/plot.tsx";
import { PAGE_THEME } from "../theme.ts";

/** From the bottom up. A cause is in the first band whose prefix its key starts with. */
const BANDS = [
  { prefix: "carrying", label: "carrying", colour: PAGE_THEME.blue },
  { prefix: "new-input", label: "new input", colour: PAGE_THEME.sky },
  { prefix: "output", label: "output", colour: PAGE_THEME.green },
  { prefix: "refresh", label: "cache refreshes", colour: PAGE_THEME.pink },
  { prefix: "rewrite:idle", label: "rewrites after idling", colour: PAGE_THEME.orange },
  { prefix: "rewrite:", label: "other rewrites", colour: PAGE_THEME.red },
  { prefix: "", label: "web searches", colour: PAGE_THEME.grey },
];
const WIDEST_BAR_PX = 72;

const findBand = (cause: string): (typeof BANDS)[number] =>
  BANDS.find(({ prefix }) => cause.startsWith(prefix))!;
export const causeColour = (cause: string): string => findBand(cause).colour;

function drawBar({ causes }: SpendPeriod, slot: number, { x, y }: Scales): ComponentChildren {
  const width = Math.min(WIDEST_BAR_PX, (x(1) - x(0)) * 0.8);
  const left = x(slot + 0.5) - width / 2;
  let top = 0;
  return BANDS.map((band) => {
    const usd = sumBy(causes, (cause) => (findBand(cause.key) === band ? cause.usd : 0));
    top += usd;
    return usd > 0 && <rect x={left} y={y(top)} width={width} height={y(0) - y(usd)} fill={band.colour} />;
  });
}

const describePeriod = ({ from, to, usd, causes }: SpendPeriod): VNode => (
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

export function SpendChart({
  spend,
  onPick,
}: {
  spend: SpendHistory;
  onPick: (period: SpendPeriod) => void;
}): VNode {
  const { periods, unit, cost } = spend;
  return (
    <>
      <Plot
        label={`Spend for each ${unit}, by cause`}
        slots={periods.length}
        peak={maxBy(periods, ({ usd }) => usd)}
        xLabel={(i) => periods[i]!.from.slice(0, unit === "month" ? 7 : 10)}
        yLabel={(usd) => (Number.isInteger(usd) ? `$${shortCount(usd)}` : dollars(usd))}
        onPick={(i) => onPick(periods[i]!)}
        draw={(scales) => periods.map((period, i) => drawBar(period, i, scales))}
        readout={(i) => describePeriod(periods[i]!)}
      />
      <Legend keys={BANDS.filter((band) => cost.rows.some(({ key }) => findBand(key) === band))} />
    </>
  );
}
