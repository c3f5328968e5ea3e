// Each way of applying a cut, behind one interface. They run the code that ships, and only the policy is left out.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { weighRequest } from "../../../src/recordings/conversation.ts";
import { NOMINAL_ADVICE, type CutOptions } from "../../../src/core/cut/cut.ts";
import type { Situation } from "../../../src/core/cut/policy.ts";
import { applyTrim, modelTable, planCut, planTrim, readSession } from "../../../src/index.ts";
import { Agent } from "../../../src/plugin/hooks/agent.ts";
import { cutList } from "../../../src/plugin/hooks/cutting.ts";
import type { Host } from "../../../src/plugin/hooks/host.ts";
import type { PluginSettings } from "../../../src/plugin/hooks/settings.ts";
import { state } from "../../../src/plugin/hooks/state.ts";
import { keep } from "../../../src/plugin/keep.ts";
import { RequestEdits } from "../../../src/proxy/optimise/editing.ts";
import { StoredContent } from "../../../src/proxy/optimise/stored-content.ts";
import { StoredEdits } from "../../../src/proxy/optimise/stored-edits.ts";
import { AgentState } from "../../../src/proxy/sessions.ts";
import { readRequest } from "../../../src/wire/request.ts";
import { History } from "../../plugin/host/history.ts";
import { read } from "../../support/lagan.ts";
import { Builder, recordsIn } from "../../support/transcript.ts";
import { CLIENT_FORKS } from "./client-forks.ts";
import {
  entriesIn,
  gathered,
  messagesOf,
  MODEL,
  resultsFirst,
  rowOf,
  type Entry,
  type Sent,
} from "./entries.ts";
import { EXTENSIONS } from "./extensions.ts";
import { WIRE_FORMATS, type WireFormat } from "./wire-formats.ts";

export interface Adapter {
  /** The session goes on. The entries end with a whole step. */
  add(entries: readonly Entry[]): void;
  /** False if there was nothing to cut. */
  cut(options: CutOptions): boolean | Promise<boolean>;
  /** What the next request would hold. */
  sent(): Sent[];
  /** Only for an adapter that still has all the originals, and so can store them again. */
  restore?(): void;
}

/** lagan's home, within the empty folder that an adapter is given. */
export const storeIn = (folder: string) => join(folder, "store");

const models = modelTable();

export function addRows(session: Builder, entries: readonly Entry[]) {
  /** All the rows of one response have the same bill. */
  const billed = new Map<string, number>();
  for (const entry of entries) {
    const id = entry.kind === "response" ? entry.id : "";
    if (!billed.has(id)) billed.set(id, session.tokens);
    session.tokens += Math.round(JSON.stringify(entry).length / 3);
    const { type, ...fields } = rowOf(entry, billed.get(id)!);
    session.row(String(type), fields);
  }
}

function fork(folder: string): Adapter {
  const session = new Builder();
  const file = join(folder, "session.jsonl");
  return {
    add: (entries) => addRows(session, entries),
    cut(options) {
      writeFileSync(file, session.text());
      const plan = planTrim(readSession(file), options, NOMINAL_ADVICE);
      const written = applyTrim(plan, { home: storeIn(folder) }).fork;
      if (!written) return false;
      session.records = recordsIn(read(written.path));
      session.head = session.records.findLast(({ uuid }) => uuid)!.uuid as string;
      return true;
    },
    sent: () => messagesOf(entriesIn(session.records)),
  };
}

