import { LaganError } from "../../base/errors.ts";
import { inert } from "../../base/text.ts";
import { costReport } from "../../reports/cost/cost.ts";
import { doctorReport } from "../../reports/doctor/doctor.ts";
import { clientInUse } from "../../sessions/client-in-use.ts";
import { readConfig } from "../../store/config.ts";
import { Exit } from "../exit.ts";
import { paint, paragraph } from "../layout.ts";
import { openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { printReport } from "../terminal.ts";
import { GUARANTEES, isUnattended } from "../unattended.ts";

const MARKS = { ok: paint.green("ok     "), warning: paint.yellow("warning"), problem: paint.red("problem") };

export async function doctorCommand(flags: Flags<"doctor">): Promise<void> {
  let configFault: string | undefined;
  const sessions = await openSessions(flags, (home) =>
    readConfig(home).catch((error: unknown) => {
      if (!(error instanceof LaganError)) throw error;
      configFault = error.message;
      return {};
    }),
  );
  const spending = await sessions.spending();
  const unpricedModels = costReport(spending, "model").unpricedModels.map(({ model }) => model);
  const report = await doctorReport({
    ...sessions.workspace,
    history: spending.history,
    clientInUse: clientInUse(sessions.workspace),
    unpricedModels,
    configFault,
    guarantees: isUnattended(flags) ? GUARANTEES : undefined,
  });
  if (report.checks.some(({ status }) => status === "problem")) process.exitCode = Exit.failed;
  printReport(flags, report, () =>
    report.checks.map(
      ({ status, name, message }) =>
        `${MARKS[status]}  ${paragraph(`${paint.bold(name)}: ${inert(message)}`, "warning  ".length)}`,
    ),
  );
}
