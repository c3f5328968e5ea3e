// `install` and `uninstall`. How lagan gets into a client is up to that client's `Installer`. Claude Code, which is
// the usual client and so needs no `--client`, gets a plugin. Each other client gets an entry in one of its files.
//
// `install` goes in three stages:
// 1. It works out the options to remember: those of the last install, less `--reset`, plus the flags.
// 2. In a terminal, it asks its questions: which further options would pay for this user (fitting.ts), and whether
//    to add the status line. Nothing has been changed yet, so Ctrl-C at any question leaves all as it was.
// 3. It installs, and says what is now in force. Last, it applies the diet if the user chose one: a diet is a set of
//    the client's settings that keeps rarely used tools and skills out of every request.
// With `--json` it asks nothing and reads no sessions.
import { LaganError, unlessFault, recovering } from "../../base/errors.ts";
import { inert } from "../../base/text.ts";
import type { Client } from "../../clients/client.ts";
import { chosenClient, clientsWith } from "../../clients/registry.ts";
import type { Installed, Installer, Uninstalled, StatusLine } from "../../clients/setup/installer.ts";
import { retireProgramCopies, sortProgramCopies } from "../../clients/setup/program-copies.ts";
import type { PluginSource } from "../../clients/setup/program-folder.ts";
import { mergeOptions } from "../../clients/setup/remembered-options.ts";
import { reject } from "../../core/inputs.ts";
import type { Options } from "../../core/options.ts";
import { forecastSavings } from "../../reports/cuts/autopilot.ts";
import { overviewRange } from "../../reports/overview.ts";
import { readOptions } from "../../sessions/choices.ts";
import { autopilotCommand, clientInUse } from "../../sessions/client-in-use.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { laganHome } from "../../store/home.ts";
import type { Program } from "../../system/programs.ts";
import { canAsk, confirmOrStop } from "../confirm.ts";
import { fitToUser } from "../fitting.ts";
import { paragraph } from "../layout.ts";
import { openSessions } from "../report.ts";
import type { CommonFlags, Flags } from "../table/index.ts";
import { notice, print, printJson, printReport, warn } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { NOT_KEPT_WARM, requireUpkeep } from "../upkeep.ts";
import { optionsView } from "../views/install.ts";
import { autopilotNote } from "../views/notes.ts";
import { openWorkspace, pluginSource } from "../workspace.ts";

/** Undefined if the client has no status line, or has one set already. */
async function askAboutStatusLine({
  program,
  installer: { statusLine },
}: SetupTarget): Promise<boolean | undefined> {
  if (!statusLine || unlessFault(() => statusLine.isTaken()) !== false) return undefined;
  return confirmOrStop(`Also show the window, the cache and the quota in ${program.title}'s status line?`);
}

/**
 * Updates lagan's status line if the user has it, and adds it if `wanted`, which is undefined if nobody was asked.
 * Another status line is never replaced. Returns a sentence for the user, if there is anything to say.
 */
function setUpStatusLine(
  statusLine: StatusLine,
  source: PluginSource,
  wanted: boolean | undefined,
): string | undefined {
  // This is undefined if the status line is not lagan's, and otherwise says whether it had to change.
  const mended = statusLine.mend(source);
  if (mended !== undefined) return mended ? "lagan's status line is brought up to date." : undefined;
  if (wanted === false) return undefined;
  if (statusLine.isTaken()) return wanted ? "You have a status line already, which stays." : undefined;
  if (!wanted)
    return '"lagan install --status-line" also shows the window, the cache and the quota under the prompt.';
  statusLine.add(source);
  return `The status line is added to ${inert(statusLine.file())}.`;
}

/** The client that a command is to set up. */
interface SetupTarget {
  readonly client: Client;
  readonly program: Program;
  /** False if installing gives it only the tools to search and recall, and it must be cut through the proxy. */
  readonly cuts: boolean;
  readonly installer: Installer;
}

async function findTarget(flags: CommonFlags): Promise<SetupTarget> {
  const client = chosenClient(flags.client);
  const { name, observes, program, setup } = client;
  if (observes) reject('The proxy is not installed. "lagan serve" starts it.');
  if (!program || !setup) reject(`lagan only reads the sessions of ${name}.`);
  return { client, program, cuts: setup.cuts, installer: await setup.installer() };
}

