import { dollars, percent } from "../../core/figures.ts";
import { plural } from "../../core/text.ts";
import type { AutopilotSaving } from "../../reports/autopilot.ts";
import { paragraph } from "../terminal.ts";

/** `scope` finishes the sentence, and `bench` is the command that gives the whole figure. */
export function autopilotNote(
  { billedUsd, savedUsd, skippedSessions }: AutopilotSaving,
  scope: string,
  bench: string,
): string[] {
  if (billedUsd === 0) {
    return skippedSessions > 0
      ? ["", paragraph(`To see what the autopilot would have saved, run: ${bench}`)]
      : [];
  }
  const size = Math.abs(savedUsd);
  let outcome = "changed nothing";
  if (size >= 0.0005) {
    outcome = `${savedUsd > 0 ? "saved" : "added"} ${dollars(size)} (${percent(size, billedUsd)}) ${savedUsd > 0 ? "of" : "to"} ${dollars(billedUsd)}`;
  }
  const skipped =
    skippedSessions > 0
      ? ` That leaves out ${plural(skippedSessions, "session")}, for speed; see ${bench}`
      : "";
  return [
    "",
    paragraph(
      `The autopilot would have ${outcome} ${scope} (modelled, net of cache writes and recalls).${skipped}`,
    ),
  ];
}
