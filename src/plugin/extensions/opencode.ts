// The autopilot as a plugin of opencode's. 1.x calls `server`, and 2.x `setup`.
import { asObject, asString, valueAt, type JsonObject } from "../../base/json.ts";
import { RECALL_SPEC } from "../hooks/tools.ts";
import { edited, isReplaced, recall, RECALL_NAME, refusalOf, type Message } from "./shared.ts";

// What lagan uses of opencode's interfaces.
interface FirstHost {
  readonly directory?: string;
  readonly client: { readonly tui: { showToast(toast: object): Promise<unknown> } };
}

interface SecondHost {
  readonly location?: { readonly directory?: string };
  readonly session: {
    hook(
      name: "context",
      handle: (event: { sessionID: string; model: { id: string }; messages: Message[] }) => Promise<void>,
    ): unknown;
  };
  readonly tool: {
    transform(change: (tools: { add(tool: object): void }) => void): unknown;
    hook(name: "execute.before", handle: (call: ToolUse & { input: unknown }) => Promise<void>): unknown;
  };
}

interface ToolContext {
  readonly sessionID: string;
}

interface ToolUse extends ToolContext {
  readonly tool: string;
}

const { description, inputSchema } = RECALL_SPEC;

/** Its tools give text only. */
async function recallText(input: JsonObject, { sessionID }: ToolContext): Promise<string> {
  const { text } = await recall(sessionID, input);
  return (
    text ||
    `That is an image. Save it with: lagan recall ${asString(input.id) || asString(input.path)} > FILE`
  );
}

/** Both versions take an error for a refusal. */
async function guardCall(
  { sessionID, tool }: ToolUse,
  input: unknown,
  cwd: string | undefined,
): Promise<void> {
  const refusal = await refusalOf({ sessionId: sessionID, cwd }, tool, input);
  if (refusal) throw new Error(refusal);
}

function server({ client, directory }: FirstHost): object {
  const baseUrls = [process.env.ANTHROPIC_BASE_URL, process.env.OPENAI_BASE_URL];
  const tell = (message: string): void =>
    void client.tui.showToast({ body: { message, variant: "info" } }).catch(() => undefined);
  return {
    config({ provider }: JsonObject) {
      for (const each of Object.values(asObject(provider) ?? {}))
        baseUrls.push(asString(valueAt(each, ["options", "baseURL"])));
    },
    async "experimental.chat.messages.transform"(_: unknown, { messages }: { messages: Message[] }) {
      const sessionId = asString(valueAt(messages[0], ["info", "sessionID"]));
      if (sessionId === undefined) return;
      const sent = await edited(
        { client: "opencode", version: "1", project: directory, sessionId, messages, baseUrls },
        tell,
      );
      for (const [i, message] of sent.entries()) messages[i] = message;
    },
    "tool.execute.before": (call: ToolUse, { args }: JsonObject) => guardCall(call, args, directory),
    tool: { [RECALL_NAME]: { description, args: inputSchema.properties, execute: recallText } },
  };
}

async function setup({ session, tool, location }: SecondHost): Promise<void> {
  const baseUrls = [process.env.ANTHROPIC_BASE_URL, process.env.OPENAI_BASE_URL];
  await session.hook("context", async (event) => {
    const { sessionID: sessionId, model, messages } = event;
    event.messages = await edited(
      {
        client: "opencode",
        version: "2",
        project: location?.directory,
        sessionId,
        model: model.id,
        messages,
        baseUrls,
      },
      () => undefined,
    );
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
