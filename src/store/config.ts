// `config.json` in lagan's folder. People edit it by hand, so comments and trailing commas are fine.
import fs from "node:fs";
import type { Budget } from "../core/billing/budget.ts";
import type { Phase } from "../core/cut/effort.ts";
import type { ModelOverride } from "../core/billing/models.ts";
import type { Options } from "../core/options.ts";
import { readWhole } from "../system/files.ts";
import { configFile } from "./home.ts";

export interface Config extends Omit<Options, "unattended"> {
  readonly dirs?: readonly string[];
  readonly budget?: Budget;
  readonly phases?: readonly Phase[];
  readonly models?: Readonly<Record<string, ModelOverride>>;
}

export async function readConfig(home: string): Promise<Config> {
  const file = configFile(home);
  if (!fs.existsSync(file)) return {};
  // Most users have no config, and should not wait for its parser to load.
  const { parseConfig } = await import("./config-schema.ts");
  return parseConfig(file, readWhole(file));
}
