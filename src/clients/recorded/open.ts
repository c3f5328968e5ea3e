// A recording as an `OpenSession`.
import { valueAt } from "../../base/json.ts";
import { chargeKey } from "../../core/billing/charge.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { toBilledCall, resolveWireModel } from "../../recordings/conversation.ts";
import {
  recordedCall,
  splitCallSequences,
  readCallWindow,
  readLastWindow,
  type CallSequence,
} from "../../recordings/eras.ts";
import type { RecordedCall } from "../../recordings/recorded-call.ts";
import { lastQuota, type Recording } from "../../recordings/recordings.ts";
import { parseMessage } from "../../wire/message.ts";
import { loadedTools, systemBlocks, toolName } from "../../wire/request.ts";
import type { Client, OpenWindow, RecordedSession, SessionReplay, WeighedEra } from "../client.ts";
import { reread, type ContextEvent } from "../context-events.ts";
import { findSender } from "../sender.ts";
import type { SessionFacts } from "../summary.ts";
import { NO_PROJECT, summariseCall } from "./scan.ts";
import { buildRecordedTimeline } from "./timeline.ts";

function describeSession({ session, file, about }: Recording): SessionFacts {
  const { title = "", project = NO_PROJECT } = about;
  return { id: session, path: file, title, project, forkOf: null };
}

/** The window of one request, as the model got it. */
function requestWindow(recording: Recording, call: RecordedCall, models: ModelTable): OpenWindow {
  const { request, ...weighed } = readCallWindow(recording, call, models);
  return {
    ...weighed,
    facts: describeSession(recording),
    summary: summariseCall(recording, call),
    warnings: recording.warnings,
    read: ({ source, path }) => valueAt(parseMessage(request.messages[source]!.bytes), path),
    prefix: {
      systemUnits: systemBlocks(request).reduce((sum, { units }) => sum + units, 0),
      tools: loadedTools(request).map((tool) => ({ name: toolName(tool), units: tool.units })),
    },
    prefixIsWhole: true,
  };
}

/** The last request's window as one unattributed size, for a recording that has no text. */
function outlineWindow(recording: Recording, models: ModelTable): OpenWindow {
  const call = recordedCall(recording);
  const summary = summariseCall(recording, call);
  const { tokens, basis } = summary;
  const sizes = { totalTokens: tokens, prefixTokens: 0, unattributedTokens: tokens };
  return {
    conversation: {
      blocks: [],
      calls: [],
      model: resolveWireModel(call.format, call.served ?? call.model, models),
    },
    window: { ...sizes, basis, prefixBasis: "estimated", untilStep: Infinity },
    facts: describeSession(recording),
    summary,
    warnings: [...recording.warnings, "The proxy has only this session's figures, and none of its text."],
    read: () => undefined,
  };
}

function listFindings({ session, calls }: Recording): ContextEvent[] {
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
  const stretches = (agents: "main" | "all"): CallSequence[] =>
    splitCallSequences(recording).filter((calls) => agents === "all" || calls[0]!.kind === "main");
  return {
    window: () => requestWindow(recording, recordedCall(recording), models),
    request: (number) => requestWindow(recording, recordedCall(recording, number), models),
    outline: () => outlineWindow(recording, models),
    *eras(agents): Generator<WeighedEra> {
      for (const stretch of stretches(agents)) {
        if (stretch.at(-1)!.body) {
          const { conversation, window } = readLastWindow(recording, stretch, models);
          yield { conversation, prefixTokens: window.prefixTokens };
        } else {
          const calls = stretch.map((call) => toBilledCall(call, models));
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
      const timeline = buildRecordedTimeline(recording, own, entries, { models, counts });
      const { client, version, ttl: lastTtl } = last?.at(-1) ?? {};
      const ttl = lastTtl ?? "5m";
      const model = timeline.at(-1)?.model;
      return {
        timeline,
        summariser: model && findSender(senders, client)?.summariser(model, { ...recording.about, version }),
        messages: own.flat().length * 2,
        warnings: recording.warnings,
        end: last && hasText ? { ...readLastWindow(recording, last, models), ttl } : undefined,
      };
    },
    audit: () => ({
      events: listFindings(recording),
      warnings: [],
      quota: lastQuota(recording),
      // The transcript shows the proxy's own cut as a window that shrank for no reason.
      explains: recording.calls.flatMap(({ id, cut }, i) =>
        id && (cut || recording.calls[i - 1]?.deferred) ? `shrank ${chargeKey(id)}` : [],
      ),
    }),
  };
}
