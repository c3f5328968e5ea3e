// Makes this machine's share from its records, whenever they have changed, and keeps it among the copies.
import { unlessFault } from "../../base/errors.ts";
import { getOrInsert } from "../../base/lists.ts";
import { once } from "../../base/remember.ts";
import { DAY_MS } from "../../base/time.ts";
import { USUAL_CLIENT } from "../../clients/registry.ts";
import type { Charge } from "../../core/billing/charge.ts";
import type { Batch } from "../../store/billing/call-records.ts";
import { readCharge, listColumn, tabulate } from "../../store/billing/charge-table.ts";
import { findSavingSession, readSavings } from "../../store/billing/saved-savings.ts";
import { readHeader } from "../../store/formats/sealed.ts";
import { readingsFile, savingsFile } from "../../store/home.ts";
import { readReadings } from "../../store/journals/readings.ts";
import { hasPart, keepHead, keepPart, readHead } from "../../store/shared/copies.ts";
import {
  readMembership,
  withNewId,
  withheldKey,
  withMembership,
  writeMembership,
  type Membership,
} from "../../store/shared/membership.ts";
import {
  FIGURES_PART,
  foreignText,
  sealShare,
  type HeadFile,
  type Owner,
  type MachineShare,
  type SharedCalls,
} from "../../store/shared/share.ts";
import type { Sharing } from "../../store/shared/sharing.ts";
import { sha256Hex } from "../../system/content.ts";
import { fileStamp } from "../../system/files.ts";
import { Bill, type Payer } from "../billing/bill.ts";
import { liesUnder, type History } from "../billing/history.ts";
import { sessionId } from "../find.ts";
import type { Workspace } from "../workspace.ts";
import { bareFigures, sharedCharge, sharedId, sharedProject } from "./disclosure.ts";
import { localOwner, saltOwner } from "./owner.ts";
import { sharedSavings, type SharedSavings } from "./shared-savings.ts";

/** As far back as the meter is learned from. */
const READINGS_MS = 42 * DAY_MS;

export type Recorded = Pick<History, "recorded" | "roots">;

export interface OwnShare {
  readonly share: HeadFile;
  readonly owner: Owner;
  /** The same calls, with all that is known of them here. */
  readonly bill: () => Bill;
}

function batchesToShare({ recorded }: Recorded, { roots, withheld }: Membership): Batch[] {
  const batches = recorded.filter((batch) => liesUnder(roots, batch));
  if (Object.keys(withheld).length === 0) return batches;
  return batches.map(({ origin, table }) => {
    const deletedAt = withheld[withheldKey(origin.session)];
    if (deletedAt === undefined) return { origin, table };
    const charges = listColumn(table, readCharge);
    return { origin, table: tabulate(charges.filter(({ at }) => at > deletedAt)) };
  });
}

const formatMonth = (at: number): string => new Date(at).toISOString().slice(0, 7);

/** By part: today's calls are in the head, the last year's by month, and the rest together. */
function callsByPart(bill: Bill, { models }: Workspace, today: number): Map<string, SharedCalls[]> {
  const firstMonth = Date.parse(formatMonth(Math.max(0, today - 366 * DAY_MS)));
  const months = new Map<number, string>();
  const choosePart = (at: number): string => {
    if (at >= today) return "head";
    if (at < firstMonth) return "older";
    return getOrInsert(months, Math.floor(at / DAY_MS), () => formatMonth(at));
  };
  const parts = new Map<string, Map<Payer, Charge[]>>();
  bill.each((charge, payer) => {
    const part = getOrInsert(parts, choosePart(charge.at), () => new Map());
    getOrInsert(part, payer, () => []).push(sharedCharge(charge, models));
  });
  // In an order that a later call does not change, so that a part of the past stays as it is.
  const listCalls = (part: Map<Payer, Charge[]>): SharedCalls[] =>
    [...part]
      .toSorted(([, [a]], [, [b]]) => a!.at - b!.at || a!.key - b!.key)
      .map(([payer, charges]) => ({
        session: sharedId(payer.session),
        project: sharedProject(payer),
        client: payer.client,
        table: tabulate(charges),
      }));
  return new Map([...parts].map(([name, part]) => [name, listCalls(part)]));
}

