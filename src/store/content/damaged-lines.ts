// What can still be told from a line of the ledger that does not parse. A full disk leaves the start of a
// line in one file. Damage can leave anything, in either file or in both.

export interface DamagedLine {
  readonly text: string;
  /** The sessions that it concerns: a fork's line has two. None if that cannot be told. */
  readonly sessions: readonly string[];
  readonly at: string | undefined;
  /** Whatever looks like a pointer's id. */
  readonly ids: readonly string[];
  /** Whether those are all the ids that it had. */
  readonly hasAllIds: boolean;
}

const ID = /(?<![\w-])[0-9a-f]{12}\b/g;
const SESSION = /(?<!\\)"(?:sessionId|sourceId|forkId)":"([^"\\]+)"/g;
const ID_LISTS =
  /"ids":\[(?:"[0-9a-f]{12}",?)*\](?:,"inherited":\[(?:"[0-9a-f]{12}",?)*\])?(?:\}$|,"(?!inh)\w+":)/;

export function readDamagedLine(text: string): DamagedLine {
  // Where a line end was lost, the start is one entry's and the ids may be another's.
  const isOneEntry = !text.includes("\0") && text.split('"kind":"').length <= 2;
  return {
    text,
    sessions: isOneEntry ? Array.from(text.matchAll(SESSION), ([, id]) => id!) : [],
    at: /"at":"([^"]+)"/.exec(text)?.[1],
    ids: text.match(ID) ?? [],
    hasAllIds: !text.includes("\0") && ID_LISTS.test(text),
  };
}
