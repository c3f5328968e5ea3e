// What `doctor` says of the probes' verdicts.
import { groupBy } from "../../base/lists.ts";
import type { Check } from "../../clients/setup/checks.ts";
import { readVerdicts } from "../../store/journals/probes.ts";

/** Verdicts that mean lagan does not work as it expects to. */
const ALARMING = ["lost", "no-cut", "refused", "no-call", "mispredicts", "missed"];

/** `installed` is the client's version, if it is known. */
export function probeChecks(home: string, installed: string | undefined): Check[] {
  const bySubject = groupBy(
    readVerdicts(home),
    ({ probe, model, platform }) => `${probe} ${model} ${platform}`,
  );
  return [...bySubject.values()].map((verdicts) => {
    const { probe, model, client, at } =
      verdicts.findLast((each) => each.client === installed) ?? verdicts.at(-1)!;
    const name = `probe ${probe}`;
    if (installed !== undefined && client !== installed) {
      const message = `Outdated: ${model} was probed with Claude Code ${client}, and ${installed} is installed. Run "lagan probe ${probe} --model ${model}" again.`;
      return { name, status: "warning", message };
    }
    const latest = new Map(
      verdicts.filter((each) => each.client === client).map((each) => [each.question, each.verdict]),
    );
    const found = [...latest].map(([question, verdict]) => `${question} ${verdict}`).join(", ");
    const status = [...latest.values()].some((verdict) => ALARMING.includes(verdict)) ? "warning" : "ok";
    return { name, status, message: `${model} with Claude Code ${client}, ${at.slice(0, 10)}: ${found}.` };
  });
}
