// Tells apart the accounts that readings are of. Few sources name one, and lagan opens no credentials, so it goes by
// two facts. An account has one window of each name at a time, so two that overlap with different resets are two
// accounts'. And on one machine, two configuration folders are signed in apart.
import { isSameWindow, lengthMsOf, RESET_SLACK_MS, type WindowUse } from "./quota.ts";
import { inOrder, latestWindows, usedAt, type Reading } from "./readings.ts";

export interface Account {
  /** The hash that its readings give. Without one it is `default`, then `default-2` and so on. */
  readonly id: string;
  /** Absent for Claude Code's. */
  readonly client: string | undefined;
  /** Oldest first. */
  readonly readings: readonly Reading[];
  /** When it was last in use. */
  readonly usedAt: number;
}

/** An account while it is being put together. */
interface Draft {
  readonly named: string | undefined;
  /** Its folders on each machine that has read it. */
  readonly folders: Map<string | undefined, Set<string>>;
  /** By name. */
  readonly windows: Map<string, WindowUse[]>;
  /** When each new set of its windows was first seen. */
  readonly seenAt: number[];
  readonly readings: Reading[];
}

function overlap(a: WindowUse, b: WindowUse): boolean {
  // A window that has no use yet has not begun, and its reset moves with the clock.
  const haveBegun = a.usedPercent > 0 && b.usedPercent > 0;
  return haveBegun && Math.abs(a.resetsAt - b.resetsAt) < lengthMsOf(a.name) - RESET_SLACK_MS;
}

/** The longest window decides, since two accounts' short ones often end together. */
function compare(draft: Draft, reading: Reading): "same" | "other" | "unknown" {
  const folders = draft.folders.get(reading.machine);
  if (reading.folder && folders?.size && !folders.has(reading.folder)) return "other";
  for (const use of reading.windows.toSorted((a, b) => lengthMsOf(b.name) - lengthMsOf(a.name))) {
    const known = draft.windows.get(use.name) ?? [];
    if (known.some((each) => isSameWindow(each, use))) return "same";
    if (known.some((each) => overlap(each, use))) return "other";
  }
  return "unknown";
}

/** The account that shares a window with it, or else the one before it on its machine that it can follow from. */
function draftFor(reading: Reading, drafts: readonly Draft[]): Draft | undefined {
  if (reading.account !== undefined) return drafts.find(({ named }) => named === reading.account);
  const distanceMs = ({ seenAt }: Draft): number =>
    seenAt.reduce((least, at) => Math.min(least, Math.abs(at - reading.at)), Infinity);
  const nearest = drafts.toSorted((a, b) => distanceMs(a) - distanceMs(b));
  return (
    nearest.find((draft) => compare(draft, reading) === "same") ??
    nearest.find((draft) => draft.folders.has(reading.machine) && compare(draft, reading) === "unknown")
  );
}

function learnFrom({ at, machine, folder, windows }: Reading, draft: Draft): void {
  const folders = draft.folders.get(machine) ?? new Set();
  draft.folders.set(machine, folder ? folders.add(folder) : folders);
  draft.seenAt.push(at);
  for (const use of windows) if (!draft.windows.get(use.name)?.push(use)) draft.windows.set(use.name, [use]);
}

function keyOf({ account, machine, folder, windows }: Reading): string {
  const resets = windows.map(
    ({ name, usedPercent, resetsAt }) =>
      `${name} ${usedPercent > 0} ${Math.round(resetsAt / RESET_SLACK_MS)}`,
  );
  return [account, machine, folder, ...resets].join();
}

