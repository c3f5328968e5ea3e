// What views say of the clients that a report covers.
import { CLIENTS } from "../../clients/registry.ts";

/** Nothing for someone who uses only the usual client. */
export function clientsNote(names: readonly (string | undefined)[]): string[] {
  const found = CLIENTS.filter(({ name, observes }) => !observes && names.includes(name));
  const listed = found.map(({ name }) => name).toSorted();
  return found.some(({ isUsual }) => !isUsual) ? [`Clients found: ${listed.join(", ")}.`] : [];
}
