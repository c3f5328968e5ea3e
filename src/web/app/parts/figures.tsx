// Small pieces that show a figure.
import type { ComponentChildren, VNode } from "preact";
import { shortCount } from "../../../base/figures.ts";
import { formatThousands } from "../../../base/text.ts";

/** A tilde marks a count that was not billed. */
export const formatTokens = ({ tokens, basis }: { tokens: number; basis: string }): string =>
  (basis === "billed" ? "" : "~") + shortCount(tokens);

/** A name, followed by how many times it came up. */
export function Counted({ name, count }: { name: ComponentChildren; count?: number }): VNode {
  return (
    <>
      {name} {count !== undefined && <span class="faint">× {formatThousands(count)}</span>}
    </>
  );
}

export function Swatch({ colour }: { colour: string }): VNode {
  return <i class="swatch" style={{ background: colour }} />;
}

export function Bar({ share, colour = "var(--blue)" }: { share: number; colour?: string }): VNode {
  return (
    <span class="bar">
      <i style={{ width: `${100 * Math.min(1, share || 0)}%`, background: colour }} />
    </span>
  );
}

interface LegendProps {
  readonly keys: readonly { readonly label: string; readonly colour: string }[];
  readonly children?: ComponentChildren;
}

export function Legend({ keys, children }: LegendProps): VNode {
  return (
    <ul class="legend">
      {keys.map(({ label, colour }) => (
        <li>
          <Swatch colour={colour} />
          {label}
        </li>
      ))}
      {children}
    </ul>
  );
}
