// The autopilot as a plugin of opencode's. 1.x calls `server`, and 2.x `setup`.
import { asObject, asString, valueAt, type JsonObject } from "../../base/json.ts";
import { RECALL_SPEC } from "../hooks/tools.ts";
import {
  editMessages,
  isReplaced,
  present,
  recall,
  RECALL_NAME,
  checkToolCall,
  warnInTime,
  type HostMessage,
} from "./shared.ts";

// What lagan uses of opencode's interfaces.
interface FirstHost {
  readonly directory?: string;
  readonly client: { readonly tui: { showToast(toast: object): Promise<unknown> } };
}

interface ModelRef {
  readonly id: string;
  readonly providerID: string;
}

type ListedModel = ModelRef & { readonly limit?: unknown };

interface SecondHost {
  readonly model: { list(): Promise<{ data: ListedModel[] }> };
  readonly location?: { readonly directory?: string };
  readonly session: {
    hook(
      name: "context" | "compaction" | "generate",
      handle: (event: { sessionID: string; model: ModelRef; messages: HostMessage[] }) => Promise<void>,
    ): unknown;
  };
  readonly tool: {
    transform(change: (tools: { add(tool: object): void }) => void): unknown;
    hook(name: "execute.before", handle: (call: HostToolCall & { input: unknown }) => Promise<void>): unknown;
  };
}

interface ToolContext {
  readonly sessionID: string;
}

interface HostToolCall extends ToolContext {
  readonly tool: string;
}

/** Long enough to read a warning, and to copy its command. */
const WARNING_MS = 30_000;

const { description, inputSchema } = RECALL_SPEC;

/** Each model's limits, by its provider and id. They decide when opencode summarises, and 2.x keeps them in no file. */
const limits = new Map<string, unknown>();
const modelKey = ({ providerID, id }: ModelRef): string => `${providerID}/${id}`;

function noteLimit(model: ListedModel): void {
  limits.set(modelKey(model), model.limit);
}

/** Its tools give text only. */
async function recallText(input: JsonObject, { sessionID }: ToolContext): Promise<string> {
  const { text } = await recall(sessionID, input);
  const wanted = asString(input.id) || asString(input.path);
  return text || `That is an image. Save it with: lagan recall ${wanted} > FILE`;
}

/** In both versions, a hook refuses a tool call by throwing. */
async function guardCall({ sessionID, tool }: HostToolCall, input: unknown, cwd?: string): Promise<void> {
  const refusal = await checkToolCall(sessionID, tool, input, cwd);
  if (refusal) throw new Error(refusal);
}

function server({ client, directory }: FirstHost): object {
  const baseUrls = [process.env.ANTHROPIC_BASE_URL, process.env.OPENAI_BASE_URL];
  const toast = (body: object): void => void client.tui.showToast({ body }).catch(() => undefined);
  const tell = (message: string): void => toast({ message, variant: "info" });
  const warn = (message: string): void => toast({ message, variant: "warning", duration: WARNING_MS });
  /** A subagent is a session too, but its user has been warned in its parent. */
  const subagents = new Set<unknown>();
  /** The sessions whose next messages are those to be summarised. */
  const summarising = new Set<string>();
  return {
    config({ provider }: JsonObject) {
      for (const each of Object.values(asObject(provider) ?? {}))
        baseUrls.push(asString(valueAt(each, ["options", "baseURL"])));
    },
    event({ event }: JsonObject) {
      const { id, parentID } = asObject(valueAt(event, ["properties", "info"])) ?? {};
      if (valueAt(event, ["type"]) === "session.created" && parentID) subagents.add(id);
    },
    "chat.params": ({ model }: { model: ListedModel }) => noteLimit(model),
    "experimental.session.compacting": ({ sessionID }: ToolContext) => void summarising.add(sessionID),
    async "experimental.chat.messages.transform"(_: unknown, { messages }: { messages: HostMessage[] }) {
      const sessionId = asString(valueAt(messages[0], ["info", "sessionID"]));
      if (sessionId === undefined) {
        summarising.clear();
        return;
      }
      if (!subagents.has(sessionId)) warnInTime("opencode", sessionId, warn);
      const purpose = summarising.delete(sessionId) ? "summary" : undefined;
      const about = { client: "opencode", version: "1", judgesAfter: "reply", project: directory } as const;
      // A prompt names the model that is to answer it.
      const chosen = messages.map(({ info }) => asObject(valueAt(info, ["model"]))).findLast(Boolean);
      const model = asString(chosen?.modelID);
      const limit = limits.get(modelKey({ providerID: asString(chosen?.providerID) ?? "", id: model ?? "" }));
      const sent = await editMessages(
        { ...about, sessionId, purpose, model, limit, messages, baseUrls },
        tell,
      );
      messages.splice(0, messages.length, ...present(sent));
    },
    "tool.execute.before": (call: HostToolCall, { args }: JsonObject) => guardCall(call, args, directory),
    tool: { [RECALL_NAME]: { description, args: inputSchema.properties, execute: recallText } },
  };
}

async function setup({ session, tool, location, model: catalog }: SecondHost): Promise<void> {
  const baseUrls = [process.env.ANTHROPIC_BASE_URL, process.env.OPENAI_BASE_URL];
  const about = { client: "opencode", version: "2", judgesAfter: "round", baseUrls } as const;
  const project = location?.directory;
  // Each kind of request has its own hook, and starts from the uncut history. `generate` also keeps the cache warm.
  for (const [hook, purpose] of [["context"], ["compaction", "summary"], ["generate", "aside"]] as const)
    await session.hook(hook, async (event) => {
      const { sessionID: sessionId, model, messages } = event;
      if (!limits.has(modelKey(model))) {
        // Without the list, the limits in the user's config count.
        const { data } = await catalog.list().catch(() => ({ data: [] }));
        for (const each of data) noteLimit(each);
      }
      const limit = limits.get(modelKey(model));
      const step = { ...about, project, sessionId, purpose, model: model.id, limit, messages };
      event.messages = present(await editMessages(step, () => undefined));
    });
  await tool.hook("execute.before", (call) => guardCall(call, call.input, location?.directory));
  const execute = async (input: JsonObject, context: ToolContext): Promise<object> => ({
    content: await recallText(input, context),
  });
  await tool.transform((tools) =>
    tools.add({ name: RECALL_NAME, description, input: inputSchema, options: { codemode: false }, execute }),
  );
}

export default {
  id: `lagan-${isReplaced() ? "replaced" : "autopilot"}`,
  server: (host: FirstHost): Promise<object> => Promise.resolve(isReplaced() ? {} : server(host)),
  setup: (host: SecondHost): Promise<void> => (isReplaced() ? Promise.resolve() : setup(host)),
};
