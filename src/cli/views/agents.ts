import { formatThousands, inert } from "../../base/text.ts";
import { formatPrice } from "../../reports/words.ts";
import type { AgentBill } from "../../sessions/billing/session-bill.ts";
import { flexible, right, table } from "../layout.ts";

export function agentsView(agents: readonly AgentBill[] = []): string[] {
  const rows = agents.map(({ type, task, depth, requests, usd }) => [
    "  ".repeat(depth) + inert(type),
    formatThousands(requests),
    formatPrice(usd),
    task,
  ]);
  const columns = ["agent", right("requests"), right("billed"), flexible("task")];
  return rows.length === 0 ? [] : ["", ...table(columns, rows)];
}