/** Fails if the client is missing or too old. Someone who uses another client is told the command for that one. */
function requireClient({ client, installer }: SetupTarget, workspace: Workspace): void {
  recovering(
    () => installer.requireClient?.(),
    ({ message, fault }) => {
      const used = clientInUse(workspace);
      const command = used !== client && autopilotCommand(used);
      const hint = command ? ` For ${used.program?.title}, "${command}" turns the autopilot on.` : "";
      throw new LaganError(message + hint, fault);
    },
  );
}

const describeEffect = ({ policy, keepWarm }: Options): string =>
  policy === "off"
    ? `it only ${keepWarm ? "keeps the cache warm" : "observes"}, since the policy is off.`
    : "it cuts old tool output when that pays, and keeps it for the model to recall.";

type InstallFlags = Flags<"install">;

/** Only flags are remembered, since a variable is meant for the one shell that has it. */
function optionsToRemember(earlier: Options | undefined, flags: InstallFlags): Options {
  if (!earlier) notice("The options of the last install cannot be read. Give again any that you need.");
  return mergeOptions(earlier ?? {}, flags, flags.reset ?? []);
}

/** A finished install, for the two functions that report one. */
interface Installation extends SetupTarget {
  readonly remembered: Options;
  /** The options in force, as lines. */
  readonly inForce: readonly string[];
}

function reportFileInstall(
  { file, isOn }: Extract<Installed, { kind: "file" }>,
  { client, program, cuts, remembered, inForce }: Installation,
  { json }: InstallFlags,
): void {
  if (!isOn) notice(`You have turned lagan off in ${inert(file)}, and it stays off.`);
  if (json) return printJson({ installed: true, file, options: remembered });
  if (!isOn) return print([paragraph(`lagan is up to date in ${inert(file)}.`)]);
  const trust = client.hook ? ", and will ask you to trust the hook that keeps pointers out of files" : "";
  const effect = cuts
    ? `From ${program.title}'s next start ${describeEffect(remembered)}`
    : `${program.title} can now search and recall past sessions${trust}. To cut as well, start it with "lagan run ${program.command}".`;
  print([
    paragraph(
      `lagan is added to ${inert(file)}. ${effect} "lagan uninstall --client ${client.name}" removes it.`,
    ),
    ...(cuts ? ["", ...inForce] : []),
  ]);
}

const afterInstalling = (costs: readonly string[]): string[] => [
  "",
  "What each cut costs:",
  ...costs.map((cost) => `  - ${cost}`),
  "",
  paragraph(
    'In a session, /lagan shows the next decision. "lagan savings" shows the result, and "lagan uninstall" removes the plugin.',
  ),
];

/** Sets up the status line, and reports on both it and the plugin. */
function finishPluginInstall(
  { folder, wasInstalled, enableCommand, costs }: Extract<Installed, { kind: "plugin" }>,
  { installer, remembered, inForce }: Installation,
  source: PluginSource,
  flags: InstallFlags,
): void {
  const wanted = flags.statusLine ?? (flags.json ? false : undefined);
  const statusLine = recovering(
    () => installer.statusLine && setUpStatusLine(installer.statusLine, source, wanted),
    ({ message }) => `No status line was added. ${message}`,
  );
  // A setting, such as one that an administrator manages, can bar the plugin from running though it is installed.
  const barred = installer.bar?.({ mayAskClient: true })?.words;
  if (flags.json) return printJson({ installed: true, folder, options: remembered, barred });
  const effect = enableCommand
    ? `You have disabled it, and it stays off until you run "${enableCommand}".`
    : `From the next session on ${describeEffect(remembered)}`;
  print([
    paragraph(`The plugin is ${wasInstalled ? "up to date" : "installed"}. ${barred ?? effect}`),
    "",
    ...inForce,
    ...(barred ? [] : afterInstalling(costs)),
    ...(barred && remembered.keepWarm ? [NOT_KEPT_WARM] : []),
    ...(statusLine ? ["", paragraph(statusLine)] : []),
  ]);
}

