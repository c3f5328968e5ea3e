// The standard OTEL_* variables. The SDK drops a malformed one in silence, and spans cannot be taken back.
import { validateHeaderName, validateHeaderValue } from "node:http";
import { parseKeyPairsIntoRecord } from "@opentelemetry/core";
import {
  detectResources,
  envDetector,
  resourceFromAttributes,
  type Resource,
} from "@opentelemetry/resources";
import { ATTR_SERVICE_NAME, ATTR_SERVICE_VERSION } from "@opentelemetry/semantic-conventions";
import { LaganError } from "../base/errors.ts";

const DEFAULT_INTERVAL_MS = 30_000;
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Environment {
  readonly resource: Resource;
  readonly protobuf: boolean;
  /** The headers' values, to keep out of messages. */
  readonly secrets: readonly string[];
  /** How often `serve` looks for something new. */
  readonly intervalMs: number;
}

const splitVariable = (name: string): string[] =>
  (process.env[name] ?? "").split(",").filter((entry) => entry.trim() !== "");

function malformed(name: string): LaganError {
  return new LaganError(
    `${name} must be name=value pairs with commas between them, and with any other "," or "=" percent-encoded.`,
    "usage",
  );
}

function headerValues(name: string): string[] {
  return splitVariable(name).map((entry) => {
    const [header = "", value = ""] = Object.entries(parseKeyPairsIntoRecord(entry))[0] ?? [];
    try {
      validateHeaderName(header);
      validateHeaderValue(header, value);
    } catch {
      // Node's own message quotes the text.
      throw malformed(name);
    }
    return value;
  });
}

function detectResource(version: string): Resource {
  const named = detectResources({ detectors: [envDetector] });
  // The detector takes all of the variable or none of it.
  const given = splitVariable("OTEL_RESOURCE_ATTRIBUTES").filter(
    (entry) => !entry.trim().startsWith(`${ATTR_SERVICE_NAME}=`),
  );
  if (given.length > 0 && Object.keys(named.attributes).every((key) => key === ATTR_SERVICE_NAME))
    throw malformed("OTEL_RESOURCE_ATTRIBUTES");
  const own = resourceFromAttributes({ [ATTR_SERVICE_NAME]: "lagan", [ATTR_SERVICE_VERSION]: version });
  return own.merge(named);
}

export function readEnvironment(version: string): Environment {
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, OTEL_EXPORTER_OTLP_PROTOCOL, OTEL_BSP_SCHEDULE_DELAY } =
    process.env;
  const intervalMs = Number(OTEL_BSP_SCHEDULE_DELAY || DEFAULT_INTERVAL_MS);
  if (!(intervalMs > 0 && intervalMs <= MAX_TIMER_MS))
    throw new LaganError("OTEL_BSP_SCHEDULE_DELAY must be milliseconds, such as 30000.", "usage");
  return {
    resource: detectResource(version),
    protobuf: (OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || OTEL_EXPORTER_OTLP_PROTOCOL)?.trim() === "http/protobuf",
    secrets: ["OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"].flatMap(headerValues),
    intervalMs,
  };
}
