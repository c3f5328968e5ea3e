// Every client that lagan knows. Other folders reach one only through this list, by what it can do.
//
// No command keeps a list of its own: such lists go stale, and give one client's advice to the users of another. A
// descriptor imports its readers outright, since reading is synchronous, and loads its launcher and installer on
// demand.
import path from "node:path";
import { claudeCode } from "./claude-code/client.ts";
import type { Client } from "./client.ts";
import { codex } from "./codex/client.ts";
import { opencode } from "./opencode/client.ts";
import { pi } from "./pi/client.ts";
import { makeRecordingsClient } from "./recorded/client.ts";

const PROGRAMS: readonly Client[] = [claudeCode, codex, pi, opencode];

export const CLIENTS: readonly Client[] = [...PROGRAMS, makeRecordingsClient(PROGRAMS)];

export const USUAL_CLIENT: Client = CLIENTS.find(({ isUsual }) => isUsual)!;

/** The client whose file this is. One that none of them knows, as the user can name any, is read as the usual client's. */
export function identifyClient(file: string): Client {
  const name = path.basename(file);
  return (
    CLIENTS.find(({ isUsual, files }) => !isUsual && (files.classify(name) ?? files.claims?.(file))) ??
    USUAL_CLIENT
  );
}

/** What `--client` chose, which is the usual client if it was not given. */
export const chosenClient = (name: string | undefined): Client =>
  CLIENTS.find((client) => client.name === name) ?? USUAL_CLIENT;

export type ClientWith<Capability extends keyof Client> = Client & Required<Pick<Client, Capability>>;

export const clientsWith = <Capability extends keyof Client>(
  capability: Capability,
): ClientWith<Capability>[] =>
  CLIENTS.filter((client): client is ClientWith<Capability> => client[capability] !== undefined);

/** The client that `--client` chose if it has the capability, and otherwise the first that has. */
export function findCapableClient<Capability extends keyof Client>(
  capability: Capability,
  name?: string,
): ClientWith<Capability> {
  const able = clientsWith(capability);
  return able.find((client) => client.name === name) ?? able[0]!;
}

/** The name under which a snapshot's transcript is read by the client that wrote it. */
export function nameSnapshotCopy(id: string, opening: Buffer): string {
  const start = opening.toString("utf8", 0, 1024);
  return CLIENTS.map(({ files }) => files.nameOfCopy?.(id, start)).find(Boolean) ?? `${id}.jsonl`;
}
