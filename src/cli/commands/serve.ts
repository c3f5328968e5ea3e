// `serve`: the proxy on a port of its own, for any client that is pointed at it.
import { inert, showControls } from "../../base/text.ts";
import { CLIENTS, clientsWith } from "../../clients/registry.ts";
import { reject } from "../../core/inputs.ts";
import { DEFAULT_PORT, POLICY_OPTIONS } from "../../core/options.ts";
import type { Destination } from "../../otlp/destination.ts";
import type { ExportNotice } from "../../otlp/worker.ts";
import { markProxy } from "../../plugin/proxy-mark.ts";
import { chosenUpstream, refuseOtherProviders } from "../../proxy/chosen-upstream.ts";
import { leavesPointers } from "../../proxy/optimising.ts";
import { startRelay } from "../../proxy/relay/relay.ts";
import type { Notice, Optimising } from "../../proxy/settings.ts";
import { shortId } from "../../reports/words.ts";
import { readOptions } from "../../sessions/choices.ts";
import { tuneForServing } from "../../system/engine.ts";
import { untilSignalled } from "../../system/signals.ts";
import { dashboard } from "../../web/server/access.ts";
import { ANTHROPIC_URL, splitBaseUrl, shownUrl } from "../../wire/base-url.ts";
import { rejectFlags } from "../combinations.ts";
import { paint, paragraph } from "../layout.ts";
import { chosenDestination } from "../otlp.ts";
import {
  chosenOptimising,
  ignoreOutputErrors,
  LEAVING_COSTS,
  describeMode,
  watchRequests,
} from "../proxying.ts";
import type { Flags } from "../table/index.ts";
import { print } from "../terminal.ts";
import { openWorkspace } from "../workspace.ts";

type ServeNotice = Omit<Notice, "kind"> & { readonly kind: Notice["kind"] | ExportNotice["kind"] };

/** For each client that can be pointed at the proxy from a command line: its line of the greeting, and its notes. */
async function listWaysToConnect(
  url: string,
  upstream: URL,
): Promise<{ line: string; notes: readonly string[] }[]> {
  const ways = clientsWith("launcher").map(async ({ name, program, launcher }) => {
    const way = (await launcher()).byHand?.(url, upstream);
    return way
      ? [{ line: `  ${(program?.title ?? name).padEnd(12)}  ${way.command}`, notes: way.notes }]
      : [];
  });
  return (await Promise.all(ways)).flat();
}

async function greeting(
  url: string,
  dashboardPath: string,
  upstream: URL,
  optimising: Optimising | undefined,
  destination: Destination | undefined,
): Promise<string[]> {
  const ways = await listWaysToConnect(url, upstream);
  const { ending } = splitBaseUrl(upstream);
  const notes = [
    'A base URL in an agent\'s settings beats the environment; "lagan run --proxy AGENT" sees to that itself.',
    ...ways.flatMap((way) => way.notes),
    ...(optimising ? [LEAVING_COSTS] : []),
    ...(destination
      ? [`The figures of every call that "lagan cost" counts go to ${destination.shown}.`]
      : []),
  ];
  return [
    `Listening on ${paint.bold(url)} for ${inert(shownUrl(upstream))}, ${describeMode(optimising)}.`,
    "",
    ...ways.map(({ line }) => line),
    `  Other agents  set the base URL to ${url}${ending ? "" : "/v1"}`,
    `  Dashboard     ${url}${dashboardPath}`,
    "",
    ...notes.flatMap((note) => [paragraph(note), ""]),
  ];
}

function formatNotice({ kind, at, session, text }: ServeNotice): string {
  const colour = {
    request: String,
    export: String,
    cut: paint.green,
    finding: paint.yellow,
    warning: paint.yellow,
  }[kind];
  const stamp = `${new Date(at).toTimeString().slice(0, 8)} ${shortId(session ?? "-").padEnd(8)}`;
  return `${paint.dim(stamp)} ${colour(`${kind === "warning" ? "warning: " : ""}${inert(text)}`)}`;
}

/** JSON leaves some control characters raw; `showControls` escapes them, and the line stays valid JSON. */
const jsonLine = (value: object): string => showControls(JSON.stringify(value));

function formatNoticeAsJson({ kind, at, session, text }: ServeNotice): string {
  return jsonLine({ kind, at: new Date(at).toISOString(), session: session ?? null, text });
}

export async function serveCommand(flags: Flags<"serve">): Promise<void> {
  if (!flags.optimize) rejectFlags(flags, POLICY_OPTIONS, "needs --optimize");
  if (flags.demo) reject("The proxy cannot run with --demo.");
  const destination = await chosenDestination(flags);
  const exporter = destination && (await import("../../otlp/background.ts"));
  ignoreOutputErrors();
  tuneForServing();
  const workspace = await openWorkspace(flags);
  const { home, config } = workspace;
  const { port = DEFAULT_PORT } = readOptions(workspace, flags, ["port"]);
  const chosen = chosenUpstream(flags, config, port);
  const upstream = chosen ?? new URL(ANTHROPIC_URL);
  const optimising = chosenOptimising(workspace, flags, CLIENTS);
  const tell = (notice: ServeNotice): void =>
    print([(flags.json ? formatNoticeAsJson : formatNotice)(notice)]);
  const bodies = flags.bodies !== false;
  const { tap, warn, settled } = watchRequests(workspace, { bodies, project: undefined, optimising, tell });
  const site = dashboard(workspace);
  const relay = await startRelay({
    port,
    upstream,
    tap,
    ...(!chosen && { refuse: refuseOtherProviders }),
    local: site.serve,
    warn,
  });
  let flush: (() => Promise<void>) | undefined;
  try {
    flush =
      destination &&
      exporter?.keepSending(workspace, destination, relay.port, (news) =>
        tell({ ...news, at: Date.now(), session: undefined }),
      );
    markProxy(home, relay.port, leavesPointers(optimising));
    const signalled = untilSignalled();
    print(
      flags.json
        ? [
            jsonLine({
              url: relay.url,
              dashboard: relay.url + site.path,
              upstream: shownUrl(upstream),
              optimizing: optimising !== undefined,
              otlp: destination?.shown,
            }),
          ]
        : await greeting(relay.url, site.path, upstream, optimising, destination),
    );
    await signalled;
    // Removed before the port is released, so that a later proxy's mark is never removed by mistake.
    markProxy(home, relay.port, false);
  } finally {
    await relay.close();
    await site.close();
    await flush?.();
    await settled();
  }
}
