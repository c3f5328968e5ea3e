// An agent owns the terminal while it runs, so what the proxy has to say waits until it has ended.
import { plural } from "../../base/text.ts";
import type { Notice } from "../../proxy/settings.ts";
import { notice, warn } from "../terminal.ts";

/** Of each kind, the latest. */
const MAX_SHOWN = 10;

interface RunSummary {
  readonly tell: (notice: Notice) => void;
  readonly show: (agentTitle: string) => void;
}

export function runSummary(): RunSummary {
  const counts = { request: 0, cut: 0, finding: 0, warning: 0 };
  const latest = { cut: new Set<string>(), finding: new Set<string>(), warning: new Set<string>() };
  return {
    tell({ kind, text }) {
      counts[kind]++;
      if (kind === "request") return;
      const texts = latest[kind].add(text);
      if (texts.size > MAX_SHOWN) texts.delete([...texts][0]!);
    },
    show(agentTitle) {
      const { request, cut, finding } = counts;
      if (request > 0) {
        notice(`lagan: ${plural(request, "request")}, ${plural(cut, "cut")}, ${plural(finding, "finding")}.`);
        for (const text of [...latest.cut, ...latest.finding]) notice(`  ${text}`);
        if (Math.max(cut, finding) > MAX_SHOWN)
          notice('  "lagan savings" and "lagan audit" have the earlier ones.');
      }
      warn([...latest.warning]);
      if (request === 0)
        warn([
          `No request came through the proxy. If ${agentTitle} called a model, a setting or its login sent it elsewhere.`,
        ]);
    },
  };
}
