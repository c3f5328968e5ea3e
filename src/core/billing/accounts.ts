// Sorts readings of a subscription's quota (readings.ts) by the account that they are of, since a user can have several.
//
// Few sources name the account, and lagan opens no credentials, so it goes by two facts:
//
//   1. A quota is counted in windows, such as five hours or a week, and an account has one of each kind at a time.
//      If one reading's week resets on Monday and another's on the Thursday after, they are two accounts'.
//   2. On one machine, two configuration folders are signed in apart.
//
// The readings that name their account are placed first. Each other one joins the account with which it shares a
// window, or else the nearest one in time that its machine has read and that neither fact rules out, or starts a new one.
import { firstAtLeast, getOrInsert, maxBy } from "../../base/lists.ts";
import { isSameWindow, windowLengthMs, RESET_SLACK_MS, type WindowUse } from "./quota.ts";
import { inOrder, latestWindows, useTime, type Reading } from "./readings.ts";

export interface QuotaAccount {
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
interface AccountDraft {
  /** The hash that its readings give, if any does. */
  readonly named: string | undefined;
  /** Its folders on each machine that has read it. */
  readonly folders: Map<string | undefined, Set<string>>;
  /** The windows that it is known to have had, by their names. */
  readonly windows: Map<string, WindowUse[]>;
  /** When each new set of its windows was first seen. */
  readonly seenAt: number[];
  readonly readings: Reading[];
}

/** Whether two windows of one name ran at the same time. */
function overlap(a: WindowUse, b: WindowUse): boolean {
  // A window that has no use yet has not begun, and its reset moves with the clock.
  const haveBegun = a.usedPercent > 0 && b.usedPercent > 0;
  return haveBegun && Math.abs(a.resetsAt - b.resetsAt) < windowLengthMs(a.name) - RESET_SLACK_MS;
}

/**
 * Whether a reading is of this account. The longest window decides, since two accounts' short ones often end
 * together.
 */
function compare(draft: AccountDraft, reading: Reading): "same" | "other" | "unknown" {
  const folders = draft.folders.get(reading.machine);
  if (reading.folder && folders?.size && !folders.has(reading.folder)) return "other";
  for (const use of reading.windows.toSorted((a, b) => windowLengthMs(b.name) - windowLengthMs(a.name))) {
    const known = draft.windows.get(use.name) ?? [];
    if (known.some((each) => isSameWindow(each, use))) return "same";
    if (known.some((each) => overlap(each, use))) return "other";
  }
  return "unknown";
}

/** The account that a reading belongs to. Undefined if it is the first of a new one. */
function findDraft(reading: Reading, drafts: readonly AccountDraft[]): AccountDraft | undefined {
  if (reading.account !== undefined) return drafts.find(({ named }) => named === reading.account);
  const distanceMs = ({ seenAt }: AccountDraft): number =>
    seenAt.reduce((least, at) => Math.min(least, Math.abs(at - reading.at)), Infinity);
  const nearest = drafts.toSorted((a, b) => distanceMs(a) - distanceMs(b));
  return (
    nearest.find((draft) => compare(draft, reading) === "same") ??
    nearest.find((draft) => draft.folders.has(reading.machine) && compare(draft, reading) === "unknown")
  );
}

function learnFrom({ at, machine, folder, windows }: Reading, draft: AccountDraft): void {
  const folders = getOrInsert(draft.folders, machine, () => new Set());
  if (folder) folders.add(folder);
  draft.seenAt.push(at);
  for (const use of windows) getOrInsert(draft.windows, use.name, () => []).push(use);
}

/** Readings with the same signature are of the same account, so only the first of them has to be compared. */
function signature({ account, machine, folder, windows }: Reading): string {
  const resets = windows.map(
    (use) => `${use.name} ${use.usedPercent > 0} ${Math.round(use.resetsAt / RESET_SLACK_MS)}`,
  );
  return [account, machine, folder, ...resets].join();
}

/** When this machine last used an account. Zero if it never has. */
const lastUseHere = ({ readings }: Pick<QuotaAccount, "readings">): number =>
  maxBy(readings, (reading) => (reading.machine === undefined ? useTime(reading) : 0));

/**
 * The accounts of one client, by default Claude Code, from readings of any clients in any order. The account in use
 * comes first: the one that this machine used last, or else the one that any machine did.
 */
export function groupByAccount(all: readonly Reading[], client?: string): QuotaAccount[] {
  const sorted = inOrder(all.filter((reading) => reading.client === client));
  const named = sorted.filter(({ account }) => account !== undefined);
  const drafts: AccountDraft[] = [];
  const bySignature = new Map<string, AccountDraft>();
  for (const reading of [...named, ...sorted.filter(({ account }) => account === undefined)]) {
    const key = signature(reading);
    let draft = bySignature.get(key) ?? findDraft(reading, drafts);
    if (!draft) {
      draft = { named: reading.account, folders: new Map(), windows: new Map(), seenAt: [], readings: [] };
      drafts.push(draft);
    }
    if (!bySignature.has(key)) learnFrom(reading, draft);
    bySignature.set(key, draft);
    draft.readings.push(reading);
  }
  let unnamed = 0;
  // This machine's are numbered first, so that they have the ids that they would have without the other machines.
  const accounts = drafts
    .toSorted((a, b) => Number(lastUseHere(b) > 0) - Number(lastUseHere(a) > 0))
    .map((draft) => ({
      id: draft.named ?? (++unnamed === 1 ? "default" : `default-${unnamed}`),
      client,
      readings: inOrder(draft.readings),
      usedAt: maxBy(draft.readings, useTime),
    }));
  const lastSeen = ({ readings }: QuotaAccount): number => readings.at(-1)!.at;
  return accounts.toSorted(
    (a, b) => lastUseHere(b) - lastUseHere(a) || b.usedAt - a.usedAt || lastSeen(b) - lastSeen(a),
  );
}

/** Whether nothing but their resets tells two accounts apart. */
export function mayBeSameAccount(a: QuotaAccount, b: QuotaAccount): boolean {
  const identity = ({ readings }: QuotaAccount): string =>
    [...new Set(readings.flatMap(({ account, folder }) => account ?? folder ?? []))].toSorted().join();
  return identity(a) === identity(b);
}

/** The clients that have readings. Claude Code, which is `undefined` here, comes first. */
export const listQuotaClients = (readings: readonly Reading[]): (string | undefined)[] =>
  // Sorting puts `undefined` last, whatever the comparison says.
  [...new Set(readings.map(({ client }) => client ?? ""))].toSorted().map((name) => name || undefined);

/** Whether a reading changes what is known: a figure, the account in use, or how to tell that account. */
export function isNews(reading: Reading, earlier: readonly Reading[]): boolean {
  const knowledge = (readings: readonly Reading[]): string =>
    JSON.stringify(
      groupByAccount(readings, reading.client).map((account) => [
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

/**
 * Returns a function that says which of one client's accounts paid for a request: the one with the reading nearest in
 * time. It looks among the readings of the request's folder, or else of its machine, or else among all.
 */
export function makePayerFinder(
  accounts: readonly QuotaAccount[],
): (at: number, folder?: string, machine?: string) => QuotaAccount | undefined {
  if (accounts.length < 2) return () => accounts[0];
  const all = accounts
    .flatMap((account) => account.readings.map((reading) => ({ at: useTime(reading), reading, account })))
    .toSorted((a, b) => a.at - b.at);
  const byPlace = new Map<string, { readonly seen: typeof all; readonly times: number[] }>();
  return (at, folder, machine) => {
    const { seen, times } = getOrInsert(byPlace, `${folder} ${machine}`, () => {
      const onMachine = all.filter(({ reading }) => reading.machine === machine);
      const inFolder = onMachine.filter(({ reading }) => reading.folder === folder);
      const found = [inFolder, onMachine].find(({ length }) => length > 0) ?? all;
      return { seen: found, times: found.map((each) => each.at) };
    });
    const next = firstAtLeast(times, at, times.length - 1);
    const isBeforeNearer = next > 0 && at - times[next - 1]! < times[next]! - at;
    return seen[isBeforeNearer ? next - 1 : next]!.account;
  };
}
