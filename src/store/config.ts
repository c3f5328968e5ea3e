// `config.json` in lagan's folder. People edit it by hand, so comments and trailing commas are fine.
import fs from "node:fs";
import type { Phase } from "../core/cut/effort.ts";
import type { ModelOverride } from "../core/billing/models.ts";
import type { PolicyName } from "../core/cut/policy-names.ts";
import type { Level } from "../core/cut/rules.ts";
import { readWhole } from "../system/files.ts";
import { configFile } from "./home.ts";

export interface Config {
  readonly dirs?: readonly string[];
  readonly level?: Level;
  readonly keep?: number;
  readonly minSize?: number;
  readonly maxContext?: number;
  readonly policy?: PolicyName;
  readonly midTurn?: boolean;
  readonly shorten?: boolean;
  readonly phases?: readonly Phase[];
  readonly port?: number;
  readonly upstream?: string;
  readonly recordingDays?: number;
  readonly models?: Readonly<Record<string, ModelOverride>>;
}

export async function readConfig(home: string): Promise<Config> {
  const file = configFile(home);
  if (!fs.existsSync(file)) return {};
  // Most users have no config, and should not wait for its parser to load.
  const { parseConfig } = await import("./config-schema.ts");
  return parseConfig(file, readWhole(file));
}
