// Counts a run's cost, recalls and repeated reads, from its requests alone.
import path from "node:path";
import { isRecall, type ToolCall } from "../../core/conversation/tools.ts";
import type { ComparisonRun } from "../../store/journals/comparisons.ts";
import { isBindingRefusal } from "../../wire/reply.ts";
import type { BilledRequest } from "../budget-tap.ts";
import { isStep } from "../../recordings/recorded-call.ts";

type RunFigures = Omit<
  ComparisonRun,
  "arm" | "outcome" | "cutTokens" | "confined" | "denied" | "turnsWithoutCalls"
>;

const refusesThinking = (error: string): boolean =>
  isBindingRefusal(error) || error.includes("`thinking` block");

export class RunCounter {
  /** The latest request that the API did not answer properly, unless a later one went well. */
  lastFailure: Pick<BilledRequest, "status" | "reply"> | undefined;
  readonly #figures = { usd: 0, requests: 0, lostThinking: false };
  readonly #folders: readonly string[];
  readonly #calls = new Map<string, ToolCall>();
  #first: Pick<ComparisonRun, "borrowedTokens" | "model" | "clientVersion"> | undefined;
  /** How many tool calls were already in the history that the run started from. */
  #inherited: number | undefined;

  /** The project's folder in the worktree, then where the history has it. */
  constructor(folders: readonly string[]) {
    this.#folders = folders;
  }

  add({ kind, status, reply, request, charges, usd, model, clientVersion }: BilledRequest): void {
    this.#figures.usd += usd;
    if (charges.length > 0) this.#figures.requests++;
    if (reply.droppedThinking.length > 0 || refusesThinking(reply.error ?? ""))
      this.#figures.lostThinking = true;
    if (!isStep({ kind })) return;
    this.lastFailure = status === 200 && !reply.error ? undefined : { status, reply };
    for (const { blocks } of request?.messages ?? []) {
      for (const { call } of blocks) if (call && !this.#calls.has(call.id)) this.#calls.set(call.id, call);
    }
    this.#inherited ??= this.#calls.size;
    if (charges[0]) this.#first ??= { borrowedTokens: charges[0].usage.read, model: model.id, clientVersion };
  }

  /** A file's name relative to the project, so that it is the same in the checkout and in the worktree. */
  #relativeName(file: string): string {
    const folder = this.#folders.find((each) => file.startsWith(each + path.sep));
    return path.normalize(folder ? path.relative(folder, file) : file);
  }

  /** `refused` has the ids of tool calls that the guard refused, which read nothing. */
  figures(refused: readonly string[]): RunFigures {
    const reads = new Map<string, (readonly [number, number])[]>();
    let recalls = 0;
    let rereads = 0;
    for (const [i, call] of [...this.#calls.values()].entries()) {
      const own = i >= (this.#inherited ?? 0);
      if (own && isRecall(call)) recalls++;
      const lines = call.family === "Read" ? call.printed[0]?.lines : undefined;
      if (!lines || refused.includes(call.id)) continue;
      const name = this.#relativeName(call.target);
      const [first, last] = lines;
      const earlier = reads.get(name) ?? [];
      if (own && earlier.some(([from, to]) => from <= last && first <= to)) rereads++;
      reads.set(name, [...earlier, lines]);
    }
    const first = this.#first ?? { borrowedTokens: 0, model: "", clientVersion: "" };
    return { ...this.#figures, ...first, recalls, rereads };
  }
}
