// One session's whole bill, read afresh: its own requests, its subagents' and the proxy's.
import { unlessFault } from "../../base/errors.ts";
import { clientOf } from "../../clients/registry.ts";
import { REFRESH_AGENT } from "../../core/billing/charge.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { listUsd } from "../../core/billing/pricing.ts";
import { roleOf, sessionId } from "../find.ts";
import { filesOf } from "../open.ts";
import { headline } from "../../base/text.ts";
import type { Batch } from "../../store/billing/call-records.ts";
import { Bill } from "./bill.ts";

function batchesOf(home: string, file: string): Batch[] {
  return filesOf(home, file).flatMap(
    (each) => unlessFault(() => clientOf(each).reading.scan(each, undefined).batch) ?? [],
  );
}

/** A price that is not known counts as nothing. A refresh is paid for, but is not among the `requests`. */
export function billOf(
  home: string,
  file: string,
  models: ModelTable,
  since = -Infinity,
): { usd: number; requests: number } {
  const sum = { usd: 0, requests: 0 };
  new Bill(batchesOf(home, file)).each((charge) => {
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

/** Empty for a session that has only its main conversation. */
export function agentsOf(home: string, file: string, models: ModelTable): AgentBill[] {
  const batches = batchesOf(home, file);
  const found = new Map<
    string,
    { path: string; type: string; at: number; requests: number; usd: number | null }
  >();
  new Bill(batches).each((charge, { path }) => {
    const key = charge.agent === "main" ? "" : `${path} ${charge.agent}`;
    const agent = found.get(key) ?? { path, type: charge.agent, at: charge.at, requests: 0, usd: null };
    const usd = listUsd(charge, models);
    found.set(key, {
      ...agent,
      requests: agent.requests + Number(charge.request),
      usd: usd === undefined ? agent.usd : usd + (agent.usd ?? 0),
    });
  });
  const others = [...found]
    .flatMap(([key, agent]) => {
      if (key === "") return [];
      const { task, parent } =
        roleOf(agent.path) === "agent" ? (clientOf(agent.path).files.describeAgent?.(agent.path) ?? {}) : {};
      const own = batches.find(({ origin }) => origin.path === agent.path && !origin.main)?.origin.title;
      // A recording's title is its session's, and says nothing of a refresh or a subagent in it.
      const title = roleOf(agent.path) === "agent" ? own : undefined;
      return { ...agent, parent, task: headline(task ?? title ?? "", 120) };
    })
    .toSorted((a, b) => a.at - b.at);
  const listed = new Set<object>();
  const tree = (agents: typeof others, depth: number): AgentBill[] =>
    agents.flatMap((agent) => {
      if (listed.size === listed.add(agent).size) return [];
      const { type, task, requests, usd, path } = agent;
      const transcript = roleOf(path) === "agent" ? { id: sessionId(path), path } : undefined;
      return [
        { type, task, transcript, depth, requests, usd },
        ...tree(
          others.filter(({ parent }) => parent === path),
          depth + 1,
        ),
      ];
    });
  const { requests = 0, usd = 0 } = found.get("") ?? {};
  const roots = [...others.filter(({ parent }) => !parent), ...others];
  return others.length === 0 ? [] : [{ type: "main", task: "", depth: 0, requests, usd }, ...tree(roots, 1)];
}
