// The edits that have been sent, and so must be sent again. They live in the ledger, where every proxy on
// this machine finds them by their anchor: the name of a block in the request that first carried them.
//
// An edit is stored as its text and not as a rule, because a later lagan, or other options, must send the same bytes.
import fs from "node:fs";
import { getOrInsert } from "../../base/lists.ts";
import { attempt } from "../../system/files.ts";
import { appendToLedger, readLedger, type ProxyEntry } from "../../store/content/ledger.ts";
import { ledgerCopyFile, ledgerFile } from "../../store/home.ts";
import type { WireRequest } from "../../wire/request.ts";
import { NO_EDITS, type WireEdits } from "../../wire/message-edits.ts";
import type { AgentState } from "../sessions.ts";

/** How long a request may be held up by a sweep of the store. */
export const MAX_WAIT_MS = 200;

const ownerKey = (session: string, agent: string | undefined): string => `${session} ${agent ?? ""}`;

export const isOwn = (entry: ProxyEntry, agent: AgentState): boolean =>
  entry.sessionId === agent.sessionId && entry.agentId === agent.id;

export class StoredEdits {
  readonly #home: string;
  readonly #byKey = new Map<string, ProxyEntry>();
  readonly #byAnchor = new Map<string, ProxyEntry[]>();
  readonly #byOwner = new Map<string, ProxyEntry[]>();
  readonly #withdrawn = new Set<string>();
  #read = { identity: "", endByte: 0, sizeBytes: 0 };

  constructor(home: string) {
    this.#home = home;
  }

  #index(entry: ProxyEntry): void {
    if (entry.reason === "withdrawn") this.#withdrawn.add(entry.key);
    if (this.#byKey.has(entry.key) || entry.reason === "withdrawn") return;
    this.#byKey.set(entry.key, entry);
    getOrInsert(this.#byAnchor, entry.anchor, () => []).push(entry);
    getOrInsert(this.#byOwner, ownerKey(entry.sessionId, entry.agentId), () => []).push(entry);
  }

  /** Takes in what any process has added. If that throws, what was known stays. */
  refresh(): void {
    const file = fs.existsSync(ledgerFile(this.#home)) ? ledgerFile(this.#home) : ledgerCopyFile(this.#home);
    const stats = attempt(`read ${file}`, () => fs.statSync(file, { throwIfNoEntry: false }));
    const identity = `${stats?.ino} ${stats?.birthtimeMs}`;
    if (!stats || (identity === this.#read.identity && stats.size === this.#read.sizeBytes)) return;
    const rewritten = identity !== this.#read.identity || stats.size < this.#read.sizeBytes;
    const { entries, endByte } = readLedger(this.#home, rewritten ? 0 : this.#read.endByte);
    if (rewritten) for (const index of [this.#byKey, this.#byAnchor, this.#byOwner]) index.clear();
    for (const entry of entries) if (entry.kind === "proxy") this.#index(entry);
    this.#read = { identity, endByte, sizeBytes: stats.size };
  }

  add(entry: ProxyEntry): void {
    appendToLedger(this.#home, entry, MAX_WAIT_MS);
    this.#index(entry);
  }

  /** This process stops using the entries even if writing to the ledger fails. */
  withdraw(entries: readonly ProxyEntry[]): void {
    for (const { key } of entries) this.#withdrawn.add(key);
    const nothing = { ids: [], edits: [], tools: [], folded: undefined, rounds: undefined, logs: undefined };
    for (const entry of entries) this.add({ ...entry, ...nothing, reason: "withdrawn" });
  }

  isInForce(entry: ProxyEntry): boolean {
    return this.#byKey.has(entry.key) && !this.#withdrawn.has(entry.key);
  }

  ownedBy({ sessionId, id }: AgentState): readonly ProxyEntry[] {
    return this.#byOwner.get(ownerKey(sessionId, id)) ?? [];
  }

  /** The entry whose anchor comes last in the request. Another conversation's counts only if `inherits` takes it. */
  findAnchored(
    { messages }: WireRequest,
    agent: AgentState,
    inherits: (entry: ProxyEntry) => boolean,
  ): ProxyEntry | undefined {
    for (let i = messages.length - 1; i >= 0 && this.#byAnchor.size > 0; i--) {
      for (const anchor of messages[i]!.anchors.toReversed()) {
        const entries = this.#byAnchor.get(anchor)?.filter((entry) => this.isInForce(entry));
        const found = entries?.findLast((entry) => isOwn(entry, agent)) ?? entries?.findLast(inherits);
        if (found) return found;
      }
    }
    return undefined;
  }

  /** An entry and its ancestors, oldest first. */
  lineage(entry: ProxyEntry | undefined): ProxyEntry[] {
    const line: ProxyEntry[] = [];
    // The count ends a circle of parents, which a damaged ledger could have.
    for (let each = entry; each && line.length <= this.#byKey.size; each = this.#byKey.get(each.parent ?? ""))
      line.push(each);
    return line.toReversed();
  }
}

/** The edits of a lineage, on top of `before`. An entry that is `afresh` replaces all before it, but for dropped tools. */
export function combineEdits(
  all: readonly Pick<ProxyEntry, "edits" | "tools" | "folded" | "rounds" | "logs" | "afresh">[],
  before: WireEdits = NO_EDITS,
): WireEdits {
  const start = all.findLastIndex(({ afresh }) => afresh);
  const entries = all.slice(Math.max(0, start));
  const earlier = start < 0 ? before : NO_EDITS;
  return {
    blocks: new Map([...earlier.blocks, ...entries.flatMap(({ edits }) => edits)]),
    folded: new Map([...earlier.folded, ...entries.flatMap(({ folded = [] }) => folded)]),
    rounds: new Set([...earlier.rounds, ...entries.flatMap(({ rounds = [] }) => rounds)]),
    logs: new Map([...earlier.logs, ...entries.flatMap(({ logs = [] }) => logs)]),
    tools: new Set([...before.tools, ...all.flatMap(({ tools }) => tools)]),
  };
}