function plugin(folder: string): Adapter {
  const history = new History(join(folder, "session.jsonl"), () => ({}));
  const agent = new Agent();
  const attach = (text: string) =>
    history.attach(text.replace(/^<system-reminder>\n|\n<\/system-reminder>$/g, ""));
  const notes: string[] = [];
  // Only what a cut asks of the client. The helper's work is done in this process.
  const host = {
    session: {
      messages: async () => structuredClone(history.messages()),
      model: async () => MODEL,
      usage: async () => ({ context: {} }),
      info: async () => ({ transcriptPath: "" }),
      id: async () => "session",
      append: async ({ message }: any) => (notes.push(message.content[0].text), {}),
    },
    clock: { now: async () => Date.now() },
    config: { list: async () => [] },
    env: { get: async () => undefined },
    fs: { exists: async () => true },
    ui: { log() {}, status() {} },
    process: {
      async run([, , operation]: string[], { stdin }: { stdin: string }) {
        if (operation === "ping") return { exitCode: 0, stdout: "null", stderr: "" };
        const { note, pieces } = JSON.parse(stdin);
        return { exitCode: 0, stdout: JSON.stringify(keep(storeIn(folder), pieces, () => note)), stderr: "" };
      },
    },
  } as unknown as Host;
  let handles = 0;
  return {
    add(entries) {
      for (const entry of gathered(entries)) {
        const uuid = String(handles++);
        if (entry.kind === "response") history.rows.push({ uuid, role: "assistant", content: [entry.block] });
        else if (entry.kind === "user") history.rows.push({ uuid, role: "user", content: entry.content });
        else if (entry.text !== undefined && history.rows.at(-1)?.role === "user") attach(entry.text);
      }
    },
    async cut(options) {
      const policy = { cut: { ...options, reach: "plugin" } };
      const settings = { setup: { recallCommand: "lagan recall" }, policy, models } as PluginSettings;
      state.settings = Promise.resolve(settings);
      const event = { trigger: "manual", messages: history.list() } as const;
      const list = await cutList(host, event, agent, settings, { reason: "asked", why: "" });
      if (list) history.rows = history.rowsOf(list).map((row) => ({ ...row, uuid: String(handles++) }));
      const resent = notes.splice(0);
      for (const text of resent) attach(text);
      // An instruction file that had to be sent again no longer holds its round, which only now can be folded.
      if (resent.length > 0) await this.cut(options);
      return list !== undefined;
    },
    // Less the note with which the scripted client opens every conversation, which no cut touches.
    sent: () =>
      history
        .messages()
        .map((message, i) => resultsFirst({ ...message, content: message.content.slice(i === 0 ? 1 : 0) })),
  };
}

function proxy(folder: string, wire: WireFormat = WIRE_FORMATS.anthropic): Adapter {
  const home = storeIn(folder);
  const history: Entry[] = [];
  /** Each request meets a proxy that has just started, and so has only the ledger to go by. */
  const receive = () => {
    const messages = messagesOf(history, { inResults: true });
    const bytes = Buffer.from(JSON.stringify({ model: wire.model, ...wire.bodyOf(messages) }));
    const request = readRequest(bytes, wire.format)!;
    const out = {
      body: bytes,
      request,
      agent: new AgentState("session", undefined),
      at: Date.now(),
      kind: "main",
    };
    const stored = new StoredEdits(home);
    stored.refresh();
    const editing = new RequestEdits(out, stored, new StoredContent(home));
    editing.resume(undefined);
    return { editing, bytes, messages };
  };
  return {
    add: (entries) => void history.push(...entries),
    cut(options) {
      const { editing } = receive();
      const { conversation, window } = weighRequest(editing.edited, [], models(wire.model), models);
      const cut = planCut(conversation, options, NOMINAL_ADVICE);
      const situation = { conversation, tokens: window.totalTokens, advice: NOMINAL_ADVICE } as Situation;
      if (cut.firstEdit) editing.addCut(cut, "cold", situation);
      return cut.firstEdit !== undefined;
    },
    restore: () => void receive().editing.restoreContent(),
    sent() {
      const { editing, bytes, messages } = receive();
      return wire.messagesIn(JSON.parse(Buffer.concat(editing.body ?? [bytes]).toString()), messages);
    },
  };
}

export const ADAPTERS = {
  fork,
  plugin,
  proxy,
  ...CLIENT_FORKS,
  ...EXTENSIONS,
  "proxy on Responses": (folder) => proxy(folder, WIRE_FORMATS.responses),
  "proxy on chat": (folder) => proxy(folder, WIRE_FORMATS.chat),
} satisfies Record<string, (folder: string) => Adapter>;
export type AdapterName = keyof typeof ADAPTERS;
