// `run --proxy`: one agent, behind relays that last as long as it does.
import { LaganError } from "../../base/errors.ts";
import type { ClientWith } from "../../clients/registry.ts";
import { serverCommand } from "../../clients/setup/program-folder.ts";
import { parseBaseUrl, shownUrl } from "../../wire/base-url.ts";
import { RECALL_TOOL } from "../../clients/setup/plugin-setup.ts";
import { watch } from "../../proxy/watch.ts";
import { leavesPointers } from "../../proxy/optimising.ts";
import { pluginSource } from "../plugin-source.ts";
import { chosenOptimising, ignoreOutputErrors, LEAVING_COSTS, modeOf } from "../proxying.ts";
import { proxyLimits } from "../proxy-limits.ts";
import { runSummary } from "../views/run-summary.ts";
import type { Flags } from "../table/index.ts";
import { notice } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { openWorkspace } from "../workspace.ts";
import { launch } from "../../system/programs.ts";
import { withRelays } from "../../proxy/run.ts";

export async function runProxied(
  client: ClientWith<"program">,
  args: readonly string[],
  flags: Flags<"run">,
): Promise<void> {
  refuseIfUnattended(flags, 'lagan launches no session. The harness can point its agent at "lagan serve".');
  if (flags.demo) throw new LaganError("The proxy cannot run with --demo.", "usage");
  ignoreOutputErrors();
  const { name, program, setup } = client;
  const launcher = await client.launcher?.();
  if (!launcher)
    throw new LaganError(
      `lagan cannot put ${name} behind the proxy.${setup?.cuts ? ` "lagan run ${program.command}" cuts without one.` : ""}`,
      "usage",
    );
  // Only the flag counts: the variable and the config name the upstream of `serve`.
  const upstream =
    flags.upstream === undefined ? undefined : parseBaseUrl(flags.upstream, "--upstream", "usage");
  const workspace = await openWorkspace(flags);
  const { home, models, config } = workspace;
  const chosen = chosenOptimising(workspace, flags, [client], args);
  const optimising =
    chosen && launcher.hidesRecallTool
      ? { ...chosen, adviceFor: () => chosen.adviceFor([RECALL_TOOL]) }
      : chosen;
  const installer = await setup?.installer();
  const recallPlugin = (): string =>
    installer!.forOneRun!(pluginSource(workspace), { proxied: true, phases: config.phases }, []).folder;
  const plan = launcher.plan({
    args,
    upstream,
    home,
    recallPlugin: leavesPointers(optimising) && setup?.cuts ? recallPlugin : undefined,
    recallServer: leavesPointers(optimising) ? () => serverCommand(pluginSource(workspace)) : undefined,
  });
  const upstreams = [...new Set(plan.upstreams.map(shownUrl))].join(", ");
  notice(`lagan: ${program.title} reaches ${upstreams} through the proxy, which is ${modeOf(optimising)}.`);
  for (const note of [...plan.notes, ...(optimising ? [LEAVING_COSTS] : [])]) notice(note);
  const { tell, show } = runSummary();
  const limits = proxyLimits(workspace, tell);
  const settings = {
    home,
    models,
    bodies: flags.bodies !== false,
    project: process.cwd(),
    optimising,
    tell,
    answered: limits.answered,
  };
  const warn = (text: string): void => tell({ kind: "warning", at: Date.now(), session: undefined, text });
  // An installed extension would cut as well.
  const yielding = client.extension && leavesPointers(optimising) && { LAGAN_POLICY: "off" };
  process.exitCode = await withRelays(plan, { tap: watch(settings), warn }, (own) =>
    launch(program, own.args, { env: { ...process.env, ...own.env, ...yielding } }),
  );
  await limits.settled();
  show(program.title);
}
