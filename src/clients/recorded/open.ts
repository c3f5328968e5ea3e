// A recording as an `OpenSession`.
import { valueAt } from "../../base/json.ts";
import { chargeKey } from "../../core/billing/charge.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { parseMessage } from "../../wire/message.ts";
import { loadedTools, systemOf, toolName } from "../../wire/request.ts";
import type { Client, OpenWindow, SessionReplay, RecordedSession, WeighedEra } from "../client.ts";
import { reread, type ContextEvent } from "../context-events.ts";
import { senderAmong } from "../sender.ts";
import { callOf, modelOn } from "../../recordings/conversation.ts";
import { stretchesOf, windowAt, windowOf, recordedCall, type Stretch } from "../../recordings/eras.ts";
import type { RecordedCall } from "../../recordings/recorded-call.ts";
import { lastQuota, type Recording } from "../../recordings/recordings.ts";
import { NO_PROJECT, summaryOf } from "./scan.ts";
import { timelineIn } from "./timeline.ts";

/** The window of one request, as the model got it. */
function requestWindow(recording: Recording, call: RecordedCall, models: ModelTable): OpenWindow {
  const { request, ...weighed } = windowAt(recording, call, models);
  const { title = "", project = NO_PROJECT } = recording.about;
  return {
    ...weighed,
    facts: { id: recording.session, path: recording.file, title, project, forkOf: null },
    summary: summaryOf(recording, call),
    warnings: recording.warnings,
    read: ({ source, path }) => valueAt(parseMessage(request.messages[source]!.bytes), path),
    prefix: {
      systemUnits: systemOf(request).reduce((sum, { units }) => sum + units, 0),
      tools: loadedTools(request).map((tool) => ({ name: toolName(tool), units: tool.units })),
    },
    prefixIsWhole: true,
  };
}

function outlineOf(recording: Recording, models: ModelTable): OpenWindow {
  const call = recordedCall(recording);
  const summary = summaryOf(recording, call);
  const { title = "", project = NO_PROJECT } = recording.about;
  const { tokens: totalTokens, basis } = summary;
  return {
    conversation: { blocks: [], calls: [], model: modelOn(call.format, call.served ?? call.model, models) },
    window: {
      totalTokens,
      basis,
      prefixTokens: 0,
      prefixBasis: "estimated",
      unattributedTokens: totalTokens,
      untilStep: Infinity,
    },
    facts: { id: recording.session, path: recording.file, title, project, forkOf: null },
    summary,
    warnings: [...recording.warnings, "The proxy has only this session's figures, and none of its text."],
    read: () => undefined,
  };
}

function findingsIn({ session, calls }: Recording): ContextEvent[] {
  return calls.flatMap(({ findings = [], at, model }, i) =>
    findings.map(({ kind, detail, tokens = 0, key = `${kind} ${session} ${i}` }): ContextEvent => {
      const worth = tokens > 0 ? reread(tokens, model) : null;
      return { key, kind, at, tokens, worth, basis: "estimated", detail };
    }),
  );
}

export function openRecording(
  recording: Recording,
  models: ModelTable,
  senders: readonly Client[],
): RecordedSession {
  const stretches = (agents: "main" | "all"): Stretch[] =>
    stretchesOf(recording).filter((calls) => agents === "all" || calls[0]!.kind === "main");
  return {
    window: () => requestWindow(recording, recordedCall(recording), models),
    request: (number) => requestWindow(recording, recordedCall(recording, number), models),
    outline: () => outlineOf(recording, models),
    *eras(agents): Generator<WeighedEra> {
      for (const stretch of stretches(agents)) {
        if (stretch.at(-1)!.body) {
          const { conversation, window } = windowOf(recording, stretch, models);
          yield { conversation, prefixTokens: window.prefixTokens };
        } else {
          const calls = stretch.map((call) => callOf(call, models));
          const conversation = { blocks: [], calls, model: models(stretch.at(-1)!.model) };
          yield { conversation, prefixTokens: 0, figuresOnly: true };
        }
      }
    },
    replay(counts, cuts = []): SessionReplay {
      const entries = cuts.filter((entry) => entry.kind === "proxy");
      const agent = entries[0]?.agentId;
      const own =
        agent === undefined
          ? stretches("main")
          : stretches("all").filter(([first]) => first!.agent === agent);
      const last = own.at(-1);
      const hasText = own.every((calls) => calls.at(-1)!.body);
      // What the proxy's own cuts saved shows in the figures, but other cuts cannot be planned without the text.
      if (last && !hasText && entries.length === 0) {
        const warning = `${recording.session} was recorded as figures alone, and cannot be replayed.`;
        return { timeline: [], messages: 0, warnings: [warning], end: undefined };
      }
      const timeline = timelineIn(recording, own, entries, { models, counts });
      const { client, version } = last?.at(-1) ?? {};
      const model = timeline.at(-1)?.model;
      return {
        timeline,
        summariser: model && senderAmong(senders, client)?.summariser(model, { ...recording.about, version }),
        messages: own.flat().length * 2,
        warnings: recording.warnings,
        end:
          last && hasText
            ? { ...windowOf(recording, last, models), ttl: last.at(-1)!.ttl ?? "5m" }
            : undefined,
      };
    },
    audit: () => ({
      events: findingsIn(recording),
      warnings: [],
      quota: lastQuota(recording),
      explains: recording.calls.flatMap(({ id, cut }, i) =>
        id && (cut || recording.calls[i - 1]?.deferred) ? `shrank ${chargeKey(id)}` : [],
      ),
    }),
  };
}
