// `run --proxy`: one agent, behind relays that last as long as it does.
import { LaganError } from "../../base/errors.ts";
import { runFolder, serverCommand } from "../../actions/install/plugin-folder.ts";
import type { ClientWith } from "../../clients/registry.ts";
import { parseBaseUrl, shownUrl } from "../../wire/base-url.ts";
import { RECALL_TOOL } from "../../clients/setup/plugin-setup.ts";
import { watch } from "../../proxy/watch.ts";
import { leavesPointers } from "../../proxy/optimising.ts";
import { pluginSource } from "../plugin-source.ts";
import {
  chosenOptimising,
  ignoreOutputErrors,
  LEAVING_COSTS,
  modeOf,
  type ProxyOptions,
} from "../proxying.ts";
import { runSummary } from "../views/run-summary.ts";
import { notice } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { openWorkspace } from "../workspace.ts";
import { launch } from "../../system/programs.ts";
import { withRelays } from "../../proxy/run.ts";

export async function runProxied(
  { name, program, isUsual, launcher: loadLauncher }: ClientWith<"program">,
  args: readonly string[],
  options: ProxyOptions,
): Promise<void> {
  refuseIfUnattended(options, 'lagan launches no session. The harness can point its agent at "lagan serve".');
  if (options.demo) throw new LaganError("The proxy cannot run with --demo.", "usage");
  ignoreOutputErrors();
  const launcher = await loadLauncher?.();
  if (!launcher)
    throw new LaganError(
      `lagan cannot put ${name} behind the proxy. "lagan run ${name}" cuts without one.`,
      "usage",
    );
  // Only the flag counts: the variable and the config name the upstream of `serve`.
  const upstream =
    options.upstream === undefined ? undefined : parseBaseUrl(options.upstream, "--upstream", "usage");
  const workspace = await openWorkspace(options);
  const { home, models, config } = workspace;
  const chosen = chosenOptimising(workspace, options, isUsual === true, args);
  // Codex gets the recall tool from this run, but need not list it among a request's tools.
  const optimising =
    chosen && name === "codex" ? { ...chosen, adviceFor: () => chosen.adviceFor([RECALL_TOOL]) } : chosen;
  const recallPlugin = (): string =>
    runFolder(pluginSource(workspace), { proxied: true, phases: config.phases });
  const plan = launcher.plan({
    args,
    upstream,
    home,
    recallPlugin: leavesPointers(optimising) ? recallPlugin : undefined,
    recallServer: leavesPointers(optimising) ? () => serverCommand(pluginSource(workspace)) : undefined,
  });
  const upstreams = [...new Set(plan.upstreams.map(shownUrl))].join(", ");
  notice(`lagan: ${program.title} reaches ${upstreams} through the proxy, which is ${modeOf(optimising)}.`);
  for (const note of [...plan.notes, ...(optimising ? [LEAVING_COSTS] : [])]) notice(note);
  const { tell, show } = runSummary();
  const settings = {
    home,
    models,
    bodies: options.bodies !== false,
    project: process.cwd(),
    optimising,
    tell,
  };
  const warn = (text: string): void => tell({ kind: "warning", at: Date.now(), session: undefined, text });
  // An installed plugin of opencode's would cut as well.
  const yielding = name === "opencode" && leavesPointers(optimising) && { LAGAN_POLICY: "off" };
  process.exitCode = await withRelays(plan, { tap: watch(settings), warn }, (client) =>
    launch(program, client.args, { env: { ...process.env, ...client.env, ...yielding } }),
  );
  show(program.title);
}
