// `run --proxy`: one agent, behind relays that last as long as it does.
import type { ClientWith } from "../../clients/registry.ts";
import { RECALL_TOOL } from "../../clients/setup/plugin-setup.ts";
import { serverCommand } from "../../clients/setup/program-folder.ts";
import { reject } from "../../core/inputs.ts";
import { leavesPointers } from "../../proxy/optimising.ts";
import { withRelays } from "../../proxy/run.ts";
import { launch } from "../../system/programs.ts";
import { parseBaseUrl, shownUrl } from "../../wire/base-url.ts";
import {
  chosenOptimising,
  ignoreOutputErrors,
  LEAVING_COSTS,
  describeMode,
  watchRequests,
} from "../proxying.ts";
import type { Flags } from "../table/index.ts";
import { notice } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { runSummary } from "../views/run-summary.ts";
import { openWorkspace, pluginSource } from "../workspace.ts";

export async function runProxied(
  client: ClientWith<"program">,
  args: readonly string[],
  flags: Flags<"run">,
): Promise<void> {
  refuseIfUnattended(flags, 'lagan launches no session. The harness can point its agent at "lagan serve".');
  if (flags.demo) reject("The proxy cannot run with --demo.");
  ignoreOutputErrors();
  const { name, program, setup } = client;
  const launcher = await client.launcher?.();
  if (!launcher)
    reject(
      `lagan cannot put ${name} behind the proxy.${setup?.cuts ? ` "lagan run ${program.command}" cuts without one.` : ""}`,
    );
  // Only the flag counts: the variable and the config name the upstream of `serve`.
  const upstream =
    flags.upstream === undefined ? undefined : parseBaseUrl(flags.upstream, "--upstream", "usage");
  const workspace = await openWorkspace(flags);
  const { home, config } = workspace;
  const chosen = chosenOptimising(workspace, flags, [client], args);
  const optimising =
    chosen && launcher.hidesRecallTool
      ? { ...chosen, chooseAdvice: () => chosen.chooseAdvice([RECALL_TOOL]) }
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
  notice(
    `lagan: ${program.title} reaches ${upstreams} through the proxy, which is ${describeMode(optimising)}.`,
  );
  for (const note of [...plan.notes, ...(optimising ? [LEAVING_COSTS] : [])]) notice(note);
  const { tell, show } = runSummary();
  const bodies = flags.bodies !== false;
  const { settled, ...watching } = watchRequests(workspace, {
    bodies,
    project: process.cwd(),
    optimising,
    tell,
  });
  // An installed extension would cut the same session a second time, so it is turned off for this run.
  const yielding = client.extension && leavesPointers(optimising) && { LAGAN_POLICY: "off" };
  process.exitCode = await withRelays(plan, watching, (own) =>
    launch(program, own.args, { env: { ...process.env, ...own.env, ...yielding } }),
  );
  await settled();
  show(program.title);
}
