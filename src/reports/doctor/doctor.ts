// Whether lagan and the client are set up to work well together.
import { UNCLAIMED_ADVICE } from "../../actions/gc.ts";
import { shortBytes } from "../../base/figures.ts";
import { sumBy } from "../../base/lists.ts";
import { plural } from "../../base/text.ts";
import { DAY_MS } from "../../base/time.ts";
import type { Client } from "../../clients/client.ts";
import { CLIENTS, USUAL_CLIENT } from "../../clients/registry.ts";
import { guardCheck, type Check } from "../../clients/setup/checks.ts";
import { PRICES_DATE } from "../../core/billing/models.ts";
import { clientFiles, type History } from "../../sessions/billing/history.ts";
import { autopilotCommand } from "../../sessions/client-in-use.ts";
import { isFolder } from "../../system/files.ts";
import { probeChecks } from "./probes.ts";
import { storeHealth } from "./store-health.ts";

interface DoctorReport {
  readonly checks: readonly Check[];
}

interface DoctorFacts {
  readonly home: string;
  readonly program: string;
  readonly roots: readonly string[];
  /** Where every client's sessions are looked for. */
  readonly sources: readonly string[];
  readonly now: number;
  readonly history: History;
  readonly clientInUse: Client;
  readonly unpricedModels: readonly string[];
  /** What unattended mode promises, when it is on. */
  readonly guarantees: readonly string[] | undefined;
  /** Why lagan's own config could not be read. */
  readonly configFault: string | undefined;
}

const STALE_PRICES_DAYS = 60;

const check = (name: string, status: Check["status"], message: string): Check => ({ name, status, message });

function checkFolders({ roots, sources, history }: DoctorFacts): Check[] {
  const files = clientFiles(history);
  const holdsAny = (folder: string): boolean => files.some(({ origin }) => origin.path.startsWith(folder));
  const present = sources.filter((folder) => (roots.includes(folder) ? isFolder(folder) : holdsAny(folder)));
  if (present.length === 0) return [check("transcripts", "warning", `None in ${roots.join(" or ")}.`)];
  const sizeBytes = sumBy(files, ({ origin }) => origin.readTo);
  const found = `${plural(files.length, "file")}, ${shortBytes(sizeBytes)}, in ${present.join(" and ")}.`;
  return [
    check("transcripts", "ok", found),
    ...history.unreadable.map((message) => check("transcripts", "warning", message)),
  ];
}

function checkPrices({ now, unpricedModels }: DoctorFacts): Check {
  const days = Math.max(0, Math.floor((now - Date.parse(PRICES_DATE)) / DAY_MS));
  const unpriced = unpricedModels.length > 0 ? ` Unpriced: ${unpricedModels.join(", ")}.` : "";
  const age = `From ${PRICES_DATE}, ${plural(days, "day")} old.`;
  if (days <= STALE_PRICES_DAYS && unpriced === "") return check("prices", "ok", age);
  return check("prices", "warning", `${age}${unpriced} Upgrade lagan, or set prices in config.json.`);
}

function checkStore({ home, now }: DoctorFacts): Check[] {
  const { sizeBytes, bytesPerWeek, pieces, unclaimedPieces, faults } = storeHealth(home, now);
  const growth =
    bytesPerWeek === null
      ? "under a week old, so no growth rate yet"
      : `growing by ${shortBytes(bytesPerWeek)} a week`;
  const unclaimed = `Nothing names some of the stored content (${plural(unclaimedPieces, "piece")}): a cut was interrupted, or its record is lost. ${UNCLAIMED_ADVICE}`;
  const size = `${shortBytes(sizeBytes)} in ${home}, ${growth}. ${plural(pieces, "stored piece")} verified.`;
  return [
    check("store", "ok", size),
    ...faults.map((message) => check("store", "problem", message)),
    ...(unclaimedPieces > 0 ? [check("store", "warning", unclaimed)] : []),
  ];
}

/** What `doctor` finds of one client. */
interface Findings {
  readonly version: string | undefined;
  /** Of the client itself, and of what lagan has set up in it. */
  readonly setup: readonly Check[];
  readonly settings: readonly Check[];
}

async function checkClient(client: Client, facts: DoctorFacts): Promise<Findings> {
  const [health, installer] = await Promise.all([client.health?.(), client.setup?.installer()]);
  const mayStart = !facts.guarantees;
  const version = mayStart ? health?.version() : undefined;
  const installed = guardCheck("plugin", () => installer?.checks(facts, version) ?? []);
  // Someone who works in another client need not have this one, but what lagan set up in it can still be broken.
  if (health && version === undefined && client !== facts.clientInUse)
    return { version, setup: installed.filter(({ status }) => status !== "ok"), settings: [] };
  const command = installed.length === 0 && client === facts.clientInUse && autopilotCommand(client);
  return {
    version,
    setup: [
      ...(health ? [health.versionCheck(facts.history.files, version, mayStart)] : []),
      ...installed,
      ...(command ? [check(client.name, "ok", `"${command}" turns the autopilot on.`)] : []),
    ],
    settings: health?.settingsChecks() ?? [],
  };
}

export async function doctorReport(facts: DoctorFacts): Promise<DoctorReport> {
  const found = await Promise.all(CLIENTS.map((client) => checkClient(client, facts)));
  // The probes run in the usual client.
  const { version } = found[CLIENTS.indexOf(USUAL_CLIENT)]!;
  return {
    checks: [
      ...(facts.configFault ? [check("config", "problem", facts.configFault)] : []),
      ...found.flatMap(({ setup }) => setup),
      ...guardCheck("probes", () => probeChecks(facts.home, version)),
      ...checkFolders(facts),
      ...found.flatMap(({ settings }) => settings),
      checkPrices(facts),
      ...guardCheck("store", () => checkStore(facts)),
      ...(facts.guarantees ?? []).map((message, i) => check(`guarantee ${i + 1}`, "ok", message)),
    ],
  };
}
