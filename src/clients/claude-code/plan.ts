// The user's plan, which is learnt without opening the client's credentials.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import { asString, parseJson, valueAt } from "../../base/json.ts";
import { isOn } from "../../base/typed.ts";
import { captureOutput } from "../../system/programs.ts";
import { readState } from "./client-state.ts";
import { CLAUDE_CODE } from "./launch.ts";
import { configFile } from "./locate.ts";
import { readClaudeSettings, type ClaudeSettings } from "./settings.ts";

const KEY_VARIABLES = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
const PLATFORM_VARIABLE = /^CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+)$/;
const ASK_TIMEOUT_MS = 5000;

function askForPlan(): string | undefined {
  const { stdout } = captureOutput(CLAUDE_CODE.command, ["auth", "status", "--json"], {
    timeout: ASK_TIMEOUT_MS,
  });
  return asString(valueAt(parseJson(stdout ?? ""), ["subscriptionType"]));
}

/** Whether a key or a cloud platform takes the place of a sign-in. Of a key, only its presence counts. */
function usesKey({ variables, variable, merged }: ClaudeSettings): boolean {
  const onPlatform = [...variables].some(([name, { value }]) => PLATFORM_VARIABLE.test(name) && isOn(value));
  return onPlatform || Boolean(merged.apiKeyHelper) || KEY_VARIABLES.some(variable);
}

/** Such as `max` or `team`. Undefined with a key. */
export function findPlan(settings: ClaudeSettings, mayAskClient: boolean): string | undefined {
  if (usesKey(settings)) return undefined;
  if (settings.variable("CLAUDE_CODE_OAUTH_TOKEN")) return settings.variable("CLAUDE_CODE_SUBSCRIPTION_TYPE");
  const named = asString(readState("oauthAccount", "organizationType"));
  const isSignedIn =
    fs.existsSync(configFile(".credentials.json")) ||
    readState("oauthAccount", "organizationUuid") !== undefined;
  return (mayAskClient && isSignedIn ? askForPlan() : undefined) ?? named?.replace(/^claude_/, "");
}

/** An Enterprise plan can be billed either way. */
export function readPayment(): "subscription" | "api" | undefined {
  return unlessFault(() => {
    const settings = readClaudeSettings();
    if (usesKey(settings)) return "api";
    return /^(?:pro|max|team)$/.test(findPlan(settings, false) ?? "") ? "subscription" : undefined;
  });
}

export const signedInUser = (): string | undefined =>
  asString(readState("oauthAccount", "accountUuid")) || undefined;
