// `install` and `uninstall`.
import { LaganError, unlessFault, recovering } from "../../base/errors.ts";
import type { Client } from "../../clients/client.ts";
import { chosenClient, clientsWith } from "../../clients/registry.ts";
import type { Installed, Installer, Removed, StatusLine } from "../../clients/setup/installer.ts";
import type { PluginSource } from "../../clients/setup/program-folder.ts";
import { mergeOptions } from "../../clients/setup/remembered-options.ts";
import { forecastWithin } from "../../reports/cuts/autopilot.ts";
import { overviewRange } from "../../reports/overview.ts";
import { optionsOf } from "../../sessions/choices.ts";
import { autopilotCommand, clientInUse } from "../../sessions/client-in-use.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import type { Program } from "../../system/programs.ts";
import { autopilotNote } from "../views/autopilot.ts";
import { openSessions } from "../report.ts";
import { canAsk, confirmOrStop } from "../confirm.ts";
import { fitToUser } from "../fitting.ts";
import { inert } from "../../base/text.ts";
import type { Options } from "../../core/options.ts";
import { laganHome } from "../../store/home.ts";
import { pluginSource } from "../plugin-source.ts";
import type { CommonFlags, Flags } from "../table/index.ts";
import { notice, paragraph, print, printJson, warn } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { NOT_KEPT_WARM, requireUpkeep } from "../upkeep.ts";
import { optionsView } from "../views/install.ts";
import { openWorkspace } from "../workspace.ts";

/** Undefined if there is nothing to ask. */
async function askAboutStatusLine({
  program,
  installer: { statusLine },
}: Target): Promise<boolean | undefined> {
  if (!statusLine || unlessFault(() => statusLine.isTaken()) !== false) return undefined;
  return confirmOrStop(`Also show the window, the cache and the quota in ${program.title}'s status line?`);
}

