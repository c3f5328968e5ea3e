// What a collector's answer means. The SDK calls any 2xx a success, a login page and a rejection included.
// What a collector drops after it has acknowledged a batch cannot be seen from here.
import { STATUS_CODES } from "node:http";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { asObject, asString, type JsonObject } from "../base/json.ts";

export type CollectorAnswer =
  | { readonly kind: "taken"; readonly rejected: number; readonly why: string }
  | { readonly kind: "too-large" | "failed"; readonly why: string };

function decoded(contentType: string, body: Uint8Array): JsonObject | undefined {
  if (/html|xml/.test(contentType)) return undefined;
  // Any server can answer with an empty 200. A collector names the encoding, even of an empty message.
  if (body.length === 0) return /protobuf|json/.test(contentType) ? {} : undefined;
  try {
    return asObject(
      contentType.includes("protobuf")
        ? ProtobufTraceSerializer.deserializeResponse(body)
        : JSON.parse(Buffer.from(body).toString()),
    );
  } catch {
    return undefined;
  }
}

export function readSuccess(contentType: string, body: Uint8Array): CollectorAnswer {
  const response = decoded(contentType, body);
  const partial = asObject(response?.partialSuccess ?? response?.partial_success);
  // Another service's JSON has fields, and none of them OTLP's.
  if (!response || (Object.keys(response).length > 0 && !("partialSuccess" in response) && !partial))
    return { kind: "failed", why: "it answered, but not as an OTLP collector does" };
  return {
    kind: "taken",
    rejected: Math.max(0, Number(partial?.rejectedSpans ?? partial?.rejected_spans) || 0),
    why: asString(partial?.errorMessage ?? partial?.error_message) || "it gave no reason",
  };
}

function statusAdvice(status: number): string {
  if (status < 400) return "; redirects are not followed, so pass the final URL";
  if (status === 401 || status === 403) return "; check OTEL_EXPORTER_OTLP_HEADERS";
  if (status === 404 || status === 405) return "; it needs an OTLP/HTTP receiver with a traces pipeline";
  return status === 415 ? "; try OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf" : "";
}

/** The response's body is not quoted, since it can echo the request's headers. */
export function describeRefusal(status: number): CollectorAnswer {
  const why = `it answered ${`${status} ${STATUS_CODES[status] ?? ""}`.trim()}${statusAdvice(status)}`;
  return { kind: status === 413 ? "too-large" : "failed", why };
}
