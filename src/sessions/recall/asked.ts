// Which session a recall without an id is about. It is never another project's, unless the user names it.
import { LaganError } from "../../base/errors.ts";
import { readLedger, entrySessionId } from "../../store/content/ledger.ts";
import { listSessions, filterByProject, oldestFirst, sessionId, USUAL } from "../find.ts";
import { matchesProject, projectHere } from "../projects.ts";
import { makeSessionDescriber } from "../search/stored.ts";
import type { Workspace } from "../workspace.ts";
import type { SessionRef } from "./inherited.ts";

/** This project's latest session or, if its transcripts are gone, the one of its latest cut. */
export function findLatestSession({ home, sources, client, demo }: Workspace): SessionRef {
  const { files } = listSessions(sources, client ?? USUAL);
  const file = oldestFirst(demo ? files : filterByProject(files, process.cwd())).at(-1);
  if (file !== undefined) return { id: sessionId(file), file };
  const { entries, faults } = readLedger(home);
  const describe = makeSessionDescriber(home);
  const here = projectHere();
  const lastOfEach = new Map(entries.map((entry) => [entrySessionId(entry), entry]));
  const latest = entries
    .filter((entry) => lastOfEach.get(entrySessionId(entry)) === entry)
    .findLast((entry) => matchesProject(entry.project || describe(entry).project, here));
  if (latest) return { id: entrySessionId(latest) };
  if (faults[0]) throw new LaganError(faults[0]);
  throw new LaganError(
    'This folder has no sessions. Name one with --session, or look in all of them with "lagan search".',
    "usage",
  );
}
