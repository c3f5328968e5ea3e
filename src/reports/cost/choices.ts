// The projects and clients that a selection can be narrowed to.
import { defineReport, historyStamp } from "../report.ts";
import { costReport } from "./cost.ts";

interface Choices {
  /** The dearest first. */
  readonly projects: readonly string[];
  readonly clients: readonly string[];
}

export const choices = defineReport({
  query: {},
  stamp: historyStamp,
  async run(_, sessions): Promise<Choices> {
    const { rows, clients } = costReport(await sessions.pooled(), "project");
    return { projects: rows.map(({ key }) => key), clients };
  },
});
