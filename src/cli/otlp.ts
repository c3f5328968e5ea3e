// The flags of the team export. Its code loads only if they are given.
import { LaganError } from "../base/errors.ts";
import type { Destination } from "../otlp/destination.ts";
import type { CommonOptions, OtlpFlags } from "./options.ts";

export async function chosenDestination(
  options: CommonOptions & OtlpFlags,
): Promise<Destination | undefined> {
  if (options.otlp === undefined) {
    if (options.otlpProjects) throw new LaganError("--otlp-projects needs --otlp.", "usage");
    return undefined;
  }
  if (options.demo)
    throw new LaganError(
      "--otlp cannot be used with --demo: made-up calls would join your team's figures.",
      "usage",
    );
  return (await import("../otlp/destination.ts")).destinationOf(options.otlp, options.otlpProjects);
}
