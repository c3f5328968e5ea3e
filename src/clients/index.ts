// Every client that lagan can read.
import path from "node:path";
import { claudeCode } from "./claude-code/client.ts";
import type { Client } from "./client.ts";
import { codex } from "./codex/client.ts";
import { opencode } from "./opencode/client.ts";
import { pi } from "./pi/client.ts";
import { recorded } from "./recorded/client.ts";

/** A file goes to the first client that knows its name. Claude Code takes any `.jsonl`, so it stays last. */
export const CLIENTS: readonly Client[] = [recorded, codex, pi, opencode, claudeCode];

/** A file that the user named can be called anything, and is then read as a Claude Code transcript. */
export function clientOf(file: string): Client {
  const name = path.basename(file);
  return CLIENTS.find((client) => client.roleOf(name)) ?? claudeCode;
}

/** The name under which a snapshot's transcript is read by the client that wrote it. */
export function nameOfCopy(id: string, opening: Buffer): string {
  const start = opening.toString("utf8", 0, 1024);
  return CLIENTS.map((client) => client.nameOfCopy?.(id, start)).find(Boolean) ?? `${id}.jsonl`;
}
