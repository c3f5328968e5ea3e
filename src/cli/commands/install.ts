// `install` and `uninstall`.
import { undoDiet } from "../../actions/install/diet.ts";
import {
  installedOptions,
  installPlugin,
  isPluginTurnedOff,
  uninstallPlugin,
} from "../../actions/install/install.ts";
import { installedIn, INSTALLERS, type Installer } from "../../actions/install/other-clients.ts";
import { LaganError, unlessFault } from "../../base/errors.ts";
import type { PluginSource } from "../../actions/install/plugin-folder.ts";
import { addStatusLine, mendStatusLine, ownStatusLine } from "../../actions/install/status-line.ts";
import { mergeOptions } from "../../actions/install/remembered-options.ts";
import { userSettingsFile } from "../../clients/claude-code/locate.ts";
import { diet, isGentle } from "../../reports/diet/diet.ts";
import { savingWithin } from "../../reports/cuts/autopilot.ts";
import { overviewRange } from "../../reports/overview.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { autopilotNote } from "../views/autopilot.ts";
import { openSessions } from "../report.ts";
import { offerDiet } from "./diet.ts";
import { settingIn, undoSettings } from "../../actions/install/settings-edits.ts";
import { barWords, pluginBar } from "../../clients/claude-code/plugin-bar.ts";
import { canAsk, confirm } from "../confirm.ts";
import { inert } from "../../base/text.ts";
import { POLICY_OPTIONS, type OptionName, type Options } from "../../core/options.ts";
import { laganHome } from "../../store/home.ts";
import type { CommonOptions } from "../options.ts";
import { pluginSource, requireHooks, WITHOUT_HOOKS } from "../plugin-source.ts";
import { notice, paragraph, print, printJson, warn } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { optionsView } from "../views/install.ts";
import { openWorkspace } from "../workspace.ts";

/** Says what became of the offer, if there is anything to say. Another status line is never replaced. */
async function offerStatusLine(
  source: PluginSource,
  wanted: boolean | undefined,
): Promise<string | undefined> {
  const file = userSettingsFile();
  const own = unlessFault(ownStatusLine);
  if (own)
    return mendStatusLine(source, own.command) ? "lagan's status line is brought up to date." : undefined;
  if (wanted === false) return undefined;
  if (settingIn(file, ["statusLine"]) !== undefined)
    return wanted ? "You have a status line already, which stays." : undefined;
  if (!wanted && !canAsk())
    return '"lagan install --status-line" also shows the window, the cache and the quota under the prompt.';
  if (
    !wanted &&
    !(await confirm("Also show the window, the cache and the quota in Claude Code's status line?"))
  )
    return undefined;
  addStatusLine(source);
  return `The status line is added to ${inert(file)}.`;
}

/** Undefined for Claude Code. */
function installerFor({ client }: CommonOptions): Installer | undefined {
  if (client === "proxy")
    throw new LaganError('The proxy is not installed. "lagan serve" starts it.', "usage");
  return INSTALLERS.get(client ?? "");
}

const effectOf = ({ policy }: Options): string =>
  policy === "off"
    ? "it only observes, since the policy is off."
    : "it cuts old tool output when that pays, and keeps it for the model to recall.";

interface InstallOptions extends CommonOptions, Options {
  readonly statusLine?: boolean;
  /** True with no names. */
  readonly reset?: true | readonly OptionName[];
}

/** A variable holds for the shell that has it, so only flags are remembered. */
function optionsToRemember(earlier: Options | undefined, flags: InstallOptions): Options {
  if (!earlier) notice("The options of the last install cannot be read. Give again any that you need.");
  return mergeOptions(earlier ?? {}, flags, flags.reset === true ? POLICY_OPTIONS : (flags.reset ?? []));
}

function installElsewhere(
  installer: Installer,
  source: PluginSource,
  remembered: Options,
  inForce: readonly string[],
  { json, client }: CommonOptions,
): void {
  const { title, cuts } = installer;
  if (!cuts && Object.values(remembered).some((value) => value !== undefined))
    throw new LaganError(
      `${title} is cut only under "lagan run ${client}", which takes these options.`,
      "usage",
    );
  const isOn = installer.install(source, remembered);
  if (!isOn) notice(`You have turned lagan off in ${inert(installer.file())}, and it stays off.`);
  if (json) return printJson({ installed: true, file: installer.file(), options: remembered });
  if (!isOn) return print([paragraph(`lagan is up to date in ${inert(installer.file())}.`)]);
  const effect = cuts
    ? `From ${title}'s next start ${effectOf(remembered)}`
    : `${title} can now search and recall past sessions. To cut as well, start it with "lagan run ${client}".`;
  print([
    paragraph(
      `lagan is added to ${inert(installer.file())}. ${effect} "lagan uninstall --client ${client}" removes it.`,
    ),
    ...(cuts ? ["", ...inForce] : []),
  ]);
}

