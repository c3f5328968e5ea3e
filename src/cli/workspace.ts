// Opens the workspace that the flags name, and finds a session in it.
import path from "node:path";
import { fileURLToPath } from "node:url";
import { LaganError } from "../base/errors.ts";
import { findCapableClient } from "../clients/registry.ts";
import type { PluginSource } from "../clients/setup/program-folder.ts";
import { modelTable } from "../core/billing/models.ts";
import type { Values } from "../core/inputs.ts";
import {
  clientName,
  isOfClient,
  USUAL,
  findSession,
  listSessions,
  filterByProject,
  oldestFirst,
} from "../sessions/find.ts";
import { foldersToRead, type Workspace } from "../sessions/workspace.ts";
import { readConfig } from "../store/config.ts";
import { absolutePath, laganHome, recordingsFolder } from "../store/home.ts";
import { resolveSharing } from "../store/shared/sharing.ts";
import { isFolder } from "../system/files.ts";
import type { SESSION_FLAGS } from "./table/entry.ts";
import type { CommonFlags } from "./table/index.ts";
import { notice } from "./terminal.ts";
import { refuseWriteInClientFolder } from "./unattended.ts";

/** Set by the build. */
declare const LAGAN_VERSION: string;

/** A workspace is what every command starts from: lagan's folder, the config, the prices, and the folders of sessions. */
export async function openWorkspace(
  options: CommonFlags & { readonly live?: boolean },
  loadConfig = readConfig,
): Promise<Workspace> {
  const now = Date.now();
  // The build puts every chunk beside the file that starts the program.
  const program = fileURLToPath(new URL("lagan.js", import.meta.url));
  const running = { program, version: LAGAN_VERSION, now, client: options.client };
  if (options.demo) {
    const { root, home } = await findCapableClient("samples", options.client).samples(now);
    notice("These are made-up sample sessions, not yours.");
    return {
      home,
      config: {},
      models: modelTable(),
      roots: [root],
      sources: [root, recordingsFolder(home)],
      demo: true,
      flags: ["--demo"],
      ...running,
    };
  }
  const home = laganHome(options.home);
  refuseWriteInClientFolder(options, home);
  const config = await loadConfig(home);
  const named = options.dir?.map((dir) => absolutePath(dir));
  for (const dir of named ?? []) {
    if (!isFolder(dir)) throw new LaganError(`--dir ${dir} is not a folder.`);
  }
  // A command that lagan suggests must repeat these, or it would read other sessions.
  const flags = [
    ...(named ?? []).flatMap((dir) => ["--dir", dir]),
    ...(options.client === undefined ? [] : ["--client", options.client]),
    ...(options.home === undefined ? [] : ["--home", home]),
  ];
  return {
    home,
    config,
    models: modelTable(config.models),
    ...foldersToRead(home, config, named, options.live),
    demo: false,
    sharing: named ? undefined : resolveSharing(home, config, options.unattended),
    flags,
    ...running,
  };
}

/** Says where the running program is, for the commands that make a plugin from its files. */
export function pluginSource({ program, version, home }: Workspace): PluginSource {
  return { programDir: path.dirname(program), version, home };
}

/**
 * Returns the file of the session that was named, or else of this project's latest. If the project has none, a command
 * that only reads takes the latest of any project, and one that writes fails.
 */
export function chooseSession(
  workspace: Workspace,
  options: Values<typeof SESSION_FLAGS>,
  use: "read" | "write",
): string {
  const { roots, sources, demo, client } = workspace;
  if (options.session !== undefined) return findSession(options.session, sources, client);
  const { files, faults, warnings } = listSessions(
    use === "read" || client ? sources : roots,
    client ?? USUAL,
  );
  // Without --client only the usual client's sessions count, so a message points out any others.
  const hint = (narrowed: (all: string[]) => string[]): string => {
    const others = client
      ? []
      : narrowed(listSessions(sources).files.filter((file) => !isOfClient(file, USUAL)));
    return [...new Set(others.map(clientName))]
      .map((name) => ` For those of ${name}, pass --client ${name}.`)
      .join("");
  };
  const own = options.latest || demo ? files : filterByProject(files, process.cwd());
  const latest = oldestFirst(own.length > 0 ? own : files).at(-1);
  if (latest === undefined) {
    const none = client ? `No sessions of ${client} were found.` : `No sessions in ${roots.join(" or ")}.`;
    const advice = hint((all) => all) || " Pass --dir with a projects folder, or try --demo.";
    throw new LaganError(faults[0] ?? warnings[0] ?? none + advice);
  }
  if (own.length > 0) return latest;
  const here = `${path.basename(process.cwd())} has no sessions`;
  const elsewhere = hint((all) => filterByProject(all, process.cwd()));
  if (use === "write")
    throw new LaganError(
      `${here}. Name one from "lagan sessions", or pass --latest for the latest of any project.${elsewhere}`,
    );
  notice(`${here}; this is the latest of any project.${elsewhere}`);
  return latest;
}
