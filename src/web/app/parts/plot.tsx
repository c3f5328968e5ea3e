// The frame of the charts over time: axes, and a cursor that the pointer or the arrow keys move.
import { scaleLinear } from "d3-scale";
import type { ComponentChildren, RefObject, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

export function useWidth(): readonly [RefObject<HTMLDivElement | null>, number] {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = (): void => setWidth(box.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    observer.observe(box.current!);
    measure();
    return () => observer.disconnect();
  }, []);
  return [box, width];
}

export interface Scales {
  /** The left edge of the ith slot. */
  readonly x: (i: number) => number;
  readonly y: (value: number) => number;
}

interface PlotProps {
  readonly label: string;
  readonly slots: number;
  readonly peak: number;
  readonly xLabel: (i: number) => string;
  /** The slots count from 1, and are labelled at round numbers. */
  readonly numbered?: boolean;
  readonly yLabel: (value: number) => string;
  readonly readout: (i: number) => ComponentChildren;
  /** Slots that the pointer snaps to, and that Page Up and Page Down jump between. */
  readonly stops?: readonly number[];
  readonly onPick?: (i: number) => void;
  readonly draw: (scales: Scales) => ComponentChildren;
}

export const PLOT_TOP = 26;
const HEIGHT = 290;
const LEFT = 54;
const RIGHT = 10;
const BOTTOM = 264;
const LABEL_PX = 96;
/** A label centred nearer than this to the right edge would be cut off. */
const LABEL_MARGIN_PX = 36;
const SNAP_PX = 5;

/** The horizontal axis is a row of equal slots, such as days or requests. `draw` fills them, and `readout` explains one. */
export function Plot(props: PlotProps): VNode {
  const { label, slots, peak, xLabel, numbered, yLabel, readout, stops = [], onPick, draw } = props;
  const [box, width] = useWidth();
  const [pointed, setCursor] = useState<number | undefined>(undefined);
  const clamp = (slot: number): number => Math.max(0, Math.min(slots - 1, slot));
  const cursor = pointed === undefined ? undefined : clamp(pointed);
  const x = scaleLinear([0, slots], [LEFT, Math.max(LEFT + 1, width - RIGHT)]);
  const y = scaleLinear([0, peak || 1], [BOTTOM, PLOT_TOP]).nice(5);
  const room = Math.max(1, Math.floor((width - LEFT) / LABEL_PX));
  const every = Math.ceil(slots / room);
  const spaced = numbered
    ? [0, ...x.ticks(room).flatMap((tick) => (Number.isInteger(tick) && tick > 1 ? tick - 1 : []))]
    : Array.from({ length: Math.ceil(slots / every) }, (_, i) => i * every);
  const labelled = spaced.filter(
    // The first label of numbered slots is the widest, since it says what they are.
    (i) => i === 0 || (x(i + 0.5) < width - LABEL_MARGIN_PX && (!numbered || x(i) - x(0) > LABEL_PX * 0.6)),
  );

  function slotUnderPointer({ clientX }: MouseEvent): number {
    const at = clientX - box.current!.getBoundingClientRect().left;
    return clamp(stops.find((i) => Math.abs(x(i + 0.5) - at) <= SNAP_PX) ?? Math.floor(x.invert(at)));
  }
  function pick(event: MouseEvent): void {
    // A tap comes with no move before it.
    setCursor(slotUnderPointer(event));
    onPick?.(slotUnderPointer(event));
  }
  function press(event: KeyboardEvent): void {
    const at = cursor ?? slots - 1;
    const moves: Record<string, number> = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      Home: 0,
      End: slots - 1,
      PageUp: stops.findLast((i) => i < at) ?? at,
      PageDown: stops.find((i) => i > at) ?? at,
    };
    if (event.key === "Enter") onPick?.(at);
    if (!Object.hasOwn(moves, event.key)) return;
    event.preventDefault();
    setCursor(moves[event.key]);
  }

  /** The readout stands on whichever side of the cursor has more room. */
  const placeReadout = (slot: number): Record<string, string> =>
    x(slot + 0.5) > width / 2 ? { right: `${width - x(slot) + 10}px` } : { left: `${x(slot + 1) + 10}px` };

  return (
    <div
      ref={box}
      class={onPick ? "plot picks" : "plot"}
      role="group"
      aria-label={label}
      tabIndex={0}
      onPointerMove={(event) => setCursor(slotUnderPointer(event))}
      onPointerLeave={({ pointerType }) => pointerType === "touch" || setCursor(undefined)}
      onFocus={() => setCursor(cursor ?? slots - 1)}
      onBlur={() => setCursor(undefined)}
      onKeyDown={press}
      onClick={pick}
    >
      <svg width={width} height={HEIGHT} aria-hidden="true">
        {y.ticks(5).map((value) => (
          <g transform={`translate(0 ${y(value)})`}>
            <line x1={LEFT} x2={x(slots)} class="grid" />
            <text x={LEFT - 8} y={4} text-anchor="end">
              {yLabel(value)}
            </text>
          </g>
        ))}
        {labelled.map((i) => (
          <text x={x(i + 0.5)} y={BOTTOM + 18} text-anchor="middle">
            {xLabel(i)}
          </text>
        ))}
        {width > 0 && draw({ x, y })}
        {cursor !== undefined && (
          <rect
            class="cursor"
            x={x(cursor)}
            y={PLOT_TOP}
            width={Math.max(2, x(1) - x(0))}
            height={BOTTOM - PLOT_TOP}
          />
        )}
      </svg>
      {cursor !== undefined && (
        <div class="readout" role="status" style={placeReadout(cursor)}>
          {readout(cursor)}
        </div>
      )}
    </div>
  );
}
