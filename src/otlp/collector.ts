// The SDK's OTLP/HTTP exporter, put together so that its caller learns what the collector answered.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { Agent, IncomingMessage } from "node:http";
import { unescape } from "node:querystring";
import { ExportResultCode, type ExportResult } from "@opentelemetry/core";
import { OTLPExporterBase } from "@opentelemetry/otlp-exporter-base";
import {
  convertLegacyHttpOptions,
  createOtlpHttpExportDelegate,
} from "@opentelemetry/otlp-exporter-base/node-http";
import {
  JsonTraceSerializer,
  ProtobufTraceSerializer,
  TraceExporterMetricsHelper,
} from "@opentelemetry/otlp-transformer";
import type { ReadableSpan } from "@opentelemetry/sdk-trace";
import { HttpsProxyAgent } from "https-proxy-agent";
import { headline } from "../base/text.ts";
import { errorCode } from "../system/files.ts";
import { describeRefusal, readSuccess, type CollectorAnswer } from "./answer.ts";
import type { Destination } from "./destination.ts";
import type { Environment } from "./environment.ts";
import { describeCause, findHttpProxy } from "../system/network.ts";

/**
 * The exporter hides a response's status and type, so they are read from Node's diagnostics channel. That is
 * safe because this thread makes no other request.
 */
const RESPONSES = "http.client.response.finish";

export class Collector {
  readonly #exporter: OTLPExporterBase<ReadableSpan[]>;
  readonly #secrets: readonly string[];
  #agent: Agent | undefined;
  #body: Uint8Array | undefined;

  constructor(destination: Destination, { protobuf, secrets }: Environment) {
    const url = new URL(destination.url);
    const proxy = findHttpProxy(url);
    const login = [url.username, url.password].map((part) => unescape(part));
    this.#secrets = [...secrets, ...login, Buffer.from(login.join(":")).toString("base64")]
      .flatMap((secret) => secret.split(" "))
      .filter((secret) => secret.length > 4);
    const options = convertLegacyHttpOptions({ url: url.href }, "TRACES", "v1/traces", {
      "Content-Type": protobuf ? "application/x-protobuf" : "application/json",
    });
    const agentFactory = async (protocol: string): Promise<Agent> =>
      (this.#agent = proxy ? new HttpsProxyAgent(proxy) : await options.agentFactory(protocol));
    const serializer = {
      ...(protobuf ? ProtobufTraceSerializer : JsonTraceSerializer),
      deserializeResponse: (body: Uint8Array): object => {
        this.#body = body;
        return {};
      },
    };
    this.#exporter = new OTLPExporterBase(
      createOtlpHttpExportDelegate(
        { ...options, agentFactory },
        serializer,
        "otlp_http_span_exporter",
        TraceExporterMetricsHelper,
        undefined,
      ),
    );
  }

  /** One batch at a time. Within its time limit, the exporter itself retries a busy or unreachable collector. */
  async send(spans: ReadableSpan[]): Promise<CollectorAnswer> {
    let response: IncomingMessage | undefined;
    const note = (message: unknown): void => {
      ({ response } = message as { response: IncomingMessage });
    };
    this.#body = undefined;
    subscribe(RESPONSES, note);
    const result = await new Promise<ExportResult>((resolve) => this.#exporter.export(spans, resolve));
    unsubscribe(RESPONSES, note);
    const answer = this.#answer(result, response);
    const why = this.#secrets.reduce((text, secret) => text.replaceAll(secret, "***"), answer.why);
    return { ...answer, why: headline(why, 300).replace(/\.$/, "") };
  }

  #answer({ code, error }: ExportResult, response: IncomingMessage | undefined): CollectorAnswer {
    // A success whose body broke off is still a success: to send it again would count it twice.
    if (code === ExportResultCode.SUCCESS)
      return readSuccess(response?.headers["content-type"] ?? "", this.#body ?? new Uint8Array());
    if (response?.statusCode && response.statusCode >= 300) return describeRefusal(response.statusCode);
    const why = errorCode(error)?.startsWith("HPE_")
      ? "it does not speak HTTP/1.1; OTLP/HTTP is usually on port 4318, and gRPC on 4317"
      : describeCause(error);
    return { kind: "failed", why };
  }

  close(): void {
    this.#agent?.destroy();
  }
}