/** One client's accounts, with the one in use first: on this machine, if any is. The readings may come in any order. */
export function accountsOf(all: readonly Reading[], client?: string): Account[] {
  const sorted = inOrder(all.filter((reading) => reading.client === client));
  const drafts: Draft[] = [];
  const placed = new Map<string, Draft>();
  const named = sorted.filter(({ account }) => account !== undefined);
  for (const reading of [...named, ...sorted.filter(({ account }) => account === undefined)]) {
    const key = keyOf(reading);
    let draft = placed.get(key);
    if (!draft) {
      draft = draftFor(reading, drafts);
      if (!draft) {
        draft = { named: reading.account, folders: new Map(), windows: new Map(), seenAt: [], readings: [] };
        drafts.push(draft);
      }
      learnFrom(reading, draft);
      placed.set(key, draft);
    }
    draft.readings.push(reading);
  }
  const usedHereAt = ({ readings }: Pick<Account, "readings">): number =>
    readings.reduce((last, each) => (each.machine === undefined ? Math.max(last, usedAt(each)) : last), 0);
  let unnamed = 0;
  // This machine's are numbered first, so that they have the ids that they would have without the other machines.
  return drafts
    .toSorted((a, b) => Number(usedHereAt(b) > 0) - Number(usedHereAt(a) > 0))
    .map((draft) => ({
      id: draft.named ?? (++unnamed === 1 ? "default" : `default-${unnamed}`),
      client,
      readings: inOrder(draft.readings),
      usedAt: draft.readings.reduce((last, reading) => Math.max(last, usedAt(reading)), 0),
    }))
    .toSorted(
      (a, b) =>
        usedHereAt(b) - usedHereAt(a) || b.usedAt - a.usedAt || b.readings.at(-1)!.at - a.readings.at(-1)!.at,
    );
}

/** Whether nothing but their resets tells two accounts apart. */
export function mayBeOne(a: Account, b: Account): boolean {
  const marksOf = ({ readings }: Account): string =>
    [...new Set(readings.flatMap(({ account, folder }) => account ?? folder ?? []))].toSorted().join();
  return marksOf(a) === marksOf(b);
}

/** The clients that have readings, with Claude Code first. */
export const clientsIn = (readings: readonly Reading[]): (string | undefined)[] =>
  // Sorting puts `undefined` last, whatever the comparison says.
  [...new Set(readings.map(({ client }) => client ?? ""))].toSorted().map((name) => name || undefined);

/** Whether a reading changes what is known: a figure, the account in use, or how to tell that account. */
export function isNews(reading: Reading, earlier: readonly Reading[]): boolean {
  const knowledge = (readings: readonly Reading[]): string =>
    JSON.stringify(
      accountsOf(readings, reading.client).map((account) => [
        account.id,
        [...new Set(account.readings.flatMap(({ folder }) => folder ?? []))],
        latestWindows(account.readings).map(({ name, resetsAt, points, extraUsage }) => [
          name,
          resetsAt,
          points.at(-1)!.usedPercent,
          extraUsage,
        ]),
      ]),
    );
  return knowledge(earlier) !== knowledge([...earlier, reading]);
}

/** Says which of one client's accounts a request was taken from: the one that its machine read nearest to it. */
export function ownerAmong(
  accounts: readonly Account[],
): (at: number, folder?: string, machine?: string) => Account | undefined {
  if (accounts.length < 2) return () => accounts[0];
  const all = accounts
    .flatMap((account) => account.readings.map((reading) => ({ at: usedAt(reading), reading, account })))
    .toSorted((a, b) => a.at - b.at);
  const byFolder = new Map<string, typeof all>();
  return (at, folder, machine) => {
    const place = `${folder} ${machine}`;
    if (!byFolder.has(place)) {
      const own = all.filter(({ reading }) => reading.machine === machine);
      const inFolder = own.filter(({ reading }) => reading.folder === folder);
      byFolder.set(place, [inFolder, own].find(({ length }) => length > 0) ?? all);
    }
    const seen = byFolder.get(place)!;
    let next = 0;
    for (let end = seen.length - 1; next < end;) {
      const middle = (next + end) >> 1;
      if (seen[middle]!.at < at) next = middle + 1;
      else end = middle;
    }
    const before = seen[next - 1];
    return (before && at - before.at < seen[next]!.at - at ? before : seen[next]!).account;
  };
}
