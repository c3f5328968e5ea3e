// What a report is. The terminal, `--json`, the dashboard's route and the MCP tool all run the same declaration.
import { readInputs, TEXT, type Inputs, type Values } from "../core/inputs.ts";
import type { Sessions } from "../sessions/sessions.ts";

export interface Report<Query extends Inputs, Answer> {
  /** What it can be asked. Those inputs that are also a command's flags are declared in inputs.ts. */
  readonly query: Query;
  /** Cheap, and different whenever the answer might be. Without it, a server runs the report every time. */
  stamp?(query: Values<Query>, sessions: Sessions): string;
  run(query: Values<Query>, sessions: Sessions): Answer | Promise<Answer>;
}

/** Gives `stamp` and `run` the type of query that follows from the declared inputs. */
export const defineReport = <Query extends Inputs, Answer>(
  report: Report<Query, Answer>,
): Report<Query, Answer> => report;

/** A session's file, as a query's `file`. A URL names the session by `id`, so that no page can name a path. */
export const SESSION_FILE = { ...TEXT, required: true } as const;
/** The same for a report that covers every session when none is named. */
export const OPTIONAL_SESSION_FILE = { ...TEXT };

/** Reads a report's query from a URL's parameters. */
export function parseQuery(
  { query }: Report<Inputs, unknown>,
  parameters: Readonly<Record<string, string | undefined>>,
  sessions: Sessions,
): Values<Inputs> {
  if (query.file !== SESSION_FILE && query.file !== OPTIONAL_SESSION_FILE)
    return readInputs(query, parameters);
  const { id } = parameters;
  const coversAll = id === undefined && !query.file.required;
  return readInputs(query, { ...parameters, file: coversAll ? undefined : sessions.withId(id ?? "") });
}

/** Ages and cache states move on even when no file does. */
const clockStamp = ({ workspace }: Sessions): number => Math.floor(workspace.now / 30_000);

/** For a report on all sessions that shows ages or cache states. */
export const historyStamp = (_: unknown, sessions: Sessions): string =>
  `${sessions.stamp()} ${clockStamp(sessions)}`;

/** The same for a report on one session's window. */
export const windowStamp = ({ file }: { readonly file: string }, sessions: Sessions): string =>
  `${sessions.windowStamp(file)} ${clockStamp(sessions)}`;
