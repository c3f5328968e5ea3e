// What stands in for a report that is loading, has failed or is empty.
import type { ComponentChildren, VNode } from "preact";
import { inert, plural } from "../../../base/text.ts";
import { useContext } from "preact/hooks";
import { machinesNote, type MachineCoverage } from "../../../reports/machines.ts";
import { About, Command } from "./command.tsx";
import type { Fetched } from "../report.ts";
import { Empty } from "./layout.tsx";

export function Problem({ text }: { text: string }): VNode {
  return (
    <p class="problem" role="alert">
      {inert(text)}
    </p>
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
export function Loaded<Answer>({ report, doing, children }: LoadedProps<Answer>): VNode {
  const { answer, error, loading } = report;
  return (
    <div class="loaded" aria-busy={loading}>
      {error !== undefined && <Problem text={error} />}
      {answer === undefined && error === undefined && (
        <p class="loading" role="status">
          {doing}…
        </p>
      )}
      {answer !== undefined && children(answer)}
    </div>
  );
}

interface Notes extends MachineCoverage {
  readonly warnings: readonly string[];
  readonly unreadable?: readonly string[];
}

/** The answer, followed by the machines that it covers and by its caveats. */
export function LoadedWithNotes<Answer extends Notes>({ children, ...props }: LoadedProps<Answer>): VNode {
  return (
    <Loaded {...props}>
      {(answer) => (
        <>
          {children(answer)}
          {answer.machines && <p class="faint">{machinesNote(answer, Date.now())}</p>}
          <Caveats of={answer} />
        </>
      )}
    </Loaded>
  );
}

const MOST_CAVEATS = 200;

export function Caveats({ of: { warnings, unreadable = [] } }: { of: Notes }): VNode | null {
  if (warnings.length + unreadable.length === 0) return null;
  const lacks = `This view lacks ${plural(unreadable.length, "file")} that could not be read`;
  return (
    <details class="caveats">
      <summary>{unreadable.length > 0 ? lacks : plural(warnings.length, "warning")}</summary>
      <ul>
        {[...unreadable, ...warnings].slice(0, MOST_CAVEATS).map((text) => (
          <li>{inert(text)}</li>
        ))}
      </ul>
    </details>
  );
}
