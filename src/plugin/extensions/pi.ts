// The autopilot as an extension of pi's.
import { asArray, valueAt, type JsonObject } from "../../base/json.ts";
import { RECALL_SPEC } from "../hooks/tools.ts";
import {
  editMessages,
  isReplaced,
  present,
  recall,
  RECALL_NAME,
  checkToolCall,
  knownThreshold,
  warnInTime,
  type HostMessage,
  type HostStep,
} from "./shared.ts";

// What lagan uses of pi's interface.
interface Context {
  readonly cwd?: string;
  readonly model?: { readonly id: string; readonly baseUrl?: string; readonly contextWindow?: number };
  readonly ui: { notify(text: string, kind: "info" | "warning"): void };
  /** False in print mode, where a notice is shown nowhere. */
  readonly hasUI?: boolean;
  /** The size that pi holds against its threshold. */
  getContextUsage(): { tokens: number | null } | undefined;
  readonly sessionManager: {
    getSessionId(): string;
    getSessionFile(): string | undefined;
    getBranch(): { id: string; kind?: string; timestamp?: string; message?: HostMessage }[];
    buildSessionProjection(): { messages: HostMessage[] };
  };
}

interface PiEvents {
  context_with_system: { messages: HostMessage[] };
  turn_end: { entries: object[]; context: { contextMessages: HostMessage[] } };
  session_before_compact: {
    reason: "manual" | "threshold" | "overflow";
    preparation: Record<"messagesToSummarize" | "turnPrefixMessages", HostMessage[]>;
  };
  tool_call: { toolName: string; input: unknown };
}

interface Pi {
  on<Name extends keyof PiEvents>(
    name: Name,
    handle: (event: PiEvents[Name], context: Context) => unknown,
  ): void;
  registerTool(tool: object): void;
}

function editInContext(
  { cwd, model, ui, sessionManager: session }: Context,
  messages: readonly HostMessage[],
  purpose?: HostStep["purpose"],
): Promise<(HostMessage | undefined)[]> {
  // Between turns, pi keeps the cache warm for up to 30 minutes, with requests that no extension is shown.
  const refresh = session.getBranch().findLast(({ kind }) => kind === "cache_warm");
  return editMessages(
    {
      client: "pi",
      sessionId: session.getSessionId(),
      file: session.getSessionFile(),
      purpose,
      messages,
      project: cwd,
      model: model?.id,
      windowTokens: model?.contextWindow,
      baseUrls: [model?.baseUrl],
      lastUsedAt: Date.parse(refresh?.timestamp ?? "") || undefined,
    },
    (notice) => ui.notify(notice, "info"),
  );
}

/** Tells a message from the others of its session, whatever has been cut from it. */
function messageIdentity({ role, timestamp, toolCallId, responseId, content }: HostMessage): string {
  const calls = asArray(content).flatMap((part) => valueAt(part, ["id"]) ?? []);
  return JSON.stringify([role, timestamp, toolCallId, responseId, calls]);
}

/** By the identity of each message that changed, its new content, or null if it is left out. */
type Replacements = Map<string, { content: unknown } | null>;

function listReplacements(
  messages: readonly HostMessage[],
  sent: readonly (HostMessage | undefined)[],
): Replacements {
  const replacements: Replacements = new Map();
  for (const [i, message] of messages.entries())
    if (message !== sent[i])
      replacements.set(messageIdentity(message), sent[i] ? { content: sent[i].content } : null);
  return replacements;
}

export default function lagan(pi: Pi): void {
  if (isReplaced()) return;
  /** The last request's changes, until they are written to pi's file. */
  let unsaved: Replacements = new Map();

  // This event is used in place of `context`. After a change there, pi would merge its system messages for that one
  // request, and so miss the cache twice.
  pi.on("context_with_system", async ({ messages }, context) => {
    const sent = await editInContext(context, messages);
    unsaved = listReplacements(messages, sent);
    return { messages: present(sent) };
  });

  // pi takes edits for its file only here, and decides on a summary next. Saved, they hold without the extension too.
  pi.on("turn_end", async ({ entries, context: { contextMessages: messages } }, context) => {
    const session = context.sessionManager;
    if (context.hasUI) warnInTime("pi", session.getSessionId(), (text) => context.ui.notify(text, "warning"));
    if ((context.getContextUsage()?.tokens ?? 0) > knownThreshold(session.getSessionId()))
      unsaved = listReplacements(messages, await editInContext(context, messages, "full"));
    if (unsaved.size === 0) return undefined;
    const edits = session.getBranch().flatMap(({ id: targetId, message }) => {
      const replacement = message && unsaved.get(messageIdentity(message));
      return replacement === undefined ? [] : { type: "context_edit", targetId, replacement };
    });
    unsaved = new Map();
    return { entries: [...entries, ...edits] };
  });

  pi.on("session_before_compact", async ({ reason, preparation }, context) => {
    // A session can also be too large when it is resumed, or for a new model.
    if (reason === "threshold") {
      const { messages } = context.sessionManager.buildSessionProjection();
      if (listReplacements(messages, await editInContext(context, messages, "full")).size > 0)
        return { cancel: true };
    }
    const { messagesToSummarize: earlier, turnPrefixMessages: latest } = preparation;
    const sent = await editInContext(context, [...earlier, ...latest], "summary");
    preparation.messagesToSummarize = present(sent.slice(0, earlier.length));
    preparation.turnPrefixMessages = present(sent.slice(earlier.length));
    return undefined;
  });

  pi.on("tool_call", async ({ toolName, input }, { cwd, sessionManager }) => {
    const reason = await checkToolCall(sessionManager.getSessionId(), toolName, input, cwd);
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
