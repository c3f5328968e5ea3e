// Homes that share a folder, and ways to look at what they report.
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { bill, prompted } from "../../support/billing.ts";
import { scratchHome, type Home } from "../../support/lagan.ts";

export const NOW = Date.UTC(2026, 11, 20, 12);
export const at = { now: NOW };

export async function newFolder() {
  const folder = join((await scratchHome()).home, "synced");
  mkdirSync(folder);
  return folder;
}

export async function machine(label: string, folder: string, login = "sam") {
  const home = await scratchHome();
  Object.assign(home.env, { LAGAN_SHARED: folder, LAGAN_MACHINE: label, USER: login, TZ: "UTC" });
  return home;
}

/** A session with one request for each of `inputs`, begun some hours before `NOW`. */
export function sessionOf(name: string, inputs: readonly number[], hoursAgo = 2) {
  const session = prompted(name, NOW - hoursAgo * 3_600_000);
  for (const input of inputs) bill(session, { input, output: 10 });
  return session;
}

/** The report, with how the command ended. */
export async function costOn(home: Home, ...flags: string[]) {
  const { code, stdout, stderr } = await home.run(["cost", "--json", ...flags], at);
  return { code, stderr, ...JSON.parse(stdout) };
}

export const inputsBy = ({ rows }: { rows: { key: string; inputTokens: number }[] }) =>
  Object.fromEntries(rows.map(({ key, inputTokens }) => [key, inputTokens]));

export const allBytes = (folder: string) =>
  readdirSync(folder)
    .map((name) => name + readFileSync(join(folder, name), "latin1"))
    .join("");
