// The frames that views put their content in.
import type { ComponentChildren, VNode } from "preact";

interface Titled {
  readonly title: string;
  /** Said after the title, in smaller or fainter type. */
  readonly note?: ComponentChildren;
  readonly children?: ComponentChildren;
}

/** The top of a view. `children` are its controls. */
export function Heading({ title, note, children }: Titled): VNode {
  return (
    <div class="heading">
      <h1>{title}</h1>
      {note && <span class="faint">{note}</span>}
      {children}
    </div>
  );
}

export function Card({ title, note, children, ...attributes }: Titled): VNode {
  return (
    <section class="card" {...attributes}>
      <h2>
        {title} {note && <small>{note}</small>}
      </h2>
      {children}
    </section>
  );
}

/** One figure in large type, with `children` as its explanation. */
export function Tile({ title, value, children }: Omit<Titled, "note"> & { value: string }): VNode {
  return (
    <section class="card tile" aria-label={title}>
      <h2>{title}</h2>
      <strong>{value}</strong>
      <p>{children}</p>
    </section>
  );
}

/** Stands in for a view that has nothing to show. `children` say what to do about that. */
export function Empty({ title, children }: Omit<Titled, "note">): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}
