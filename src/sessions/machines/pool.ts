// The figures of every machine that uses the shared folder. Opening the pool brings this machine's share up to
// date, exchanges it for the others', and then reads only the local copies, so a folder that is away costs no report.
import { LaganError } from "../../base/errors.ts";
import { asObject } from "../../base/json.ts";
import { once } from "../../base/remember.ts";
import { MINUTE_MS } from "../../base/time.ts";
import { PRICES_DATE } from "../../core/billing/models.ts";
import { useTime, type Reading } from "../../core/billing/readings.ts";
import { isReading } from "../../store/journals/readings.ts";
import { copiedMachines, hasHead, readHead, readPart } from "../../store/shared/copies.ts";
import { exchange, REPORT_PATIENCE_MS } from "../../store/shared/exchange-process.ts";
import type { Exchanged } from "../../store/shared/exchange.ts";
import { FIGURES_PART, type HeadFile, type MachineShare } from "../../store/shared/share.ts";
import type { Sharing } from "../../store/shared/sharing.ts";
import type { Charges } from "../billing/bill.ts";
import { Spending } from "../billing/spending.ts";
import type { Workspace } from "../workspace.ts";
import { bareFigures } from "./disclosure.ts";
import { updateOwnShare, type OwnShare, type Recorded } from "./own-share.ts";
import { isSameOwner, saltOwner } from "./owner.ts";
import { PooledBill } from "./pooled-bill.ts";
import { sharedSavings, type SharedSavings } from "./shared-savings.ts";
import { loadSums, type ShareSource } from "./sums.ts";

export interface Machine {
  readonly id: string;
  readonly label: string;
  /** Whether it is this machine, and whether it is one of the user's. */
  readonly local: boolean;
  readonly own: boolean;
  readonly subscribed: boolean;
  /** When it last shared its figures, by its own clock. */
  readonly updatedAt: string;
}

/** Another machine's clock can be a little fast. A reading from further ahead would hide every true one. */
const CLOCK_SLACK_MS = 10 * MINUTE_MS;
const MOST_READINGS = 50_000;

const isPlausible = (reading: Reading, now: number): boolean =>
  Math.max(reading.at, useTime(reading)) <= now + CLOCK_SLACK_MS &&
  reading.windows.every(({ usedPercent }) => usedPercent >= 0 && usedPercent < 1e4);

/** Sends this machine's share, and fetches the others'. If a copy of this store uses its id too, it takes a new one. */
export async function shareFigures(
  workspace: Workspace,
  sharing: Sharing,
  history: Recorded,
  patienceMs = REPORT_PATIENCE_MS,
): Promise<{ readonly own: OwnShare; readonly exchanged: Exchanged }> {
  const send = ({ share: { head } }: OwnShare): Promise<Exchanged> =>
    exchange(
      { home: workspace.home, folder: sharing.folder, id: head.id },
      { patienceMs, maySignal: !sharing.unattended },
    );
  const first = updateOwnShare(workspace, sharing, history);
  const exchanged = await send(first);
  if (!exchanged.hasTwin) return { own: first, exchanged };
  const own = updateOwnShare(workspace, sharing, history, first.share.head.id);
  return { own, exchanged: await send(own) };
}

export class Pool {
  /** In the order in which they joined. */
  readonly machines: readonly Machine[];
  /** What the folder could not give or take. */
  readonly exchanged: Exchanged;
  readonly charges: () => Charges;
  readonly #workspace: Workspace;
  readonly #shares: readonly HeadFile[];

