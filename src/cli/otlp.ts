// The flags of the team export. Its code loads only if they are given.
import { LaganError } from "../base/errors.ts";
import type { Destination } from "../otlp/destination.ts";
import type { Flags } from "./table/index.ts";

export async function chosenDestination(
  flags: Flags<"cost"> | Flags<"serve">,
): Promise<Destination | undefined> {
  if (flags.otlp === undefined) return undefined;
  if (flags.demo)
    throw new LaganError(
      "--otlp cannot be used with --demo: made-up calls would join your team's figures.",
      "usage",
    );
  return (await import("../otlp/destination.ts")).destinationOf(flags.otlp, flags.otlpProjects);
}
