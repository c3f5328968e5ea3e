// Tells from its path whether an HTTP request is for a model, and in which format.

export type Format = "messages" | "chat" | "responses";

export interface ModelRoute {
  readonly format: Format;
  readonly platform: "direct" | "vertex" | "bedrock";
  /** A token count, which is not billed. */
  readonly counts: boolean;
  /** It asks the server for a compacted history. */
  readonly compacts?: boolean;
  /** Pinned to one of a cloud's regions, which costs more. */
  readonly regional?: boolean;
  /** The clouds name the model in the path. */
  readonly model: string | undefined;
}

const BEDROCK = /\/model\/(.+)\/(invoke|invoke-with-response-stream)$/;
const VERTEX = /\/publishers\/anthropic\/models\/([^/]+?)(?::|%3a)(?:rawPredict|streamRawPredict)$/i;
const DIRECT: readonly (readonly [RegExp, Format, counts: boolean])[] = [
  [/\/v1\/messages$/, "messages", false],
  [/\/v1\/messages\/count_tokens$/, "messages", true],
  [/\/chat\/completions$/, "chat", false],
  [/\/responses(?:\/compact)?$/, "responses", false],
  [/\/responses\/input_tokens$/, "responses", true],
];

function unescaped(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** Undefined for everything else, which the proxy only passes on. */
export function findRoute(method: string | undefined, url: string): ModelRoute | undefined {
  if (method !== "POST") return undefined;
  const [path = ""] = url.split("?", 1);
  const [, format, counts = false] = DIRECT.find(([pattern]) => pattern.test(path)) ?? [];
  if (format)
    return { format, platform: "direct", counts, compacts: path.endsWith("/compact"), model: undefined };
  const vertex = VERTEX.exec(path)?.[1];
  const model = vertex ?? BEDROCK.exec(path)?.[1];
  if (model === undefined) return undefined;
  const isCount = model === "count-tokens";
  const platform = vertex === undefined ? "bedrock" : "vertex";
  const regional = platform === "vertex" && /\/locations\/(?!global\/)/.test(path);
  return {
    format: "messages",
    platform,
    counts: isCount,
    regional,
    model: isCount ? undefined : unescaped(model),
  };
}
