// `run --proxy`: one agent, behind relays that last as long as it does.
import fs from "node:fs";
import { launch } from "../../clients/claude-code/launch.ts";
import { LaganError } from "../../base/errors.ts";
import { runFolder } from "../../actions/install/plugin-folder.ts";
import type { Agent, Plan } from "../../clients/launcher.ts";
import { dividedUrl, parseBaseUrl, shownUrl } from "../../wire/base-url.ts";
import { claude } from "../../clients/claude-code/launcher.ts";
import { codex } from "../../clients/codex/launcher.ts";
import { httpOnly } from "../../proxy/launchers/http-only.ts";
import type { AgentName } from "../../proxy/launchers/names.ts";
import { opencode } from "../../clients/opencode/launcher.ts";
import { startRelay } from "../../proxy/relay/relay.ts";
import type { ProxySettings } from "../../proxy/settings.ts";
import { watch } from "../../proxy/watch.ts";
import { pluginSource } from "../plugin-source.ts";
import {
  LEAVING_COSTS,
  leavesPointers,
  modeOf,
  optimisingOf,
  outliveReaders,
  type ProxyOptions,
} from "../proxying.ts";
import { runSummary } from "../run-summary.ts";
import { notice } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { openWorkspace } from "../workspace.ts";

const AGENTS: Readonly<Record<AgentName, Agent>> = { claude, codex, opencode };

/** Returns the agent's exit code. */
async function launchBehindRelays(agent: Agent, plan: Plan, settings: ProxySettings): Promise<number> {
  const tap = watch(settings);
  const warn = (text: string): void =>
    settings.tell({ kind: "warning", at: Date.now(), session: undefined, text });
  const cleanUps: (() => Promise<void>)[] = [];
  Object.assign(process.env, plan.relayEnv);
  try {
    const baseUrls: string[] = [];
    for (const { upstream, ending } of plan.upstreams.map(dividedUrl)) {
      const relay = await startRelay({ port: 0, upstream, tap, warn });
      cleanUps.push(() => relay.close());
      const front = plan.declinesWebSockets ? await httpOnly(relay.port) : undefined;
      if (front) cleanUps.push(() => front.close());
      baseUrls.push((front ?? relay).url + ending);
    }
    const { args, env, scratchFile } = plan.launch(baseUrls);
    if (scratchFile) cleanUps.push(() => fs.promises.rm(scratchFile, { force: true }));
    return await launch(agent, args, { env: { ...process.env, ...env } });
  } finally {
    await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
  }
}

export async function runProxied(
  name: AgentName,
  args: readonly string[],
  options: ProxyOptions,
): Promise<void> {
  refuseIfUnattended(options, 'lagan launches no session. The harness can point its agent at "lagan serve".');
  if (options.demo) throw new LaganError("The proxy cannot run with --demo.", "usage");
  outliveReaders();
  const agent = AGENTS[name];
  const upstream =
    options.upstream === undefined ? undefined : parseBaseUrl(options.upstream, "--upstream", "usage");
  const workspace = await openWorkspace(options);
  const { home, models, config } = workspace;
  const optimising = optimisingOf(workspace, options, agent === claude);
  const recallPlugin = (): string =>
    runFolder(pluginSource(workspace), { proxied: true, phases: config.phases });
  const plan = agent.plan({
    args,
    upstream,
    home,
    recallPlugin: leavesPointers(optimising) ? recallPlugin : undefined,
  });
  const upstreams = [...new Set(plan.upstreams.map(shownUrl))].join(", ");
  notice(`lagan: ${agent.title} reaches ${upstreams} through the proxy, which is ${modeOf(optimising)}.`);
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
  process.exitCode = await launchBehindRelays(agent, plan, settings);
  show(agent.title);
}