const afterInstalling = (): string[] => [
  "",
  "What each cut costs:",
  "  - The model loses its earlier thinking, from the first cut block on.",
  "  - /rewind lists earlier prompts twice; the first copy restores code.",
  "  - The transcript file grows by a copy of the remaining conversation.",
  "",
  paragraph(
    'In a session, /lagan shows the next decision. "lagan savings" shows the result, and "lagan uninstall" removes the plugin.',
  ),
];

/** The overview's figure, under the options just installed. */
async function printForecast(sessions: Sessions, remembered: Options): Promise<void> {
  if (remembered.policy === "off") return;
  const { workspace } = sessions;
  const spending = await sessions.spending();
  const range = overviewRange(spending, workspace.now);
  const from = spending.scope.calendar.day(range.since);
  const note = autopilotNote(
    savingWithin(spending.narrowed({ range }), workspace, remembered),
    `in main conversations since ${from}`,
    `lagan bench --since ${from}`,
  );
  if (note.length > 0) print(note);
}

export async function install(options: InstallOptions): Promise<void> {
  refuseIfUnattended(options, "lagan installs nothing.");
  if (options.demo) throw new LaganError("The plugin cannot be installed with --demo.", "usage");
  const installer = installerFor(options);
  if (!installer) requireHooks(WITHOUT_HOOKS);
  const workspace = await openWorkspace(options);
  const source = pluginSource(workspace);
  const remembered = optionsToRemember(
    installer ? installer.options() : installedOptions(source.home),
    options,
  );
  const inForce = optionsView(remembered, workspace.config, installer && options.client);
  if (installer) {
    installElsewhere(installer, source, remembered, inForce, options);
    if (!options.json) await printForecast(await openSessions(options), remembered);
    return;
  }
  const { folder, wasInstalled } = installPlugin(source, remembered);
  const statusLine = await offerStatusLine(
    source,
    options.statusLine ?? (options.json ? false : undefined),
  ).catch((error: unknown) => {
    if (error instanceof LaganError) return `No status line was added. ${error.message}`;
    throw error;
  });
  const bar = pluginBar({ mayAskClient: true });
  const barred = bar && barWords(bar);
  if (options.json) return printJson({ installed: true, folder, options: remembered, barred });
  const effect = isPluginTurnedOff()
    ? 'You have disabled it, and it stays off until you run "claude plugin enable lagan@lagan".'
    : `From the next session on ${effectOf(remembered)}`;
  print([
    paragraph(`The plugin is ${wasInstalled ? "up to date" : "installed"}. ${barred ?? effect}`),
    "",
    ...inForce,
    ...(barred ? [] : afterInstalling()),
    ...(statusLine ? ["", paragraph(statusLine)] : []),
  ]);
  const sessions = await openSessions(options);
  await printForecast(sessions, remembered);
  if (!canAsk()) return print([paragraph('"lagan diet" shows what else every request could do without.')]);
  const spare = (await diet.run({}, sessions)).items.filter(isGentle);
  if (spare.length === 0) return;
  print(["", "Every request also carries tools and skills that you rarely use."]);
  await offerDiet(sessions.workspace, spare, {});
}

/** Returns whether it was installed. */
function uninstallFromClaudeCode(home: string): boolean {
  const faults: string[] = [];
  let wasInstalled: boolean;
  try {
    wasInstalled = uninstallPlugin(home);
  } finally {
    unlessFault(() => undoDiet(home), faults);
    unlessFault(() => undoSettings(home), faults);
    warn([...new Set(faults)]);
  }
  return wasInstalled;
}

export function uninstall(options: CommonOptions): void {
  refuseIfUnattended(options, "lagan installs and removes nothing.");
  if (options.demo) throw new LaganError("The plugin cannot be removed with --demo.", "usage");
  const [home, installer] = [laganHome(options.home), installerFor(options)];
  if (!installer)
    for (const name of installedIn())
      notice(`It stays in ${name}. "lagan uninstall --client ${name}" removes it there.`);
  const wasInstalled = installer ? installer.isInstalled() : uninstallFromClaudeCode(home);
  const dropped = (wasInstalled && installer?.uninstall()) || [];
  if (dropped.length > 0)
    notice(`Your settings for lagan's server go with it: ${inert(dropped.join(", "))}.`);
  if (options.json) return printJson({ installed: false });
  print([
    paragraph(
      `The plugin ${wasInstalled ? "is removed" : "was not installed"}. What it cut stays in ${inert(home)}, for "lagan recall".`,
    ),
  ]);
}
