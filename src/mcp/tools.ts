// The tools, each a report from the registry. Every request of a client carries their definitions, so those are terse.
import { LaganError } from "../base/errors.ts";
import { parsePointerIds } from "../core/cut/pointer.ts";
import { TEXT, type Inputs, type Values } from "../core/inputs.ts";
import { REPORTS } from "../reports/index.ts";
import { SEARCH_INPUTS } from "../reports/inputs.ts";
import { findPassage } from "../reports/search/passage.ts";
import { sessionsReport } from "../reports/sessions.ts";
import { hitPlace } from "../reports/words.ts";
import { matchId } from "../sessions/find.ts";
import { answerRecall, type RecallAnswer } from "../sessions/recall/answer.ts";
import { locateSession } from "../sessions/recall/inherited.ts";
import { withPatternTimeLimit, applyFilter } from "../sessions/recall/recall.ts";
import type { Sessions } from "../sessions/sessions.ts";

interface McpToolCall<Args> {
  readonly args: Args;
  readonly sessions: Sessions;
  /** Undefined for every project. */
  readonly project: string | undefined;
  /** The id of the session that calls, if its client says. */
  readonly caller: string | undefined;
}

export interface Tool<Declared extends Inputs = Inputs> {
  readonly description: string;
  /** The model is told only their names, and gives each as text. */
  readonly inputs: Declared;
  /** Those that the model is told to give. A call that lacks one is still answered. */
  readonly required?: string[];
  run(call: McpToolCall<Values<Declared>>): Promise<string | RecallAnswer>;
}

const defineTool = <Declared extends Inputs>(tool: Tool<Declared>): Tool<Declared> => tool;

const HITS = 10;

/** The one that was named, or else the caller's own, or else the project's latest. */
async function chosenSession({
  args: { session },
  sessions,
  project,
  caller,
}: McpToolCall<{ session?: string }>): Promise<{ id: string; path: string }> {
  const own = caller && !session ? locateSession(sessions.workspace.sources, caller) : undefined;
  if (own?.file) return { id: own.id, path: own.file };
  const history = session ? await sessions.loadHistoryById(session) : (await sessions.spending()).history;
  const known = sessionsReport(history, { project }, sessions.workspace.now).sessions;
  const matches = session ? matchId(session, known, ({ id }) => id).matches : known.slice(0, 1);
  if (matches.length === 1) return matches[0]!;
  throw new LaganError(
    matches.length > 1 ? "Give more of the session's id." : "This project has no such session.",
  );
}

const json = (value: object): string =>
  JSON.stringify(value, (_, each: unknown) => (typeof each === "number" ? Number(each.toFixed(3)) : each));

export const TOOLS: Readonly<Record<string, Tool>> = {
  search: defineTool({
    description:
      'Find words or a "phrase" in past sessions. file: only those that touched it. since: a date, or 7d.',
    inputs: { query: SEARCH_INPUTS.words, file: SEARCH_INPUTS.file, since: SEARCH_INPUTS.since },
    required: ["query"],
    async run({ args: { query, file, since }, sessions, project }) {
      const report = await REPORTS.search.load();
      const { hits, more } = await report.run({ words: query, file, since, project, limit: HITS }, sessions);
      const lines = hits.map(
        (hit) =>
          `id ${hit.id}, session ${hit.sessionId}, ${hit.at?.slice(0, 10) ?? "undated"}, ${hitPlace(hit)}, ${hit.title}\n  ${hit.snippet}`,
      );
      return [...lines, ...(more ? ["There are more."] : [])].join("\n") || "Nothing matches.";
    },
  }),
  recall: defineTool({
    description:
      "Full text of a lagan id, a search hit with its session, or a cut file by path. lines: 10-40. pattern: a regex.",
    inputs: { id: TEXT, path: TEXT, session: TEXT, lines: TEXT, pattern: TEXT, offset: TEXT },
    async run(call) {
      const { args, project, caller } = call;
      const { workspace } = call.sessions;
      const session = args.id ? undefined : await chosenSession(call);
      const { text, media } = answerRecall(
        workspace.home,
        { id: session?.id ?? "", file: session?.path },
        args,
        (typed, filter) => {
          const found = parsePointerIds(typed).map((id) => ({
            id,
            ...findPassage(workspace, { id, session: args.session, project, caller }),
          }));
          return withPatternTimeLimit(filter, () => found.map((whole) => applyFilter(whole, filter)));
        },
      );
      if (!media) return text;
      return { text: `${text}An image or a document. Save it with: lagan recall ${media.id} > FILE`, media };
    },
  }),
  context: defineTool({
    description: "What fills a session's window.",
    inputs: { session: TEXT },
    async run(call) {
      const { path: file } = await chosenSession(call);
      const { session, totalTokens, basis, summaryAtTokens, parts } = await (
        await REPORTS.context.load()
      ).run({ file, depth: 2 }, call.sessions);
      return json({ session: session.id, title: session.title, totalTokens, basis, summaryAtTokens, parts });
    },
  }),
  cost: defineTool({
    description: "A session's cost at list prices.",
    inputs: { session: TEXT },
    async run(call) {
      const { id, path: file } = await chosenSession(call);
      const { totals, rows, agents } = await (
        await REPORTS.cost.load()
      ).run({ file, by: "cause" }, call.sessions);
      return json({ session: id, totals, rows, agents });
    },
  }),
  limits: defineTool({
    description: "Subscription quota used.",
    inputs: {},
    async run({ sessions }) {
      const { windows, machines, unreadable } = await (await REPORTS.limits.load()).run({}, sessions);
      // Who used it would name other projects, and a machine's label is text from outside.
      return json({
        windows: windows.map((window) => ({ ...window, usedBy: undefined })),
        ...(machines && {
          machines: machines.map(({ local, updatedAt }) => ({ local, updatedAt })),
          isWhole: unreadable.length === 0,
        }),
      });
    },
  }),
};
