// The charges of all machines: this one's from its bill, and the others' from their sums or, if need be, their rows.
import { QUARTER_MS, type Range } from "../../base/calendar.ts";
import type { Charge } from "../../core/billing/charge.ts";
import { chargeAt, rowCount, type RunLimits } from "../../store/billing/charge-table.ts";
import type { Bill, Charges, Payer, RunVisit, Wanted } from "../billing/bill.ts";
import { sharedId, sharedProject } from "./disclosure.ts";
import { NOBODY, ROW } from "./merge.ts";
import { SUM_FIELDS, type Summed, type Sums } from "./sums.ts";

type Other = Summed["others"][number];

const quarterOf = (at: number): number => at - (at % QUARTER_MS);

export class PooledBill implements Charges {
  readonly #local: Charges;
  readonly #others: readonly Other[];
  readonly #labels: readonly string[];
  readonly #titles = new Map<string, string>();
  /** By a folder's name, the project here that has it. Undefined if several have. */
  readonly #projects = new Map<string, string | undefined>();

  /** `labels` are in the order of the machines, of which `here` is this one. */
  constructor(bill: Bill, { others, ceded }: Summed, labels: readonly string[], here: number) {
    this.#others = others;
    this.#labels = labels;
    const lost = new Map<string, number>();
    for (let i = 0; i < ceded.length; i += 3) lost.set(`${ceded[i]} ${ceded[i + 1]}`, ceded[i + 2]!);
    const machineOf = (key: number, promptTokens: number): string | undefined => {
      const machine = lost.get(`${key} ${promptTokens}`) ?? here;
      return machine === NOBODY ? undefined : labels[machine];
    };
    this.#local = bill.amongMachines(lost.size > 0 ? machineOf : labels[here]!);
    for (const payer of others.length > 0 ? bill.payers : []) {
      this.#titles.set(sharedId(payer.session), payer.title);
      const name = sharedProject(payer);
      const isOnly = !this.#projects.has(name) || this.#projects.get(name) === payer.project;
      if (payer.folder) this.#projects.set(name, isOnly ? payer.project : undefined);
    }
  }

  /** Undefined if its charges are not wanted. */
  #payerOf({ source }: Other, about: Sums["payers"][number], { ownOnly }: Wanted): Payer | undefined {
    const { session, client, isOwn } = about;
    if (ownOnly && !isOwn) return undefined;
    const project = this.#projects.get(about.project) ?? about.project;
    const title = this.#titles.get(session) ?? "";
    return { path: "", session, title, project, folder: "", client, machine: this.#labels[source.machine] };
  }

  #within({ range, ownOnly }: Wanted): Other[] {
    return this.#others.filter(
      ({ sums }) =>
        quarterOf(sums.firstAt) < range.until &&
        quarterOf(sums.lastAt) + QUARTER_MS > range.since &&
        (!ownOnly || sums.payers.some(({ isOwn }) => isOwn)),
    );
  }

  #eachRow(other: Other, wanted: Wanted, visit: (charge: Charge, payer: Payer) => void): void {
    let place = 0;
    for (const { table, ...about } of other.source.calls()) {
      const teammate = this.#payerOf(other, { ...about, isOwn: false }, wanted);
      const own = this.#payerOf(other, { ...about, isOwn: true }, wanted);
      for (let row = 0; row < rowCount(table); row++) {
        const fate = other.sums.fates[place++];
        const payer = fate === ROW.own ? own : fate === ROW.teammate && teammate;
        if (payer) visit(chargeAt(table, row), payer);
      }
    }
  }

  each(visit: (charge: Charge, payer: Payer) => void, wanted: Wanted): void {
    this.#local.each(visit, wanted);
    for (const other of this.#within(wanted)) this.#eachRow(other, wanted, visit);
  }

  eachRun(limitsOf: (first: Charge) => RunLimits, visit: RunVisit, wanted: Wanted): void {
    this.#local.eachRun(limitsOf, visit, wanted);
    const split = splitQuarters(wanted.range);
    for (const other of this.#within(wanted)) {
      const { kinds, numbers } = other.sums;
      const payers = other.sums.payers.map((about) => this.#payerOf(other, about, wanted));
      let isSplit = false;
      for (let i = 0; i < numbers.length; i += SUM_FIELDS) {
        const payer = payers[numbers[i]!];
        const at = numbers[i + 2]!;
        if (!payer) continue;
        if (split.length > 0 && split.includes(quarterOf(at))) {
          isSplit = true;
          continue;
        }
        const { model, agent, terms, request, partialOutput, effort, headless } = kinds[numbers[i + 1]!]!;
        // Its own usage only chooses the tier of the prices.
        const first: Charge = {
          key: 0,
          at,
          model,
          agent,
          usage: { input: numbers[i + 3]!, output: 0, write5m: 0, write1h: 0, read: 0 },
          terms,
          recordedUsd: undefined,
          webSearches: 0,
          request,
          partialOutput,
          secondHand: false,
          effort,
          headless,
          miss: undefined,
        };
        const usage = {
          input: numbers[i + 5]!,
          output: numbers[i + 6]!,
          write5m: numbers[i + 7]!,
          write1h: numbers[i + 8]!,
          read: numbers[i + 9]!,
        };
        const recordedUsd = numbers[i + 11] || undefined;
        visit(first, { usage, webSearches: numbers[i + 10]!, recordedUsd, count: numbers[i + 4]! }, payer);
      }
      if (!isSplit) continue;
      this.#eachRow(other, wanted, (charge, payer) => {
        if (split.includes(quarterOf(charge.at))) visit(charge, { ...charge, count: 1 }, payer);
      });
    }
  }
}

/** The quarters of an hour in which the range begins or ends. Their sums may be only partly within it. */
const splitQuarters = ({ since, until }: Range): number[] =>
  [since, until].filter((edge) => edge % QUARTER_MS > 0).map(quarterOf);
