import { grouped, inert } from "../../base/text.ts";
import { price } from "../../reports/words.ts";
import type { AgentBill } from "../../sessions/billing/session-bill.ts";
import { table } from "../terminal.ts";

export function agentsView(agents: readonly AgentBill[] = []): string[] {
  const rows = agents.map(({ type, task, depth, requests, usd }) => [
    "  ".repeat(depth) + inert(type),
    grouped(requests),
    price(usd),
    task,
  ]);
  const columns = [
    { title: "agent" },
    { title: "requests", right: true },
    { title: "billed", right: true },
    { title: "task", flexible: true },
  ];
  return rows.length === 0 ? [] : ["", ...table(columns, rows)];
}
