// Remarks that several views add to their figures. Each is a list of lines, which is empty if there is nothing to say.
import { CLIENTS } from "../../clients/registry.ts";
import { machinesNote, type MachineCoverage } from "../../reports/machines.ts";
import { autopilotWords } from "../../reports/words.ts";
import { footnote, paragraph } from "../layout.ts";

/** Names the clients that a report covers, unless that is only the usual one. */
export function clientsNote(names: readonly (string | undefined)[]): string[] {
  const found = CLIENTS.filter(({ name, observes }) => !observes && names.includes(name));
  const listed = found.map(({ name }) => name).toSorted();
  return found.some(({ isUsual }) => !isUsual) ? [`Clients found: ${listed.join(", ")}.`] : [];
}

export const machinesLines = (report: MachineCoverage, now: number): string[] =>
  machinesNote(report, now).flatMap((note) => ["", footnote(note)]);

export function autopilotNote(...about: Parameters<typeof autopilotWords>): string[] {
  const words = autopilotWords(...about);
  return words ? ["", paragraph(words)] : [];
}
