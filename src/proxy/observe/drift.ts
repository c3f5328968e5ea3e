// Notices when a client's requests change shape. Shapes hold names and counts, and no text.
import { headline } from "../../base/text.ts";
import { isStep, type Finding } from "../../recordings/recorded-call.ts";
import { readSealedJson, writeSealedJson } from "../../store/formats/sealed.ts";
import { prefixDivergence } from "../../wire/divergence.ts";
import { loadedTools, markersOf, systemOf, toolName, type Request } from "../../wire/request.ts";
import { betasOf, WIDE_BETA } from "../../wire/sender.ts";
import type { Observed } from "./observed.ts";
import { shapesFile } from "../../store/home.ts";
import { defineFormat } from "../../store/formats/format.ts";

type Shape = Readonly<Record<"system" | "tools" | "markers" | "betas", readonly string[]>>;

const FORMAT = defineFormat<unknown>({ name: "lagan-shapes", version: 1 });

/** A client has one shape for each of its modes, so going back to a known shape is not reported. */
const SHAPES_PER_KEY = 8;
const MAX_KEYS = 200;
const SIZES = [
  [100, "tiny"],
  [1000, "short"],
  [8000, "long"],
] as const;

function shapeOf(request: Request, betas: readonly string[]): Shape {
  const markers = markersOf(request);
  return {
    system: systemOf(request).map(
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

function difference(before: Shape, after: Shape): string {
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

export class Drift {
  readonly #file: string;
  readonly #warn: (error: unknown) => void;
  #known: Map<string, readonly Shape[]> | undefined;

  constructor(home: string, warn: (error: unknown) => void) {
    this.#file = shapesFile(home);
    this.#warn = warn;
  }

  #shapes(): Map<string, readonly Shape[]> {
    if (this.#known) return this.#known;
    // Set first, so that a file which cannot be read throws only once.
    this.#known = new Map();
    return (this.#known = new Map(readSealedJson(this.#file, FORMAT) as [string, Shape[]][] | undefined));
  }

  #remember(key: string, shapes: readonly Shape[]): void {
    const known = this.#shapes();
    known.delete(key);
    known.set(key, shapes.slice(-SHAPES_PER_KEY));
    if (known.size > MAX_KEYS) known.delete(known.keys().next().value!);
    try {
      writeSealedJson(this.#file, FORMAT, [...known]);
    } catch (error) {
      this.#warn(error);
    }
  }

  readonly detect = ({ request, incoming, sender, recorded, agent, call, model }: Observed): Finding[] => {
    // Side requests serve many purposes, each with a shape of its own.
    if (!request || !call || recorded.kind === "side" || recorded.kind === "refresh") return [];
    const shape = shapeOf(request, betasOf(incoming.headers, request));
    // Without the client's hint, a subagent's type shows only in its tools and its prompt.
    const type = recorded.kind === "subagent" ? (sender.agentType ?? [shape.tools, shape.system]) : "";
    const key = JSON.stringify([sender.client, recorded.kind, model.id, type]);
    const known = this.#shapes().get(key) ?? [];
    if (!known.some((each) => difference(each, shape) === "")) {
      this.#remember(key, [...known, shape]);
      if (known.length > 0)
        return [{ kind: "drift", detail: headline(difference(known.at(-1)!, shape), 200) }];
    }
    const continues =
      isStep(recorded) && agent.last?.model === recorded.model && agent.last.era === recorded.era;
    const changed = continues && agent.request && prefixDivergence(agent.request, request);
    if (!changed) return [];
    const detail = `${changed.path} (${changed.what}) changed in mid-conversation`;
    return [{ kind: "drift", detail, key: `drift ${agent.sessionId} ${changed.path}` }];
  };
}
