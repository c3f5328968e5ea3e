// Notices when a client's requests change shape. A shape is the sizes of the system prompt's blocks, the tools, the
// places of the cache markers and the betas. It holds names and counts, and no text.
import { headline } from "../../base/text.ts";
import { isStep } from "../../recordings/recorded-call.ts";
import { readSealedJson, writeSealedJson } from "../../store/formats/sealed.ts";
import { prefixDivergence } from "../../wire/divergence.ts";
import { loadedTools, listMarkers, systemBlocks, toolName, type WireRequest } from "../../wire/request.ts";
import { listBetas, WIDE_BETA } from "../../wire/sender.ts";
import type { Notices } from "../notices.ts";
import type { Detector } from "./detectors.ts";
import { shapesFile } from "../../store/home.ts";
import { defineFormat } from "../../store/formats/format.ts";

type RequestShape = Readonly<Record<"system" | "tools" | "markers" | "betas", readonly string[]>>;

const FORMAT = defineFormat<unknown>({ name: "lagan-shapes", version: 1 });

/** A client has one shape for each of its modes, so going back to a known shape is not reported. */
const SHAPES_PER_KEY = 8;
const MAX_KEYS = 200;
const SIZES = [
  [100, "tiny"],
  [1000, "short"],
  [8000, "long"],
] as const;

function readShape(request: WireRequest, betas: readonly string[]): RequestShape {
  const markers = listMarkers(request);
  return {
    system: systemBlocks(request).map(
      ({ units }, i) => `${SIZES.find(([most]) => units < most)?.[1] ?? "very long"} block ${i + 1}`,
    ),
    // Each project has MCP servers of its own.
    tools: loadedTools(request)
      .map(toolName)
      .filter((name) => !name.startsWith("mcp__"))
      .toSorted(),
    markers: [
      ...markers.tools.map((_, i) => `on tools (${i + 1})`),
      ...markers.system.map((_, i) => `on system (${i + 1})`),
      // Some clients mark the last two messages, and so one at first.
      ...(markers.messages.length > 0 ? ["on messages"] : []),
      ...markers.last.map(() => "top-level"),
    ],
    betas: betas.filter((beta) => !beta.startsWith(WIDE_BETA)),
  };
}

function difference(before: RequestShape, after: RequestShape): string {
  return (["system", "tools", "markers", "betas"] as const)
    .flatMap((part) => {
      const changes = [
        ...after[part].filter((name) => !before[part].includes(name)).map((name) => `+${name}`),
        ...before[part].filter((name) => !after[part].includes(name)).map((name) => `-${name}`),
      ];
      return changes.length > 0 ? `${part} ${changes.join(", ")}` : [];
    })
    .join("; ");
}

export function driftDetector(home: string, notices: Notices): Detector {
  const file = shapesFile(home);
  /** For each client, kind of request and model, the shapes that have been seen. The latest to change comes last. */
  let shapes: Map<string, readonly RequestShape[]> | undefined;

  /** Remembers a shape. If it is new, and others came before it, returns how it differs from the latest of those. */
  function noteShape(key: string, shape: RequestShape): string | undefined {
    if (!shapes) {
      // Set first, so that a file which cannot be read throws only once.
      shapes = new Map();
      shapes = new Map(readSealedJson(file, FORMAT) as [string, RequestShape[]][] | undefined);
    }
    const known = shapes.get(key) ?? [];
    if (known.some((each) => difference(each, shape) === "")) return undefined;
    shapes.delete(key);
    shapes.set(key, [...known, shape].slice(-SHAPES_PER_KEY));
    if (shapes.size > MAX_KEYS) shapes.delete(shapes.keys().next().value!);
    notices.attempt("Request shapes are not being kept", () => writeSealedJson(file, FORMAT, [...shapes!]));
    return known.length > 0 ? difference(known.at(-1)!, shape) : undefined;
  }

  return ({ request, headers, sender, recorded, agent, call, model, kind }) => {
    // Side requests serve many purposes, each with a shape of its own.
    if (!request || !call || kind === "side" || kind === "refresh") return [];
    const shape = readShape(request, listBetas(headers, request));
    // Without the client's hint, a subagent's type shows only in its tools and its prompt.
    const type = kind === "subagent" ? (sender.agentType ?? [shape.tools, shape.system]) : "";
    const change = noteShape(JSON.stringify([sender.client, kind, model.id, type]), shape);
    if (change) return [{ kind: "drift", detail: headline(change, 200) }];
    const continues =
      isStep(recorded) && agent.last?.model === recorded.model && agent.last.era === recorded.era;
    const changed = continues && agent.request && prefixDivergence(agent.request, request);
    if (!changed) return [];
    const detail = `${changed.path} (${changed.what}) changed in mid-conversation`;
    return [{ kind: "drift", detail, key: `drift ${agent.sessionId} ${changed.path}` }];
  };
}