  constructor(workspace: Workspace, own: OwnShare, exchanged: Exchanged) {
    const { home, models, version, config } = workspace;
    const others = copiedMachines(home).flatMap((id) => {
      if (id === own.share.head.id || !hasHead(home, id)) return [];
      // Another run may just have replaced it, so it is read twice.
      const copy = readHead(home, id) ?? readHead(home, id);
      if (!copy) exchanged.unreadable.push(`The local copy of the machine ${id} is damaged.`);
      return copy ?? [];
    });
    this.#workspace = workspace;
    this.#shares = [own.share, ...others].toSorted(
      ({ head: a }, { head: b }) => a.joinedAt - b.joinedAt || (a.id < b.id ? -1 : 1),
    );
    this.exchanged = exchanged;
    const found = this.#shares.map(({ head: { id, label, owner, subscribed, writtenAt } }) => {
      const local = id === own.share.head.id;
      const isOwn = local || isSameOwner(owner, saltOwner(id, own.owner));
      return { id, label, local, own: isOwn, subscribed, updatedAt: new Date(writtenAt).toISOString() };
    });
    // A teammate's machine whose label is taken gets its id added. The user's own may share one: a machine that lost
    // its store is back under a new id.
    this.machines = found.map((machine) =>
      !machine.own && found.some(({ id, label }) => id !== machine.id && label === machine.label)
        ? { ...machine, label: `${machine.label} (${machine.id.slice(0, 6)})` }
        : machine,
    );
    this.charges = once(() => {
      const priceKey = JSON.stringify([version, PRICES_DATE, config.models]);
      const summed =
        others.length > 0
          ? loadSums(home, this.#sources(), models, priceKey)
          : { others: [], ceded: new Float64Array() };
      const labels = this.machines.map(({ label }) => label);
      const here = this.machines.findIndex(({ local }) => local);
      return new PooledBill(own.bill(), summed, labels, here);
    });
  }

  #sources(): ShareSource[] {
    return this.#shares.flatMap(({ head, digest, calls }, machine) => {
      const { local: isLocal, own: isOwn } = this.machines[machine]!;
      const parts = head.parts
        .filter(({ name }) => name !== FIGURES_PART)
        .map((part) => ({
          digest: part.digest,
          calls: once(() => readPart(this.#workspace.home, head.id, part).calls),
        }));
      return [...parts, { digest, calls: () => calls }].map((file) => ({ machine, isLocal, isOwn, ...file }));
    });
  }

  /** The files of a machine that hold readings and savings. */
  #readFigures(machine: number): MachineShare[] {
    const file = this.#shares[machine]!;
    const part = file.head.parts.find(({ name }) => name === FIGURES_PART);
    return part ? [readPart(this.#workspace.home, file.head.id, part), file] : [file];
  }

  /** Those of the user's other machines. A teammate's quota is not the user's. */
  readings(): Reading[] {
    return this.machines.flatMap(({ own, local, label }, machine) => {
      if (local || !own) return [];
      const listed = this.#readFigures(machine).flatMap(({ readings }) => readings);
      return listed.slice(-MOST_READINGS).flatMap((each) => {
        const fields = asObject(bareFigures(each));
        const reading = fields && isReading(fields) && ({ ...fields, machine: label } as unknown as Reading);
        return reading && isPlausible(reading, this.#workspace.now) ? reading : [];
      });
    });
  }

  /** For each machine, in their order. */
  savings(): SharedSavings[][] {
    return this.machines.map((_, machine) =>
      this.#readFigures(machine).flatMap(({ savings }) => savings.map(sharedSavings)),
    );
  }
}

/** `local` with the other machines' charges. If lagan's own folder cannot be written, it says so and has none. */
export async function pooledSpending(
  workspace: Workspace,
  sharing: Sharing,
  local: Spending,
): Promise<Spending> {
  const { history, scope } = local;
  try {
    const { own, exchanged } = await shareFigures(workspace, sharing, history);
    const pool = new Pool(workspace, own, exchanged);
    const warnings = [...history.warnings, ...exchanged.warnings];
    const unreadable = [...history.unreadable, ...exchanged.unreadable];
    return new Spending({ ...history, warnings, unreadable }, scope, pool.charges, pool);
  } catch (error) {
    if (!(error instanceof LaganError)) throw error;
    const fault = `${error.message} So the shared folder ${sharing.folder} was not read.`;
    return new Spending({ ...history, unreadable: [...history.unreadable, fault] }, scope);
  }
}
