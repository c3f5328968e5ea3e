// The charges of all machines: this one's from its bill, and the others' from their sums or, if need be, their rows.
import { QUARTER_MS, type TimeRange } from "../../base/calendar.ts";
import type { Charge } from "../../core/billing/charge.ts";
import { readCharge, rowCount, type RunLimits } from "../../store/billing/charge-table.ts";
import type { Bill, Charges, ChargeVisit, Payer, RunVisit, WantedCharges } from "../billing/bill.ts";
import { sharedId, sharedProject } from "./disclosure.ts";
import { NOBODY, ROW } from "./merge.ts";
import { SUM, SUM_FIELDS, type Summed, type Sums } from "./sums.ts";

type SummedFile = Summed["others"][number];

/** The start of the quarter of an hour that a time is in. */
const quarterStart = (at: number): number => at - (at % QUARTER_MS);

export class PooledBill implements Charges {
  readonly #local: Charges;
  readonly #others: readonly SummedFile[];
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
    const findMachine = (key: number, promptTokens: number): string | undefined => {
      const machine = lost.get(`${key} ${promptTokens}`) ?? here;
      return machine === NOBODY ? undefined : labels[machine];
    };
    this.#local = bill.amongMachines(lost.size > 0 ? findMachine : labels[here]!);
    for (const payer of others.length > 0 ? bill.payers : []) {
      this.#titles.set(sharedId(payer.session), payer.title);
      const name = sharedProject(payer);
      const isOnly = !this.#projects.has(name) || this.#projects.get(name) === payer.project;
      if (payer.folder) this.#projects.set(name, isOnly ? payer.project : undefined);
    }
  }

  /** Undefined if its charges are not wanted. */
  #payerOf(
    { source }: SummedFile,
    about: Sums["payers"][number],
    { ownOnly }: WantedCharges,
  ): Payer | undefined {
    const { session, client, isOwn } = about;
    if (ownOnly && !isOwn) return undefined;
    const project = this.#projects.get(about.project) ?? about.project;
    const title = this.#titles.get(session) ?? "";
    return { path: "", session, title, project, folder: "", client, machine: this.#labels[source.machine] };
  }

  #within({ range, ownOnly }: WantedCharges): SummedFile[] {
    return this.#others.filter(
      ({ sums }) =>
        quarterStart(sums.firstAt) < range.until &&
        quarterStart(sums.lastAt) + QUARTER_MS > range.since &&
        (!ownOnly || sums.payers.some(({ isOwn }) => isOwn)),
    );
  }

  #eachRow(other: SummedFile, wanted: WantedCharges, visit: ChargeVisit): void {
    let place = 0;
    for (const { table, ...about } of other.source.calls()) {
      const teammate = this.#payerOf(other, { ...about, isOwn: false }, wanted);
      const own = this.#payerOf(other, { ...about, isOwn: true }, wanted);
      for (let row = 0; row < rowCount(table); row++) {
        const fate = other.sums.fates[place++];
        const payer = fate === ROW.own ? own : fate === ROW.teammate && teammate;
        if (payer) visit(readCharge(table, row), payer);
      }
    }
  }

  each(visit: ChargeVisit, wanted: WantedCharges): void {
    this.#local.each(visit, wanted);
    for (const other of this.#within(wanted)) this.#eachRow(other, wanted, visit);
  }

  eachRun(findLimits: (first: Charge) => RunLimits, visit: RunVisit, wanted: WantedCharges): void {
    this.#local.eachRun(findLimits, visit, wanted);
    const split = splitQuarters(wanted.range);
    for (const other of this.#within(wanted)) {
      const { kinds, numbers } = other.sums;
      const payers = other.sums.payers.map((about) => this.#payerOf(other, about, wanted));
      let isSplit = false;
      for (let i = 0; i < numbers.length; i += SUM_FIELDS) {
        const payer = payers[numbers[i + SUM.payer]!];
        const at = numbers[i + SUM.at]!;
        if (!payer) continue;
        if (split.length > 0 && split.includes(quarterStart(at))) {
          isSplit = true;
          continue;
        }
        const { model, agent, terms, request, partialOutput, effort, headless } =
          kinds[numbers[i + SUM.kind]!]!;
        // The first charge's usage only chooses the tier of the prices, so its prompt's size is enough.
        const first: Charge = {
          key: 0,
          at,
          model,
          agent,
          usage: { input: numbers[i + SUM.promptTokens]!, output: 0, write5m: 0, write1h: 0, read: 0 },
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
          input: numbers[i + SUM.input]!,
          output: numbers[i + SUM.output]!,
          write5m: numbers[i + SUM.write5m]!,
          write1h: numbers[i + SUM.write1h]!,
          read: numbers[i + SUM.read]!,
        };
        const webSearches = numbers[i + SUM.webSearches]!;
        const recordedUsd = numbers[i + SUM.recordedUsd] || undefined;
        visit(first, { usage, webSearches, recordedUsd, count: numbers[i + SUM.count]! }, payer);
      }
      if (!isSplit) continue;
      this.#eachRow(other, wanted, (charge, payer) => {
        if (split.includes(quarterStart(charge.at))) visit(charge, { ...charge, count: 1 }, payer);
      });
    }
  }
}

/** The quarters of an hour in which the range begins or ends. Their sums may be only partly within it. */
const splitQuarters = ({ since, until }: TimeRange): number[] =>
  [since, until].filter((edge) => edge % QUARTER_MS > 0).map(quarterStart);
