// The overview's advice to turn the autopilot on, in whichever clients lack it.
import { sumBy } from "../../base/lists.ts";
import type { Client } from "../../clients/client.ts";
import { chosenClient, USUAL_CLIENT } from "../../clients/registry.ts";
import type { AutopilotBar } from "../../clients/setup/installer.ts";
import { unlessFault } from "../../base/errors.ts";
import { autopilotCommand } from "../../sessions/client-in-use.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import type { Lever } from "./lever.ts";

/** A client that could have the autopilot and does not. `bar` is what forbids its plugin, if anything does. */
interface Lack {
  readonly client: Client;
  readonly savedUsd: number;
  readonly command: string;
  readonly bar: AutopilotBar | undefined;
}

/** Undefined if the client has the autopilot, or can have none. One that is started through lagan each time never has it. */
async function findLack(
  client: Client,
  savedUsd: number,
  { home, demo }: Workspace,
): Promise<Lack | undefined> {
  const command = autopilotCommand(client);
  if (command === undefined) return undefined;
  const installer = client.setup?.cuts ? await client.setup.installer() : undefined;
  const bar = demo ? undefined : installer?.bar?.({});
  const isOn = !bar && unlessFault(() => installer?.isInstalled(home));
  return isOn ? undefined : { client, savedUsd, command, bar };
}

function installTitle([first, ...others]: readonly Client[]): string {
  if (others.length > 0)
    return `Install the autopilot in ${first!.name}, and then in ${others.map(({ name }) => name).join(" and ")}`;
  return first!.setup?.cuts
    ? "Install the autopilot, a plugin that cuts when that pays"
    : `Start ${first!.program?.title} with the autopilot, which cuts when that pays`;
}

/** One line for all the clients that lack it, whose command is for the one that gains most. */
export const autopilot: Lever = async ({ workspace, forecast: { saving }, uses }) => {
  // A recording does not say which client made it, so it goes with the usual one, unless only others are in use.
  const used = [...uses.keys()].filter(({ observes }) => !observes);
  const countsRecordings = used.length === 0 || used.includes(USUAL_CLIENT);
  const lacks = saving.clients.flatMap(({ client: name, savedUsd }) => {
    const client = chosenClient(name);
    if (!client.observes) return [findLack(client, savedUsd, workspace)];
    return countsRecordings ? [findLack(USUAL_CLIENT, savedUsd, workspace)] : [];
  });
  const lacking = (await Promise.all(lacks)).filter((lack) => lack !== undefined);
  const [first] = lacking;
  if (!first) return [];
  const clients = [...new Set(lacking.map(({ client }) => client))];
  return [
    {
      title: first.bar ? `Have the autopilot allowed: ${first.bar.reason}` : installTitle(clients),
      usd: sumBy(lacking, ({ savedUsd }) => savedUsd),
      basis: "saving",
      command: first.bar ? "lagan doctor" : first.command,
      client: clients.length === 1 ? first.client.name : undefined,
      isAutopilot: true,
    },
  ];
};
