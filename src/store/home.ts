// lagan's own folder, and the path of everything in it. docs/storage.md says what each holds.
// The status line loads this at every redraw, so it imports nothing of lagan's.
// The plugin's hooks cannot load it, having no Node, so `serving/` is named in plugin/contract.ts.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

export const defaultHome = (): string => path.join(os.homedir(), ".lagan");

/** Expands a leading `~`, which no shell has done for a path from a config file or on Windows. */
export function absolutePath(typed: string, base = "."): string {
  return path.resolve(
    base,
    typed.replace(/^~(?=$|[/\\])/, () => os.homedir()),
  );
}

/** lagan's own folder. */
export function laganHome(flag?: string): string {
  const chosen = flag ?? process.env.LAGAN_HOME;
  return chosen ? absolutePath(chosen) : defaultHome();
}

type PathInHome = (home: string) => string;

function inHome(name: string): PathInHome {
  return (home) => path.join(home, name);
}

export const configFile = inHome("config.json");

// Cut content, and what names it.
export const packsFolder = inHome("packs");
export const ledgerFile = inHome("ledger.jsonl");
export const ledgerCopyFile = inHome("ledger.copy.jsonl");
export const snapshotsFolder = inHome("snapshots");

// Records and logs.
export const callsFolder = inHome("calls");
export const savingsFile = inHome("savings");
export const recordingsFolder = inHome("recordings");
export const probesFile = inHome("probes.jsonl");
export const readingsFile = inHome("readings.jsonl");
export const settingsChangesFile = inHome("settings-changes");
export const holdoutFile = inHome("holdout.jsonl");
const effortFolder = inHome("effort");
export const upkeepFolder = inHome("upkeep");
export const habitsFile = inHome("habits");
const warnedFolder = inHome("warned");
export const comparisonsFolder = inHome("comparisons");
export const exportedFolder = inHome("exported");

// What is shared with other machines.
export const sharingFolder = inHome("sharing");
export const membershipFile = inHome("sharing/machine");
export const copiesFolder = inHome("sharing/copies");
export const nudgeFile = inHome("sharing/nudge");
export const sentFile = inHome("sharing/sent");
export const sumsFolder = inHome("sharing/sums");

// Caches, which are made again when they are missing.
export const indexFile = inHome("index");
export const extractsFolder = inHome("extracts");
export const locatorFile = inHome("locator");
export const meterFile = inHome("meter");
export const shapesFile = inHome("shapes");

/** The caches that name sessions or their content, which a deletion removes whole. Only 0.1.0 wrote `replays`. */
export const titleCaches = [indexFile, inHome("replays"), locatorFile];

// The plugin, and the copies of lagan that it runs.
export const marketplaceFolder = inHome("plugin/marketplace");
export const installedSetupFile = inHome("plugin/marketplace/lagan/lagan.json");
export const dietFolder = inHome("plugin/diet");
export const pluginRunsFolder = inHome("plugin/runs");
export const nodeScriptFile = inHome("plugin/node");
export const programFolder = inHome("program");

// Temporary files.
export const launchesFolder = inHome("launches");
export const recalledFolder = inHome("recalled");
export const scratchFolder = inHome("scratch");

// One file for each session.
const RECORDING_EXTENSION = ".wire";
export const isRecordingFile = (file: string): boolean => file.endsWith(RECORDING_EXTENSION);
export const recordingFile = (home: string, session: string): string =>
  path.join(recordingsFolder(home), session + RECORDING_EXTENSION);
export const statusFile = (home: string, session: string): string =>
  path.join(home, "status", `${session}.json`);

function journalPerSession(folder: PathInHome): (home: string, session: string) => string {
  return (home, session) => path.join(folder(home), `${path.basename(session)}.jsonl`);
}

export const effortFile = journalPerSession(effortFolder);
export const upkeepFile = journalPerSession(upkeepFolder);
export const warnedFile = journalPerSession(warnedFolder);

/** `delete` finds sessions in these folders, and removes these files of each. A new kind of file must join them. */
export const sessionJournalFolders = [effortFolder, upkeepFolder, warnedFolder];
export const sessionFiles = [statusFile, recordingFile, effortFile, upkeepFile, warnedFile];

export const isPluginInstalled = (home: string): boolean => fs.existsSync(marketplaceFolder(home));

/** Answers without loading the config's parser, so a yes can be wrong. Zero bytes are dropped in case it is UTF-16. */
export function mayHaveBudget(home: string): boolean {
  try {
    return fs.readFileSync(configFile(home), "utf8").replaceAll("\0", "").includes("budget");
  } catch {
    // Most users have no config, and the commands that rely on one say why it cannot be read.
    return false;
  }
}
