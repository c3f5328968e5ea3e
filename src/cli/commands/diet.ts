import { LaganError } from "../../base/errors.ts";
import { shortCount } from "../../base/figures.ts";
import { inert, plural } from "../../base/text.ts";
import { exactProject } from "../../base/typed.ts";
import { reject } from "../../core/inputs.ts";
import { diet, keepsInReach, loadDiet, type DietItem } from "../../reports/diet/diet.ts";
import { summariseSessions } from "../../sessions/billing/history.ts";
import { filterByProject } from "../../sessions/find.ts";
import { projectFolder } from "../../sessions/projects.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { spellCommand, type Workspace } from "../../sessions/workspace.ts";
import { laganHome } from "../../store/home.ts";
import { confirm } from "../confirm.ts";
import { paragraph } from "../layout.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printJson, printReport } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { dietView, settingLine } from "../views/diet.ts";
import { pluginSource } from "../workspace.ts";

type DietFlags = Flags<"diet">;

/** The project to judge by: the one that the flags name, else the current one. Undefined for all projects. */
async function chosenProject(
  sessions: Sessions,
  { all, project, demo }: DietFlags,
): Promise<string | undefined> {
  if (all || demo || project !== undefined) return project;
  const known = summariseSessions((await sessions.spending()).history, 0);
  const [own] = filterByProject(
    known.map(({ path }) => path),
    process.cwd(),
  );
  if (own === undefined && known.length > 0) notice("This folder has no sessions; these are all projects'.");
  return own && exactProject(projectFolder(known.find(({ path }) => path === own)!.project));
}

function findItem(items: readonly DietItem[], typed: string): DietItem[] {
  const found = items.filter(({ kind, name }) =>
    [name, `${kind}:${name}`].some((each) => each.toLowerCase() === typed.toLowerCase()),
  );
  const open = found.filter((item) => item.action === "turn-off" || keepsInReach(item));
  if (found.length === 0) reject(`No session was offered "${typed}". "lagan diet --all" lists what was.`);
  if (open.length === 0) throw new LaganError(`${typed} is left alone: ${found[0]!.why}.`, "refused");
  if (open.length > 1)
    reject(
      `"${typed}" is ambiguous. Name one of ${open.map(({ kind, name }) => `${kind}:${name}`).join(", ")}.`,
    );
  return open;
}

export async function showDietPlan(workspace: Workspace, items: readonly DietItem[]): Promise<void> {
  const plan = (await loadDiet(workspace.client)).plan(workspace.home, items);
  const listed = (lead: string, action: DietItem["action"]): string[] => {
    const names = items.flatMap((item) => (item.action === action ? inert(item.name) : []));
    return names.length > 0 ? [paragraph(`${lead}: ${names.join(", ")}`)] : [];
  };
  const tokens = items.reduce((sum, { savedTokens }) => sum + savedTokens, 0);
  print([
    ...listed("Load only when the model asks", "defer"),
    ...listed("List by name alone", "shorten"),
    ...listed("Turn off", "turn-off"),
    ...(plan.settings.length > 0 ? ["", `In ${inert(plan.file)}:`] : []),
    ...plan.settings.map((setting) => `  + ${settingLine(setting)}`),
    "",
    paragraph(
      `New sessions in every project then send up to ${shortCount(tokens)} tokens less with each request (modelled).`,
    ),
  ]);
}

/** Shows the change, asks, and makes it. Returns whether it did. */
async function offerDiet(
  workspace: Workspace,
  items: readonly DietItem[],
  { yes, json }: DietFlags,
): Promise<boolean> {
  if (!json) await showDietPlan(workspace, items);
  if (!(await confirm("Make these changes?", yes, "Nothing was changed."))) return false;
  (await loadDiet(workspace.client)).apply(pluginSource(workspace), items);
  return true;
}

export async function dietCommand(flags: DietFlags): Promise<void> {
  const { apply, undo, json } = flags;
  if (apply || undo) refuseIfUnattended(flags, "lagan changes no settings.");
  if ((apply || undo) && flags.demo) reject("No settings can be changed with --demo.");
  if (undo) {
    const undone = (await loadDiet(flags.client)).undo(laganHome(flags.home));
    return printReport(flags, { undone }, () => [
      undone.length > 0 ? `Took back ${plural(undone.length, "setting")}.` : "No diet is applied.",
    ]);
  }
  const sessions = await openSessions(flags);
  const { workspace } = sessions;
  const project = apply?.length ? undefined : await chosenProject(sessions, flags);
  const report = await diet.run({ ...flags, project }, sessions);
  disclose(report);
  if (!apply) {
    const command = (...args: string[]): string =>
      spellCommand(workspace, "diet", ...(flags.all ? ["--all"] : []), ...args);
    return printReport(flags, report, () =>
      dietView(report, { now: workspace.now, limit: flags.limit, command }),
    );
  }
  const chosen =
    apply.length === 0
      ? report.items.filter(keepsInReach)
      : apply.flatMap((name) => findItem(report.items, name));
  const applied = chosen.length > 0 && (await offerDiet(workspace, chosen, flags));
  if (json)
    printJson({
      ...report,
      applied: applied ? chosen.map(({ kind, name, action }) => ({ kind, name, action })) : [],
    });
  else if (chosen.length === 0) print(['There is nothing to defer or shorten. "lagan diet" says why.']);
  else print([applied ? 'Done. "lagan diet --undo" takes it back.' : "Nothing was changed."]);
}