/** Prints what the autopilot would have saved in the latest week, with the options just installed. */
async function printForecast(sessions: Sessions, remembered: Options): Promise<void> {
  if (remembered.policy === "off") return;
  const { workspace } = sessions;
  const spending = await sessions.spending();
  const range = overviewRange(spending, workspace.now);
  const from = spending.scope.calendar.day(range.since);
  const note = autopilotNote(
    forecastSavings(spending.narrowed({ range }), workspace, remembered).saving,
    `in main conversations since ${from}`,
    `lagan bench --since ${from}`,
  );
  if (note.length > 0) print(note);
}

export async function installCommand(flags: InstallFlags): Promise<void> {
  refuseIfUnattended(flags, "lagan installs nothing.");
  if (flags.demo) reject("The plugin cannot be installed with --demo.");
  const target = await findTarget(flags);
  const { client, program, cuts, installer } = target;
  if (flags.keepWarm) requireUpkeep(client);
  const workspace = await openWorkspace(flags);
  requireClient(target, workspace);
  const source = pluginSource(workspace);
  const given = optionsToRemember(installer.options(source.home), flags);
  if (!cuts && Object.values(given).some((value) => value !== undefined))
    reject(`${program.title} is cut only under "lagan run ${program.command}", which takes these options.`);

  const sessions = flags.json ? undefined : await openSessions(flags);
  const asks = sessions !== undefined && canAsk();
  const willCut = cuts && readOptions(workspace, given, ["policy"]).policy !== "off";
  const offersOptions = asks && willCut && !installer.bar?.({});
  const fitting = offersOptions ? await fitToUser(sessions, client, given) : undefined;
  const statusLine = flags.statusLine ?? (asks ? await askAboutStatusLine(target) : undefined);

  const remembered = { ...given, ...fitting?.options };
  const inForce = optionsView(remembered, workspace.config, client.isUsual ? undefined : client.name);
  const installed = installer.install(source, remembered);
  retireProgramCopies(await sortProgramCopies(source.home));
  const installation = { ...target, remembered, inForce };
  if (installed.kind === "file") reportFileInstall(installed, installation, flags);
  else finishPluginInstall(installed, installation, source, { ...flags, statusLine });
  if (!sessions) return;
  // Fitting has shown the same figure already.
  if (!fitting) await printForecast(sessions, remembered);
  if (!client.diet) return;
  if (!fitting?.dietItems.length)
    return print([paragraph('"lagan diet" shows what else every request could do without.')]);
  (await client.diet()).apply(source, fitting.dietItems);
  print([paragraph('The diet is applied. "lagan diet --undo" takes it back.')]);
}

/** A bare `uninstall` takes lagan out of the usual client alone. */
async function mentionOthers(home: string): Promise<void> {
  for (const { name, isUsual, setup } of clientsWith("setup")) {
    const installer = await setup.installer();
    if (!isUsual && unlessFault(() => installer.isInstalled(home)))
      notice(`It stays in ${name}. "lagan uninstall --client ${name}" removes it there.`);
  }
}

/** What could not be taken out is told as warnings, even if a later step throws. */
function remove(installer: Installer, home: string): Uninstalled {
  const faults: string[] = [];
  try {
    return installer.uninstall(home, faults);
  } finally {
    warn([...new Set(faults)]);
  }
}

export async function uninstallCommand(flags: Flags<"uninstall">): Promise<void> {
  refuseIfUnattended(flags, "lagan installs and removes nothing.");
  if (flags.demo) reject("The plugin cannot be removed with --demo.");
  const home = laganHome(flags.home);
  const { client, installer } = await findTarget(flags);
  if (client.isUsual) await mentionOthers(home);
  const { wasInstalled, dropped = [] } = remove(installer, home);
  if (dropped.length > 0)
    notice(`Your settings for lagan's server go with it: ${inert(dropped.join(", "))}.`);
  printReport(flags, { installed: false }, () => [
    paragraph(
      `The plugin ${wasInstalled ? "is removed" : "was not installed"}. What it cut stays in ${inert(home)}, for "lagan recall".`,
    ),
  ]);
}