/** Says what became of it, if there is anything to say. Another status line is never replaced. */
function setUpStatusLine(
  statusLine: StatusLine,
  source: PluginSource,
  wanted: boolean | undefined,
): string | undefined {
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
interface Target {
  readonly client: Client;
  readonly program: Program;
  /** False if it gets only recall. */
  readonly cuts: boolean;
  readonly installer: Installer;
}

async function targetOf(flags: CommonFlags): Promise<Target> {
  const client = chosenClient(flags.client);
  const { name, observes, program, setup } = client;
  if (observes) throw new LaganError('The proxy is not installed. "lagan serve" starts it.', "usage");
  if (!program || !setup) throw new LaganError(`lagan only reads the sessions of ${name}.`, "usage");
  return { client, program, cuts: setup.cuts, installer: await setup.installer() };
}

/** Someone who lacks the usual client is told what to do for the one that they use. */
function requireClient({ client, installer }: Target, workspace: Workspace): void {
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

const effectOf = ({ policy, keepWarm }: Options): string =>
  policy === "off"
    ? `it only ${keepWarm ? "keeps the cache warm" : "observes"}, since the policy is off.`
    : "it cuts old tool output when that pays, and keeps it for the model to recall.";

type InstallFlags = Flags<"install">;

/** A variable holds for the shell that has it, so only flags are remembered. */
function optionsToRemember(earlier: Options | undefined, flags: InstallFlags): Options {
  if (!earlier) notice("The options of the last install cannot be read. Give again any that you need.");
  return mergeOptions(earlier ?? {}, flags, flags.reset ?? []);
}

/** What was asked for, and what came of it. */
interface Outcome<Kind extends Installed["kind"]> {
  readonly target: Target;
  readonly installed: Extract<Installed, { kind: Kind }>;
  readonly remembered: Options;
  /** The options in force, as lines. */
  readonly inForce: readonly string[];
}

function showFile({ target, installed, remembered, inForce }: Outcome<"file">, { json }: InstallFlags): void {
  const { client, program, cuts } = target;
  const { file, isOn } = installed;
  if (!isOn) notice(`You have turned lagan off in ${inert(file)}, and it stays off.`);
  if (json) return printJson({ installed: true, file, options: remembered });
  if (!isOn) return print([paragraph(`lagan is up to date in ${inert(file)}.`)]);
  const effect = cuts
    ? `From ${program.title}'s next start ${effectOf(remembered)}`
    : `${program.title} can now search and recall past sessions${client.hook ? ", and will ask you to trust the hook that keeps pointers out of files" : ""}. To cut as well, start it with "lagan run ${program.command}".`;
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

function showPlugin(
  { target: { installer }, installed, remembered, inForce }: Outcome<"plugin">,
  source: PluginSource,
  flags: InstallFlags,
): void {
  const { folder, wasInstalled, enableCommand, costs } = installed;
  const wanted = flags.statusLine ?? (flags.json ? false : undefined);
  const statusLine = recovering(
    () => installer.statusLine && setUpStatusLine(installer.statusLine, source, wanted),
    ({ message }) => `No status line was added. ${message}`,
  );
  const barred = installer.bar?.({ mayAskClient: true })?.words;
  if (flags.json) return printJson({ installed: true, folder, options: remembered, barred });
  const effect = enableCommand
    ? `You have disabled it, and it stays off until you run "${enableCommand}".`
    : `From the next session on ${effectOf(remembered)}`;
  print([
    paragraph(`The plugin is ${wasInstalled ? "up to date" : "installed"}. ${barred ?? effect}`),
    "",
    ...inForce,
    ...(barred ? [] : afterInstalling(costs)),
    ...(barred && remembered.keepWarm ? [NOT_KEPT_WARM] : []),
    ...(statusLine ? ["", paragraph(statusLine)] : []),
  ]);
}

/** The overview's figure, under the options just installed. */
async function printForecast(sessions: Sessions, remembered: Options): Promise<void> {
  if (remembered.policy === "off") return;
  const { workspace } = sessions;
  const spending = await sessions.spending();
  const range = overviewRange(spending, workspace.now);
  const from = spending.scope.calendar.day(range.since);
  const note = autopilotNote(
    forecastWithin(spending.narrowed({ range }), workspace, remembered).saving,
    `in main conversations since ${from}`,
    `lagan bench --since ${from}`,
  );
  if (note.length > 0) print(note);
}

export async function installCommand(flags: InstallFlags): Promise<void> {
  refuseIfUnattended(flags, "lagan installs nothing.");
  if (flags.demo) throw new LaganError("The plugin cannot be installed with --demo.", "usage");
  const target = await targetOf(flags);
  const { client, program, cuts, installer } = target;
  if (flags.keepWarm) requireUpkeep(client);
  const workspace = await openWorkspace(flags);
  requireClient(target, workspace);
  const source = pluginSource(workspace);
  const given = optionsToRemember(installer.options(source.home), flags);
  if (!cuts && Object.values(given).some((value) => value !== undefined))
    throw new LaganError(
      `${program.title} is cut only under "lagan run ${program.command}", which takes these options.`,
      "usage",
    );

  const sessions = flags.json ? undefined : await openSessions(flags);
  const asks = sessions !== undefined && canAsk();
  const willCut = cuts && optionsOf(workspace, given, ["policy"]).policy !== "off";
  const fitting =
    asks && willCut && !installer.bar?.({}) ? await fitToUser(sessions, client, given) : undefined;
  const statusLine = flags.statusLine ?? (asks ? await askAboutStatusLine(target) : undefined);

  const remembered = { ...given, ...fitting?.options };
  const inForce = optionsView(remembered, workspace.config, client.isUsual ? undefined : client.name);
  const installed = installer.install(source, remembered);
  if (installed.kind === "file") showFile({ target, installed, remembered, inForce }, flags);
  else showPlugin({ target, installed, remembered, inForce }, source, { ...flags, statusLine });
  if (!sessions) return;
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

function remove(installer: Installer, home: string): Removed {
  const faults: string[] = [];
  try {
    return installer.uninstall(home, faults);
  } finally {
    warn([...new Set(faults)]);
  }
}

export async function uninstallCommand(flags: Flags<"uninstall">): Promise<void> {
  refuseIfUnattended(flags, "lagan installs and removes nothing.");
  if (flags.demo) throw new LaganError("The plugin cannot be removed with --demo.", "usage");
  const home = laganHome(flags.home);
  const { client, installer } = await targetOf(flags);
  if (client.isUsual) await mentionOthers(home);
  const { wasInstalled, dropped = [] } = remove(installer, home);
  if (dropped.length > 0)
    notice(`Your settings for lagan's server go with it: ${inert(dropped.join(", "))}.`);
  if (flags.json) return printJson({ installed: false });
  print([
    paragraph(
      `The plugin ${wasInstalled ? "is removed" : "was not installed"}. What it cut stays in ${inert(home)}, for "lagan recall".`,
    ),
  ]);
}
