// What `doctor` says of Claude Code itself: its version, and the settings that defeat the cache.
import { asObject, asString, type JsonObject } from "../../base/json.ts";
import { readWhole } from "../../system/files.ts";
import { parseHandEdited } from "../../system/hand-edited.ts";
import type { Health } from "../client.ts";
import { guardCheck, type Check } from "../setup/checks.ts";
import { lastClientVersion } from "./billing/scan.ts";
import { readState, stateFile } from "./client-state.ts";
import { clientVersion, NOT_FOUND } from "./launch.ts";
import { settingsFiles } from "./settings.ts";

const TESTED_CLIENT = "2.1.358";

const ON = /^(?:1|true|yes|on)$/i;
const OFF = /^(?:0|false|no|off)$/i;
const SHORT_CACHE = "any pause over 5 minutes rewrites the whole window";

/** The settings and variables that defeat the cache. */
const HAZARDS: readonly (readonly [name: RegExp, value: RegExp, effect: string])[] = [
  [
    /^DISABLE_PROMPT_CACHING(?:_[A-Z]+)?$/,
    ON,
    "turns the cache off: every request pays the full input price",
  ],
  [/^FORCE_PROMPT_CACHING_5M$/, ON, SHORT_CACHE],
  [/^(?:CLAUDE_CODE_PROMPT_CACHE_TTL|promptCacheTtl)$/, /^5m$/, SHORT_CACHE],
  [
    /^ENABLE_TOOL_SEARCH$/,
    OFF,
    "every tool is in the prefix, so a server that connects late rewrites it all",
  ],
  [
    /^CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS$/,
    ON,
    "changes of effort and tools rewrite the window instead of being appended",
  ],
  [/^CLAUDE_CODE_EXTRA_BODY$/, /clear_tool_uses/, "each clearing by the server rewrites all that follows it"],
  [
    /^(?:model|ANTHROPIC_MODEL)$/,
    /^opusplan/,
    "entering or leaving plan mode switches the model, which has a cache of its own",
  ],
];
const CACHE_CHECK = "cache settings";

const versionCheck: Health["versionCheck"] = (files, installed, mayStart) => {
  const version = lastClientVersion(files);
  const used = version ? ` The latest session ran on ${version}.` : "";
  if (!mayStart) return { name: "client", status: "ok", message: `Not started in unattended mode.${used}` };
  if (!installed) return { name: "client", status: "warning", message: NOT_FOUND + used };
  const tested = installed === TESTED_CLIENT ? "" : `; lagan is tested with ${TESTED_CLIENT}`;
  return { name: "client", status: "ok", message: `Claude Code ${installed}${tested}.` };
};

/** A warning for each hazard. Its value, which may hold a secret, is never shown. */
function findHazards(settings: JsonObject, where: string): Check[] {
  return Object.entries({ ...settings, ...asObject(settings.env) }).flatMap(([key, value]) => {
    const text = asString(value) ?? JSON.stringify(value);
    return HAZARDS.filter(([keys, values]) => keys.test(key) && values.test(text)).map(
      ([, , effect]): Check => ({
        name: CACHE_CHECK,
        status: "warning",
        message: `${key} in ${where}: ${effect}.`,
      }),
    );
  });
}

function settingsChecks(): Check[] {
  const name = CACHE_CHECK;
  const checks = [
    ...findHazards({ env: process.env }, "the environment"),
    ...guardCheck(name, () => findHazards({ env: readState("env") }, stateFile() ?? "")),
    ...settingsFiles().flatMap((file) =>
      guardCheck(name, () => findHazards(asObject(parseHandEdited(file, readWhole(file)).value) ?? {}, file)),
    ),
  ];
  return checks.length > 0 ? checks : [{ name, status: "ok", message: "Nothing that defeats the cache." }];
}

export const health: Health = { version: clientVersion, versionCheck, settingsChecks };
