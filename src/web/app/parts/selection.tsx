// The selection that the overview and the list of sessions share: a period, a project and a client.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inert, pathTail } from "../../../base/text.ts";
import { exactProject } from "../../../base/typed.ts";
import { useReport } from "../report.ts";
import { changeQuery, hrefWith, type Query, type Route } from "../route.ts";
import { Field } from "./field.tsx";

const PRESETS = [
  ["7d", "7 days"],
  ["30d", "30 days"],
  ["90d", "90 days"],
  [undefined, "All time"],
] as const;

/** Each means what the flag of its name does. */
export function selectionQuery({ query: { since, until, timezone, project, client } }: Route): Query {
  return { since, until, timezone, project, client };
}

export const isNarrowed = (route: Route): boolean => Object.values(selectionQuery(route)).some(Boolean);

interface ChoiceProps {
  readonly route: Route;
  readonly name: "project" | "client";
  readonly label: string;
  readonly values: readonly string[];
}

function Choice({ route, name, label, values }: ChoiceProps): VNode {
  const chosen = route.query[name] ?? "";
  return (
    <select
      aria-label={label}
      value={chosen}
      onChange={({ currentTarget: { value } }) => changeQuery({ [name]: value })}
    >
      <option value="">All {name}s</option>
      {[...new Set([...values, chosen])].filter(Boolean).map((value) => (
        <option value={value}>{pathTail(value.replace(/^=/, ""), 48)}</option>
      ))}
    </select>
  );
}

export function Selection({ route }: { route: Route }): VNode {
  const { since, until, timezone, client } = route.query;
  const { answer, loading } = useReport("choices");
  const { projects = [], clients = [] } = answer ?? {};
  const [isSinceBad, setSinceBad] = useState(false);
  const [isUntilBad, setUntilBad] = useState(false);
  const inForce = [since && `from ${since}`, until && `to ${until}`].filter(Boolean).join(" ");
  return (
    <div class="filters" aria-busy={loading}>
      <nav class="segments" aria-label="Date range">
        {PRESETS.map(([preset, label]) => (
          <a
            href={hrefWith(route, { since: preset, until: undefined })}
            aria-current={preset === since && !until ? "true" : undefined}
          >
            {label}
          </a>
        ))}
      </nav>
      <label>
        From <Field route={route} name="since" type="date" onBadDate={setSinceBad} />
      </label>
      <label>
        to <Field route={route} name="until" type="date" onBadDate={setUntilBad} />
      </label>
      {timezone && <span class="badge">{inert(timezone)}</span>}
      <Choice route={route} name="project" label="Project" values={projects.map(exactProject)} />
      {(client || clients.length > 1) && (
        <Choice route={route} name="client" label="Client" values={clients} />
      )}
      {(isSinceBad || isUntilBad) && (
        <p class="warn bad-date" role="status">
          That date is unfinished, or there is no such day. The figures are still{" "}
          {inert(inForce) || "of all time"}.
        </p>
      )}
    </div>
  );
}
