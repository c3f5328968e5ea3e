// Which client advice should be about, and how the autopilot is turned on in it.
import type { Client } from "../clients/client.ts";
import { chosenClient, clientsWith, USUAL_CLIENT } from "../clients/registry.ts";
import { listSessions } from "./find.ts";
import type { Workspace } from "./workspace.ts";

/** Of those that lagan can set up: the one that `--client` names, else the first that has a session, else the usual one. */
export function clientInUse({ client, sources }: Pick<Workspace, "client" | "sources">): Client {
  if (client !== undefined && chosenClient(client).setup) return chosenClient(client);
  return (
    clientsWith("setup").find(({ name }) => listSessions(sources, name).files.length > 0) ?? USUAL_CLIENT
  );
}

/** Undefined for a client that has no autopilot. */
export function autopilotCommand({ name, isUsual, setup, launcher, program }: Client): string | undefined {
  if (setup?.cuts) return isUsual ? "lagan install" : `lagan install --client ${name}`;
  return launcher && program && `lagan run ${program.command}`;
}

/** The command that turns the autopilot on for this user. */
export const userAutopilotCommand = (workspace: Workspace): string =>
  autopilotCommand(clientInUse(workspace)) ?? "lagan install";
