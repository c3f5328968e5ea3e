// One session's whole bill, read afresh: its own requests, its subagents' and the proxy's.
import { unlessFault } from "../../base/errors.ts";
import { addIfNew, getOrInsert } from "../../base/lists.ts";
import { headline } from "../../base/text.ts";
import { identifyClient } from "../../clients/registry.ts";
import { REFRESH_AGENT } from "../../core/billing/charge.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { listUsd } from "../../core/billing/pricing.ts";
import type { Batch } from "../../store/billing/call-records.ts";
import { fileRole, sessionId } from "../find.ts";
import { listSessionFiles } from "../open.ts";
import { Bill } from "./bill.ts";

function scanSession(home: string, file: string): Batch[] {
  return listSessionFiles(home, file).flatMap(
    (each) => unlessFault(() => identifyClient(each).reading.scan(each, undefined).batch) ?? [],
  );
}

type Spent = Record<"usd" | "requests", number>;

/** A price that is not known counts as nothing. A refresh is paid for, but is not among the `requests`. */
export function totalSessionBill(home: string, file: string, models: ModelTable, since = -Infinity): Spent {
  const sum = { usd: 0, requests: 0 };
  new Bill(scanSession(home, file)).each((charge) => {
    if (charge.at < since) return;
    sum.usd += listUsd(charge, models) ?? 0;
    sum.requests += Number(charge.request && charge.agent !== REFRESH_AGENT);
  });
  return sum;
}

export interface AgentBill {
  /** `main`, or a subagent's type. */
  readonly type: string;
  readonly task: string;
  /** Its own transcript and the id of that, if it has one. */
  readonly transcript?: { readonly id: string; readonly path: string } | undefined;
  /** 0 for the main conversation. Each agent follows the one that started it. */
  readonly depth: number;
  readonly requests: number;
  /** Null if none of it is priced. */
  readonly usd: number | null;
}

interface AgentTally {
  readonly path: string;
  readonly type: string;
  /** The time of its first call. */
  readonly at: number;
  requests: number;
  usd: number | null;
}

/** Empty for a session that has only its main conversation. */
export function listAgentBills(home: string, file: string, models: ModelTable): AgentBill[] {
  const batches = scanSession(home, file);
  const tallies = new Map<string, AgentTally>();
  new Bill(batches).each((charge, { path }) => {
    const { agent: type, at } = charge;
    const key = type === "main" ? type : `${path} ${type}`;
    const tally = getOrInsert(tallies, key, () => ({ path, type, at, requests: 0, usd: null }));
    const usd = listUsd(charge, models);
    tally.requests += Number(charge.request);
    if (usd !== undefined) tally.usd = usd + (tally.usd ?? 0);
  });
  const others = [...tallies.values()]
    .filter(({ type }) => type !== "main")
    .toSorted((a, b) => a.at - b.at)
    .map(({ path, type, requests, usd }) => {
      // Refreshes and the like have no file of their own, and the title of the one that they are in is not their task.
      const transcript = fileRole(path) === "agent" ? { id: sessionId(path), path } : undefined;
      const { task, parent } = (transcript && identifyClient(path).files.describeAgent?.(path)) ?? {};
      const title =
        transcript && batches.find(({ origin }) => origin.path === path && !origin.main)?.origin.title;
      return { path, parent, type, task: headline(task ?? title ?? "", 120), transcript, requests, usd };
    });
  if (others.length === 0) return [];

  const { requests = 0, usd = 0 } = tallies.get("main") ?? {};
  const bills: AgentBill[] = [{ type: "main", task: "", depth: 0, requests, usd }];
  const listed = new Set<object>();
  function list(agent: (typeof others)[number], depth: number): void {
    if (!addIfNew(listed, agent)) return;
    const { type, task, transcript, requests, usd } = agent;
    bills.push({ type, task, transcript, depth, requests, usd });
    for (const child of others) if (child.parent === agent.path) list(child, depth + 1);
  }
  // Last come the agents whose parent made no call.
  for (const agent of [...others.filter(({ parent }) => !parent), ...others]) list(agent, 1);
  return bills;
}
