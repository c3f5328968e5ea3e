// The autopilot as an extension of pi's.
import { isDeepStrictEqual } from "node:util";
import type { JsonObject } from "../../base/json.ts";
import { RECALL_SPEC } from "../hooks/tools.ts";
import { edited, isReplaced, recall, RECALL_NAME, refusalOf, type Message } from "./shared.ts";

// What lagan uses of pi's interface.
interface Context {
  readonly cwd?: string;
  readonly model?: { readonly id: string; readonly baseUrl?: string; readonly contextWindow?: number };
  readonly ui: { notify(text: string, kind: "info"): void };
  readonly sessionManager: {
    getSessionId(): string;
    getSessionFile(): string | undefined;
    getBranch(): { id: string; kind?: string; timestamp?: string; message?: Message }[];
  };
}

interface Events {
  context: { messages: Message[] };
  turn_end: { entries: object[] };
  tool_call: { toolName: string; input: unknown };
}

interface Pi {
  on<Name extends keyof Events>(name: Name, handle: (event: Events[Name], context: Context) => unknown): void;
  registerTool(tool: object): void;
}

export default function lagan(pi: Pi): void {
  if (isReplaced()) return;
  let unsaved: (readonly [before: Message, after: Message])[] = [];

  pi.on("context", async ({ messages }, { cwd, model, ui, sessionManager: session }) => {
    const about = { client: "pi", sessionId: session.getSessionId(), file: session.getSessionFile() };
    // While it waits, pi keeps the cache warm with requests that no extension is shown.
    const refresh = session.getBranch().findLast(({ kind }) => kind === "cache_warm");
    const sent = await edited(
      {
        ...about,
        messages,
        project: cwd,
        model: model?.id,
        windowTokens: model?.contextWindow,
        baseUrls: [model?.baseUrl],
        lastUsedAt: Date.parse(refresh?.timestamp ?? "") || undefined,
      },
      (notice) => ui.notify(notice, "info"),
    );
    unsaved = messages.flatMap((message, i) => (message === sent[i] ? [] : [[message, sent[i]!] as const]));
    return { messages: sent };
  });

  // pi takes edits for its file only here. Saved, they hold without the extension too.
  pi.on("turn_end", ({ entries }, { sessionManager }) => {
    const branch = unsaved.length > 0 ? sessionManager.getBranch() : [];
    const identity = (message?: Message): unknown[] => [
      message?.role,
      message?.timestamp,
      message?.toolCallId,
      message?.responseId,
    ];
    const edits = unsaved.splice(0).flatMap(([before, { content }]) => {
      const target = branch.find(({ message }) => isDeepStrictEqual(identity(message), identity(before)));
      return target ? { type: "context_edit", targetId: target.id, replacement: { content } } : [];
    });
    return edits.length > 0 ? { entries: [...entries, ...edits] } : undefined;
  });

  pi.on("tool_call", async ({ toolName, input }, { cwd, sessionManager }) => {
    const reason = await refusalOf({ sessionId: sessionManager.getSessionId(), cwd }, toolName, input);
    return reason ? { block: true, reason } : undefined;
  });

  pi.registerTool({
    name: RECALL_NAME,
    label: "Recall",
    description: RECALL_SPEC.description,
    parameters: RECALL_SPEC.inputSchema,
    async execute(...[, input, , , { sessionManager }]: [string, JsonObject, unknown, unknown, Context]) {
      const { text, image } = await recall(sessionManager.getSessionId(), input);
      const content = [
        ...(text ? [{ type: "text", text }] : []),
        ...(image ? [{ type: "image", data: image.base64, mimeType: image.mediaType }] : []),
      ];
      return { content, details: {} };
    },
  });
}
