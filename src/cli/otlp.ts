// The flags of the team export. Its code loads only if they are given.
import { reject } from "../core/inputs.ts";
import type { Destination } from "../otlp/destination.ts";
import type { Flags } from "./table/index.ts";

export async function chosenDestination(
  flags: Flags<"cost"> | Flags<"serve">,
): Promise<Destination | undefined> {
  if (flags.otlp === undefined) return undefined;
  if (flags.demo) reject("--otlp cannot be used with --demo: made-up calls would join your team's figures.");
  return (await import("../otlp/destination.ts")).parseDestination(flags.otlp, flags.otlpProjects);
}
