// Where Claude Code would send its requests, and the variable that sends them elsewhere.
import { LaganError } from "../../base/errors.ts";
import { isOn } from "../../base/typed.ts";
import { ANTHROPIC_URL, parseBaseUrl } from "../../wire/base-url.ts";
import type { ModelRoute } from "../../wire/route.ts";
import type { ClaudeSettings } from "./settings.ts";

export const WITHOUT_PROXY = '"lagan run claude" cuts with the plugin, and needs no proxy.';

export interface Endpoint {
  readonly platform: ModelRoute["platform"];
  readonly variable: string;
  readonly url: URL;
}

type Lookup = ClaudeSettings["variable"];

const UNROUTED = [
  "CLAUDE_CODE_USE_FOUNDRY",
  "CLAUDE_CODE_USE_MANTLE",
  "CLAUDE_CODE_USE_ANTHROPIC_AWS",
  "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
];

function readRegion(lookUp: Lookup, ...names: readonly string[]): string | undefined {
  const name = names.find(lookUp);
  const region = name && lookUp(name);
  // It becomes part of a host's name.
  if (region && !/^[a-z\d-]+$/.test(region)) throw new LaganError(`${name} is not the name of a region.`);
  return region;
}

function bedrockUrl(lookUp: Lookup): string {
  const region = readRegion(lookUp, "AWS_REGION", "AWS_DEFAULT_REGION");
  if (!region)
    throw new LaganError("Set AWS_REGION, so that the proxy knows which Bedrock endpoint to call.");
  return `https://bedrock-runtime.${region}.amazonaws.com`;
}

function vertexUrl(lookUp: Lookup): string {
  const region = readRegion(lookUp, "CLOUD_ML_REGION") ?? "us-east5";
  if (region === "global") return "https://aiplatform.googleapis.com/v1";
  return region.includes("-")
    ? `https://${region}-aiplatform.googleapis.com/v1`
    : `https://aiplatform.${region}.rep.googleapis.com/v1`;
}

const PLATFORMS = {
  direct: { variable: "ANTHROPIC_BASE_URL", defaultUrl: () => ANTHROPIC_URL },
  bedrock: { variable: "ANTHROPIC_BEDROCK_BASE_URL", defaultUrl: bedrockUrl },
  vertex: { variable: "ANTHROPIC_VERTEX_BASE_URL", defaultUrl: vertexUrl },
} as const;

function findPlatform(lookUp: Lookup): ModelRoute["platform"] {
  const unrouted = UNROUTED.find((name) => isOn(lookUp(name)));
  if (unrouted)
    throw new LaganError(`lagan cannot route Claude Code with ${unrouted} set. ${WITHOUT_PROXY}`, "refused");
  if (!isOn(lookUp("CLAUDE_CODE_USE_BEDROCK")))
    return isOn(lookUp("CLAUDE_CODE_USE_VERTEX")) ? "vertex" : "direct";
  if (lookUp("AWS_BEARER_TOKEN_BEDROCK") || isOn(lookUp("CLAUDE_CODE_SKIP_BEDROCK_AUTH"))) return "bedrock";
  throw new LaganError(
    "Claude Code would sign its Bedrock requests with SigV4, which covers the host and the body and so cannot pass a proxy. " +
      `Set AWS_BEARER_TOKEN_BEDROCK to a Bedrock API key. ${WITHOUT_PROXY}`,
    "refused",
  );
}

/** `chosen` is the user's `--upstream`. Throws where the client could not be sent through the proxy. */
export function findEndpoint(
  { variables, variable: lookUp }: ClaudeSettings,
  chosen: URL | undefined,
): Endpoint {
  const platform = findPlatform(lookUp);
  const { variable, defaultUrl } = PLATFORMS[platform];
  const set = variables.get(variable);
  if (set?.managed)
    throw new LaganError(
      `${set.where} sets ${variable}, and nothing overrides a managed setting: Claude Code would bypass the proxy. ${WITHOUT_PROXY}`,
      "refused",
    );
  const url =
    chosen ??
    (set?.value ? parseBaseUrl(set.value, `${variable} in ${set.where}`) : new URL(defaultUrl(lookUp)));
  return { platform, variable, url };
}
