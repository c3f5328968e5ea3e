// What a report is. The terminal, `--json` and the dashboard's route all run the same declaration.
import { LaganError } from "../base/errors.ts";
import { parseCount, parseSwitch } from "../base/typed.ts";
import { Sessions } from "../sessions/sessions.ts";

/** Reads one field of a query from a URL's text. */
export type Field<Value> = (typed: string | undefined, name: string, sessions: Sessions) => Value;

export interface Report<Query, Answer> {
  /** The fields that a URL can set. The command line passes its flags as a `Query` directly. */
  readonly query: { readonly [Name in keyof Query]?: Field<Query[Name]> };
  /** Cheap, and different whenever the answer might be. Without it, a server runs the report every time. */
  stamp?(query: Query, sessions: Sessions): string;
  run(query: Query, sessions: Sessions): Answer | Promise<Answer>;
}

export function parseQuery<Query>(
  { query }: Report<Query, unknown>,
  typed: Readonly<Record<string, string | undefined>>,
  sessions: Sessions,
): Query {
  const fields = Object.entries(query as Record<string, Field<unknown>>);
  return Object.fromEntries(
    fields.map(([name, read]) => [name, read(typed[read === sessionFile ? "id" : name], name, sessions)]),
  ) as Query;
}

export const text: Field<string | undefined> = (typed) => typed;

export const flag: Field<boolean> = (typed, name) => {
  const value = typed ? parseSwitch(typed) : false;
  if (value === undefined) throw new LaganError(`"${name}" must be true or false.`, "usage");
  return value;
};

/** With no `otherwise`, the field must be given. */
export function count(otherwise?: number): Field<number> {
  return (typed, name) => {
    const value = typed ? parseCount(typed) : otherwise;
    if (value === undefined) throw new LaganError(`"${name}" must be a whole number.`, "usage");
    return value;
  };
}

export function oneOf<Value>(values: readonly Value[], otherwise: NoInfer<Value>): Field<Value> {
  return (typed, name) => {
    if (!typed) return otherwise;
    const chosen = values.find((value) => String(value).toLowerCase() === typed.toLowerCase());
    if (chosen === undefined)
      throw new LaganError(`"${name}" must be one of: ${values.join(", ")}.`, "usage");
    return chosen;
  };
}

/** A URL names a session by `id`, and the report gets its file. */
export const sessionFile: Field<string> = (id = "", _, sessions) => sessions.withId(id);

export const SPENDING_FILTER = { since: text, until: text, timezone: text, project: text };

/** Ages and cache states move on even when no file does. */
const clockStamp = ({ workspace }: Sessions): number => Math.floor(workspace.now / 30_000);

/** For a report on all sessions that shows ages or cache states. */
export const historyStamp = (_: unknown, sessions: Sessions): string =>
  `${sessions.stamp()} ${clockStamp(sessions)}`;

/** The same for a report on one session's window. */
export const windowStamp = ({ file }: { readonly file: string }, sessions: Sessions): string =>
  `${sessions.windowStamp(file)} ${clockStamp(sessions)}`;