/** As `lagan savings` or the refresher last worked them out. */
function savingsToShare(home: string): SharedSavings[] {
  return Array.from(unlessFault(() => readSavings(home)) ?? [], ([file, figures]) =>
    sharedSavings({ ...figures, session: findSavingSession(figures) ?? sessionId(file) }),
  );
}

function sharesByPart(bill: Bill, workspace: Workspace, today: number): Map<string, MachineShare> {
  const calls = callsByPart(bill, workspace, today);
  const active = new Set(calls.get("head")?.map(({ session }) => session));
  const readings = unlessFault(() => readReadings(workspace.home)) ?? [];
  const savings = savingsToShare(workspace.home);
  const figures = (isToday: boolean): Omit<MachineShare, "calls"> => ({
    readings: readings
      .filter(({ at }) => at > today - READINGS_MS && at >= today === isToday)
      .map((reading) => bareFigures(reading)),
    savings: savings.filter(({ session }) => active.has(session) === isToday),
  });
  const shares = new Map<string, MachineShare>(
    [...calls].map(([name, each]) => [name, { calls: each, readings: [], savings: [] }]),
  );
  const earlier = figures(false);
  if (earlier.readings.length + earlier.savings.length > 0)
    shares.set(FIGURES_PART, { calls: [], ...earlier });
  return shares.set("head", { calls: calls.get("head") ?? [], ...figures(true) });
}

/** `twinId` is an id that another machine turned out to use too. If it is still this one's, it is given up. */
export function updateOwnShare(
  workspace: Workspace,
  sharing: Sharing,
  history: Recorded,
  twinId?: string,
): OwnShare {
  const { home, now, version, config } = workspace;
  return withMembership(home, () => {
    const stored = readMembership(home, sharing.label, now);
    const owner = localOwner(sharing.owner, stored.accounts);
    const member = {
      ...(stored.id === twinId ? withNewId(stored, now) : stored),
      roots: [...new Set([...stored.roots, ...history.roots])],
      accounts: owner.accounts,
    };
    const { id, joinedAt } = member;
    const batches = batchesToShare(history, member);
    const bill = once(() => new Bill(batches));
    const today = now - (now % DAY_MS);
    const subscribed = USUAL_CLIENT.settings?.payment() === "subscription";
    const inputs = [
      [version, today, sharing.label, owner, subscribed, config.models, member.withheld],
      // The savings are written anew by each report on them, even if they are the same.
      [fileStamp(readingsFile(home)), readHeader(savingsFile(home))],
      batches.map(({ origin }) => `${origin.path} ${origin.generation} ${origin.readTo}`).toSorted(),
    ];
    const stamp = sha256Hex(Buffer.from(JSON.stringify(inputs)));
    const kept = stamp === member.stamp ? readHead(home, id) : undefined;
    if (kept?.head.sequence === member.sequence) return { share: kept, owner, bill };

    const shares = sharesByPart(bill(), workspace, today);
    const parts = [...shares].flatMap(([name, share]) => {
      if (name === "head") return [];
      const file = sealShare(share);
      const part = { name, digest: file.digest, sizeBytes: file.bytes.length };
      if (!hasPart(home, id, part)) keepPart(home, id, file);
      return part;
    });
    const sequence = member.sequence + 1;
    const label = foreignText(sharing.label);
    const head = {
      id,
      label,
      owner: saltOwner(id, owner),
      subscribed,
      joinedAt,
      writtenAt: now,
      sequence,
      parts,
    };
    const share = { ...sealShare({ ...shares.get("head")!, head }), head };
    // The number is used up first, so that a crash cannot give it to two shares.
    writeMembership(home, { ...member, sequence, stamp });
    keepHead(home, share);
    return { share, owner, bill };
  });
}
