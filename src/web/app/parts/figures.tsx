// Small pieces that show a figure.
import type { ComponentChildren, VNode } from "preact";

export function Tile({
  label,
  value,
  children,
}: {
  label: string;
  value: string;
  children?: ComponentChildren;
}): VNode {
  return (
    <section class="card tile" aria-label={label}>
      <h2>{label}</h2>
      <strong>{value}</strong>
      <p>{children}</p>
    </section>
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

export function Legend({
  keys,
  children,
}: {
  keys: readonly (readonly [label: string, colour: string])[];
  children?: ComponentChildren;
}): VNode {
  return (
    <ul class="legend">
      {keys.map(([label, colour]) => (
        <li>
          <Swatch colour={colour} />
          {label}
        </li>
      ))}
      {children}
    </ul>
  );
}
