// What stands in for a report that is loading, has failed or is empty.
import type { ComponentChildren, VNode } from "preact";
import { inert, plural } from "../../../base/text.ts";
import { useContext } from "preact/hooks";
import { About, Command } from "./command.tsx";
import type { Fetched } from "../report.ts";

export function Problem({ text }: { text: string }): VNode {
  return (
    <p class="problem" role="alert">
      {inert(text)}
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function NoSessions({ title = "No sessions yet" }: { title?: string }): VNode {
  const { roots = [], clients: [usual = "a client", ...others] = [] } = useContext(About) ?? {};
  const uses = [`${usual} (${inert(roots.join(" or "))})`, ...others];
  return (
    <Empty title={title}>
      <p>
        This fills as soon as you use {new Intl.ListFormat("en-GB", { type: "disjunction" }).format(uses)}. To
        look around with samples:
      </p>
      <Command text="lagan ui --demo" />
    </Empty>
  );
}

interface LoadedProps<Answer> {
  readonly report: Fetched<Answer>;
  /** Said while it first loads. */
  readonly doing: string;
  readonly children: (answer: Answer) => ComponentChildren;
}

/** If a later fetch fails, the last answer stays on the page under the error. */
export function Loaded<Answer>({
  report: { answer, error, loading },
  doing,
  children,
}: LoadedProps<Answer>): VNode {
  return (
    <div class="loaded" aria-busy={loading}>
      {error !== undefined && <Problem text={error} />}
      {answer === undefined
        ? error === undefined && (
            <p class="loading" role="status">
              {doing}…
            </p>
          )
        : children(answer)}
    </div>
  );
}

export function Caveats({
  of: { warnings, unreadable = [] },
}: {
  of: { warnings: readonly string[]; unreadable?: readonly string[] };
}): VNode | null {
  if (warnings.length + unreadable.length === 0) return null;
  const lacks = `This view lacks ${plural(unreadable.length, "file")} that could not be read`;
  return (
    <details class="caveats">
      <summary>{unreadable.length > 0 ? lacks : plural(warnings.length, "warning")}</summary>
      <ul>
        {[...unreadable, ...warnings].slice(0, 200).map((text) => (
          <li>{inert(text)}</li>
        ))}
      </ul>
    </details>
  );
}
