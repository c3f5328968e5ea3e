// `serve`: the proxy on a port of its own, for any agent that is pointed at it.
import { LaganError } from "../../base/errors.ts";
import { inert, showControls } from "../../base/text.ts";
import { loopbackPort } from "../../plugin/contract.ts";
import { markProxy } from "../../plugin/proxy-mark.ts";
import { ANTHROPIC_URL, splitBaseUrl, isAnthropic, parseBaseUrl, shownUrl } from "../../wire/base-url.ts";
import { ATTRIBUTION_ADVICE, SWITCHED_OFF } from "../../clients/claude-code/launcher.ts";
import { startRelay } from "../../proxy/relay/relay.ts";
import type { Notice, Optimising } from "../../proxy/settings.ts";
import { watch } from "../../proxy/watch.ts";
import type { Config } from "../../store/config.ts";
import type { Destination } from "../../otlp/destination.ts";
import type { ExportNotice } from "../../otlp/worker.ts";
import { dashboard } from "../../web/server/access.ts";
import type { Route } from "../../wire/route.ts";
import { tuneForServing } from "../../system/engine.ts";
import { DEFAULT_PORT, type OtlpFlags } from "../options.ts";
import { chosenDestination } from "../otlp.ts";
import {
  LEAVING_COSTS,
  leavesPointers,
  modeOf,
  optimisingOf,
  outliveReaders,
  type ProxyOptions,
} from "../proxying.ts";
import { untilSignalled } from "../../system/signals.ts";
import { paint, paragraph, print } from "../terminal.ts";
import { shortId } from "../../reports/words.ts";
import { openWorkspace } from "../workspace.ts";

export interface ServeOptions extends ProxyOptions, OtlpFlags {
  readonly port?: number;
}

type Line = Omit<Notice, "kind"> & { readonly kind: Notice["kind"] | ExportNotice["kind"] };

/** Undefined if the user has named none. */
function chosenUpstream(typed: string | undefined, config: Config, port: number): URL | undefined {
  const { LAGAN_UPSTREAM, ANTHROPIC_BASE_URL } = process.env;
  const named = [
    ["--upstream", typed],
    ["LAGAN_UPSTREAM", LAGAN_UPSTREAM || undefined],
    ["upstream in config.json", config.upstream],
  ] as const;
  for (const [source, value] of named) {
    if (value === undefined) continue;
    const url = parseBaseUrl(value, source, "usage");
    if (loopbackPort(url.href) === port)
      throw new LaganError(`${source} is this proxy's own address.`, "usage");
    return url;
  }
  // The shell that starts the proxy may well be set up to use it.
  return ANTHROPIC_BASE_URL && loopbackPort(ANTHROPIC_BASE_URL) !== port
    ? parseBaseUrl(ANTHROPIC_BASE_URL, "ANTHROPIC_BASE_URL", "usage")
    : undefined;
}

function refuseOtherProviders({ format, platform }: Route): string | undefined {
  if (format === "messages" && platform === "direct") return undefined;
  return `This request is not for Anthropic's API, so lagan has not sent it, or its key, to ${ANTHROPIC_URL}. Start "lagan serve" with --upstream and the provider's URL.`;
}

function greeting(
  url: string,
  dashboardPath: string,
  upstream: URL,
  optimising: Optimising | undefined,
  destination: Destination | undefined,
): string[] {
  const { ending } = splitBaseUrl(upstream);
  const notes = [
    'A base URL in an agent\'s settings beats the environment; "lagan run --proxy AGENT" sees to that itself.',
    SWITCHED_OFF,
    ...(isAnthropic(upstream) ? [] : [ATTRIBUTION_ADVICE]),
    ...(optimising ? [LEAVING_COSTS] : []),
    ...(destination
      ? [`The figures of every call that "lagan cost" counts go to ${destination.shown}.`]
      : []),
  ];
  return [
    `Listening on ${paint.bold(url)} for ${inert(shownUrl(upstream))}, ${modeOf(optimising)}.`,
    "",
    `  Claude Code   ANTHROPIC_BASE_URL=${url} ENABLE_TOOL_SEARCH=true CLAUDE_CODE_GATEWAY_HINT_HEADERS=1 claude`,
    `  Other agents  set the base URL to ${url}${ending ? "" : "/v1"}`,
    `  Dashboard     ${url}${dashboardPath}`,
    "",
    ...notes.flatMap((note) => [paragraph(note), ""]),
  ];
}

function lineOf({ kind, at, session, text }: Line): string {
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

/** JSON leaves some controls raw, and `showControls` writes them as JSON would. */
const jsonLine = (value: object): string => showControls(JSON.stringify(value));

function jsonLineOf({ kind, at, session, text }: Line): string {
  return jsonLine({ kind, at: new Date(at).toISOString(), session: session ?? null, text });
}

export async function serve(options: ServeOptions): Promise<void> {
  if (options.demo) throw new LaganError("The proxy cannot run with --demo.", "usage");
  const destination = await chosenDestination(options);
  const teams = destination && (await import("../../otlp/background.ts"));
  outliveReaders();
  tuneForServing();
  const workspace = await openWorkspace(options);
  const { home, models, config } = workspace;
  const port = options.port ?? config.port ?? DEFAULT_PORT;
  const chosen = chosenUpstream(options.upstream, config, port);
  const upstream = chosen ?? new URL(ANTHROPIC_URL);
  const optimising = optimisingOf(workspace, options, true);
  const tell = (notice: Line): void => print([(options.json ? jsonLineOf : lineOf)(notice)]);
  const site = dashboard(workspace);
  const relay = await startRelay({
    port,
    upstream,
    tap: watch({ home, models, bodies: options.bodies !== false, project: undefined, optimising, tell }),
    ...(!chosen && { refuse: refuseOtherProviders }),
    local: site.serve,
    warn: (text) => tell({ kind: "warning", at: Date.now(), session: undefined, text }),
  });
  let flush: (() => Promise<void>) | undefined;
  try {
    flush =
      destination &&
      teams?.keepSending(workspace, destination, relay.port, (news) =>
        tell({ ...news, at: Date.now(), session: undefined }),
      );
    markProxy(home, relay.port, leavesPointers(optimising));
    const signalled = untilSignalled();
    print(
      options.json
        ? [
            jsonLine({
              url: relay.url,
              dashboard: relay.url + site.path,
              upstream: shownUrl(upstream),
              optimizing: optimising !== undefined,
              otlp: destination?.shown,
            }),
          ]
        : greeting(relay.url, site.path, upstream, optimising, destination),
    );
    await signalled;
    // While the port is still held, the mark cannot be a later proxy's.
    markProxy(home, relay.port, false);
  } finally {
    await relay.close();
    await site.close();
    await flush?.();
  }
}
