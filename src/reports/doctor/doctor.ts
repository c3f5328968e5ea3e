// Whether lagan and the client are set up to work well together.
import { UNCLAIMED_ADVICE } from "../../actions/gc.ts";
import { recovering } from "../../base/errors.ts";
import { shortBytes } from "../../base/figures.ts";
import { asObject } from "../../base/json.ts";
import { plural } from "../../base/text.ts";
import { DAY_MS } from "../../base/time.ts";
import { lastClientVersion } from "../../clients/claude-code/billing/scan.ts";
import { hazardsIn, stateFile, stateMember } from "../../clients/claude-code/client-state.ts";
import { clientVersion } from "../../clients/claude-code/launch.ts";
import { settingsFiles } from "../../clients/claude-code/settings.ts";
import { PRICES_DATE } from "../../core/billing/models.ts";
import { clientFiles, type History } from "../../sessions/billing/history.ts";
import { isFolder, readWhole } from "../../system/files.ts";
import { parseHandEdited } from "../../system/hand-edited.ts";
import { installedChecks } from "./installed.ts";
import { probeChecks } from "./probes.ts";
import { storeHealth } from "./store-health.ts";

export interface Check {
  readonly name: string;
  readonly status: "ok" | "warning" | "problem";
  readonly message: string;
}

export interface DoctorReport {
  readonly checks: readonly Check[];
}

export interface DoctorFacts {
  readonly home: string;
  readonly program: string;
  readonly roots: readonly string[];
  readonly now: number;
  readonly history: History;
  readonly unpricedModels: readonly string[];
  /** What unattended mode promises, when it is on. */
  readonly guarantees: readonly string[] | undefined;
  /** Why lagan's own config could not be read. */
  readonly configFault: string | undefined;
}

const TESTED_CLIENT = "2.1.358";
const STALE_PRICES_DAYS = 60;

/** A check that cannot be made is itself a finding. */
function guarded(name: string, check: () => Check[]): Check[] {
  return recovering(check, ({ message }): Check[] => [{ name, status: "problem", message }]);
}

function client({ history, guarantees }: DoctorFacts, installed: string | undefined): Check {
  const version = lastClientVersion(history.files);
  const used = version ? ` The latest session ran on ${version}.` : "";
  if (guarantees) return { name: "client", status: "ok", message: `Not started in unattended mode.${used}` };
  if (!installed)
    return {
      name: "client",
      status: "warning",
      message: `"claude" is not on the PATH, or does not run.${used}`,
    };
  const tested = installed === TESTED_CLIENT ? "" : `; lagan is tested with ${TESTED_CLIENT}`;
  return { name: "client", status: "ok", message: `Claude Code ${installed}${tested}.` };
}

function folders({ roots, history }: DoctorFacts): Check[] {
  const present = roots.filter(isFolder);
  if (present.length === 0)
    return [{ name: "transcripts", status: "warning", message: `None in ${roots.join(" or ")}.` }];
  const files = clientFiles(history);
  const sizeBytes = files.reduce((sum, { origin }) => sum + origin.readTo, 0);
  return [
    {
      name: "transcripts",
      status: "ok",
      message: `${plural(files.length, "file")}, ${shortBytes(sizeBytes)}, in ${present.join(" and ")}.`,
    },
    ...history.unreadable.map((message): Check => ({ name: "transcripts", status: "warning", message })),
  ];
}

function settings(): Check[] {
  const name = "cache settings";
  const state = stateFile();
  const found = (values: unknown, where: string): Check[] =>
    hazardsIn(asObject(values) ?? {}, where).map((hazard) => ({
      name,
      status: "warning",
      message: `${hazard.name} in ${where}: ${hazard.effect}.`,
    }));
  const checks = [
    ...found({ env: process.env }, "the environment"),
    ...(state ? guarded(name, () => found({ env: stateMember(state, "env") }, state)) : []),
    ...settingsFiles().flatMap((file) =>
      guarded(name, () => found(parseHandEdited(file, readWhole(file)).value, file)),
    ),
  ];
  return checks.length > 0 ? checks : [{ name, status: "ok", message: "Nothing that defeats the cache." }];
}

function prices({ now, unpricedModels }: DoctorFacts): Check {
  const days = Math.max(0, Math.floor((now - Date.parse(PRICES_DATE)) / DAY_MS));
  const unpriced = unpricedModels.length > 0 ? ` Unpriced: ${unpricedModels.join(", ")}.` : "";
  const fine = days <= STALE_PRICES_DAYS && unpriced === "";
  const advice = fine ? "" : " Upgrade lagan, or set prices in config.json.";
  return {
    name: "prices",
    status: fine ? "ok" : "warning",
    message: `From ${PRICES_DATE}, ${plural(days, "day")} old.${unpriced}${advice}`,
  };
}

function store({ home, now }: DoctorFacts): Check[] {
  const { sizeBytes, bytesPerWeek, pieces, unclaimedPieces, faults } = storeHealth(home, now);
  const growth =
    bytesPerWeek === null
      ? "under a week old, so no growth rate yet"
      : `growing by ${shortBytes(bytesPerWeek)} a week`;
  const unclaimed = `Nothing names some of the stored content (${plural(unclaimedPieces, "piece")}): a cut was interrupted, or its record is lost. ${UNCLAIMED_ADVICE}`;
  return [
    {
      name: "store",
      status: "ok",
      message: `${shortBytes(sizeBytes)} in ${home}, ${growth}. ${plural(pieces, "stored piece")} verified.`,
    },
    ...faults.map((message): Check => ({ name: "store", status: "problem", message })),
    ...(unclaimedPieces > 0 ? [{ name: "store", status: "warning", message: unclaimed } as const] : []),
  ];
}

export function doctorReport(facts: DoctorFacts): DoctorReport {
  const installed = facts.guarantees ? undefined : clientVersion();
  return {
    checks: [
      ...(facts.configFault
        ? [{ name: "config", status: "problem", message: facts.configFault } as const]
        : []),
      client(facts, installed),
      ...guarded("plugin", () => installedChecks(facts, installed)),
      ...guarded("probes", () => probeChecks(facts.home, installed)),
      ...folders(facts),
      ...settings(),
      prices(facts),
      ...guarded("store", () => store(facts)),
      ...(facts.guarantees ?? []).map((message, i): Check => ({
        name: `guarantee ${i + 1}`,
        status: "ok",
        message,
      })),
    ],
  };
}
