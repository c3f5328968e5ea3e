// Where spans go. A URL can hold a password or a token, so no message quotes more of it than its origin.
import { reject } from "../core/inputs.ts";
import { sha256Hex } from "../system/content.ts";

const TRACES_PATH = "/v1/traces";

export interface Destination {
  /** The endpoint for traces, with any user name and password. */
  readonly url: string;
  /** Its origin alone, for messages. */
  readonly shown: string;
  /** Names the log of what it has been sent. A new password leaves it the same. */
  readonly id: string;
  /** Whether spans name their project's folder. */
  readonly projects: boolean;
}

export const hexHash = (text: string, digits: number): string =>
  sha256Hex(Buffer.from(text)).slice(0, digits);

export function parseDestination(typed: string, projects = false): Destination {
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:")
    reject("--otlp must be an http or https URL, such as http://localhost:4318.");
  if (url.search || url.hash)
    reject("--otlp must have no ? or # part. A token goes in OTEL_EXPORTER_OTLP_HEADERS.");
  const base = url.pathname.replace(/\/+$/, "");
  if (/\/v1\/(?:metrics|logs)$/.test(base))
    reject(`lagan sends spans, so --otlp must be a base URL or end in ${TRACES_PATH}.`);
  url.pathname = base.endsWith(TRACES_PATH) ? base : base + TRACES_PATH;
  return { url: url.href, shown: url.origin, id: hexHash(url.origin + url.pathname, 16), projects };
}
