// One recorded request taken apart, and set against the one before it.
import { LaganError } from "../../base/errors.ts";
import { asObject, asString } from "../../base/json.ts";
import { sumBy } from "../../base/lists.ts";
import { rememberLast } from "../../base/remember.ts";
import { headline } from "../../base/text.ts";
import { COUNT, TEXT, type Values } from "../../core/inputs.ts";
import { readCallBody, recordedCall } from "../../recordings/eras.ts";
import { isStep, type RecordedCall } from "../../recordings/recorded-call.ts";
import type { PieceCache, Recording } from "../../recordings/recordings.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { promptTokens, type Ttl } from "../../core/billing/usage.ts";
import { estimateTokens } from "../../core/conversation/weights.ts";
import { findRates } from "../../core/cut/cost.ts";
import { OLD_INDEX_LABEL } from "../../core/cut/old-cuts.ts";
import { describeBlock } from "../../core/cut/pointer.ts";
import { Sessions } from "../../sessions/sessions.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { readLedger } from "../../store/content/ledger.ts";
import { divergence, type Divergence } from "../../wire/divergence.ts";
import { readMarker, parseMessage, type WireMessage } from "../../wire/message.ts";
import {
  messageListKey,
  readRequest,
  toolName,
  type RequestField,
  type WireRequest,
} from "../../wire/request.ts";
import { shownText, type ShownText } from "../context/part-text.ts";
import { defineReport } from "../report.ts";
import { requestRows, type RequestRow } from "./requests.ts";

export interface RequestPart {
  /** As the API writes it, such as `messages.4`. */
  readonly path: string;
  readonly section: "tools" | "system" | "messages" | "settings";
  readonly what: string;
  /** Estimated. */
  readonly tokens: number;
  /** The lifetimes of its cache markers. */
  readonly markers: readonly Ttl[];
  readonly change: "same" | "new" | "changed" | "removed";
}

export interface RequestDetail {
  readonly row: RequestRow;
  /** How many the recording has. */
  readonly total: number;
  /** The number of the request that it is set against: the last of the same conversation. */
  readonly previous: number | null;
  /** Null if it only adds to that request. */
  readonly divergence: Divergence | null;
  /** The earlier request that it repeats. */
  readonly retryOf: number | null;
  /** The model of the request before, if that was another. */
  readonly switchedFrom: string | null;
  /** The request before carried the proxy's cuts, and the proxy has since stopped editing. */
  readonly cutsLifted: boolean;
  /** Estimated: what the proxy's cuts keep out of it, and how much of that is new. The dollars are modelled. */
  readonly withheld?: { readonly tokens: number; readonly newTokens: number; readonly usd: number | null };
  /** Null if there is no body that lagan can read. */
  readonly parts: readonly RequestPart[] | null;
}

interface OpenRequest {
  readonly detail: RequestDetail;
  /** A part as it is, and as it was where that differs. */
  readonly readPart: (path: string) => { readonly now: ShownText | null; readonly before: ShownText | null };
}

interface Item extends Omit<RequestPart, "change"> {
  /** What it is matched by: a tool by its name, anything else by its place. */
  readonly key: string;
  readonly hash: string;
  readonly value: () => unknown;
}

/** A part, with what the earlier request had in its place if that differs. */
interface Pair extends Pick<RequestPart, "change"> {
  readonly item: Item;
  readonly was?: Item;
}

const WHAT_CHARS = 160;

function describeMessage({ role, blocks }: WireMessage): string {
  const said = blocks.flatMap((block) => {
    if (block.kind === "input") return [];
    if (block.form === "pointer" || block.form === "guide" || block.label === OLD_INDEX_LABEL)
      return "pointers";
    if (block.kind === "call") return `${block.call?.name ?? "a call"} ${block.call?.subject ?? ""}`.trim();
    return block.kind === "result" ? describeBlock(block) : block.kind;
  });
  return headline(`${role}: ${[...new Set(said)].join(", ") || "no content"}`, WHAT_CHARS);
}

function fieldItem(name: string, path: string, field: RequestField, scale: number): Item {
  const { value, hash, units } = field;
  const marked = name === "cache_control" ? { cache_control: value } : value;
  const markers = readMarker(marked, []).map(({ ttl }) => ttl);
  const item = { path, key: path, hash, markers, tokens: Math.round(units * scale), value: () => value };
  if (name === "tools") {
    const tool: Item = { ...item, section: name, key: `tool ${toolName(field)}`, what: toolName(field) };
    return asObject(value)?.defer_loading === true
      ? { ...tool, what: `${tool.what} (deferred)`, tokens: 0 }
      : tool;
  }
  if (name === "system" || name === "instructions") {
    const what = headline(asString(asObject(value)?.text ?? value) ?? "", WHAT_CHARS);
    return { ...item, section: "system", what };
  }
  return { ...item, section: "settings", what: headline(JSON.stringify(value), WHAT_CHARS), tokens: 0 };
}

function listItems(request: WireRequest, model: ReturnType<ModelTable>): Item[] {
  const fields = [...request.fields].flatMap(([name, list]) => {
    const isList = list.length > 1 || name === "tools" || name === "system";
    return list.map((field, i) => fieldItem(name, isList ? `${name}.${i}` : name, field, model.tokenScale));
  });
  const messages = request.messages.map((message, i): Item => {
    const path = `${messageListKey(request.format)}.${i}`;
    return {
      path,
      key: path,
      section: "messages",
      what: describeMessage(message),
      tokens: sumBy(message.blocks, (block) => estimateTokens(block, model)),
      markers: message.markers.map(({ ttl }) => ttl),
      hash: message.hashes.join(),
      value: () => parseMessage(message.bytes),
    };
  });
  return [...fields, ...messages];
}

/** The number of the agent's previous request of this kind, if this one only repeats it. */
function findRetried({ calls }: Recording, number: number): number | null {
  const call = calls[number - 1]!;
  const at = calls.findLastIndex(
    (each, i) => i < number - 1 && each.kind === call.kind && each.agent === call.agent,
  );
  const same = (["step", "era", "model", "sizeBytes", "edit"] as const).every(
    (key) => calls[at]?.[key] === call[key],
  );
  return same && call.kind !== "refresh" && call.step !== undefined ? at + 1 : null;
}

function countWithheld(call: RecordedCall, home: string, models: ModelTable): RequestDetail["withheld"] {
  const entries = call.edit ? readLedger(home).entries.filter((entry) => entry.kind === "proxy") : [];
  const byKey = new Map(entries.map((entry) => [entry.key, entry]));
  // Each of the proxy's cuts builds on its parent. Deleting the visited ones ends a loop in a damaged ledger.
  const freed: number[] = [];
  let cut = byKey.get(call.edit ?? "");
  while (cut && byKey.delete(cut.key)) {
    freed.push(cut.tokensBefore - cut.tokensAfter);
    cut = byKey.get(cut.parent ?? "");
  }
  const tokens = sumBy(freed, (count) => count);
  const [pass] = call.passes ?? [];
  const rates = pass && findRates(models(call.served ?? call.model), promptTokens(pass), call.ttl ?? "5m");
  const usd = rates && !call.cut ? tokens * rates.read : null;
  return tokens > 0 ? { tokens, newTokens: call.cut ? freed[0]! : 0, usd } : undefined;
}

/** `number` counts from 1. The request is taken as it went upstream. */
function openRequest(recording: Recording, number: number, { home, models }: Workspace): OpenRequest {
  const call = recordedCall(recording, number);
  const previous = recording.calls.findLastIndex(
    (each, i) => i < number - 1 && isStep(each) && each.agent === call.agent && each.passes !== undefined,
  );
  const pieces: PieceCache = new Map();
  const sent = (each: RecordedCall | undefined, like?: WireRequest): WireRequest | undefined =>
    each?.body && readRequest(readCallBody(recording, each, "sent", pieces), each.format, like);
  const request = sent(call);
  const earlier = sent(recording.calls[previous], request);
  const model = models(call.served ?? call.model);
  const earlierModel = isStep(call) ? recording.calls[previous]?.model : undefined;
  const items = request ? listItems(request, model) : [];
  const before = new Map((earlier ? listItems(earlier, model) : []).map((item) => [item.key, item]));
  const present = new Set(items.map(({ key }) => key));
  const pairs: Pair[] = items.map((item) => {
    const was = before.get(item.key);
    if (!was) return { item, change: "new" };
    return was.hash === item.hash ? { item, change: "same" } : { item, was, change: "changed" };
  });
  for (const was of before.values())
    if (!present.has(was.key))
      pairs.push({ item: { ...was, path: `${was.path} before`, markers: [] }, was, change: "removed" });
  const parts = pairs.map(({ item: { path, section, what, tokens, markers }, change }): RequestPart => {
    return { path, section, what, tokens, markers, change };
  });
  return {
    detail: {
      row: requestRows(recording, models)[number - 1]!,
      total: recording.calls.length,
      previous: earlier ? previous + 1 : null,
      divergence: (request && earlier && divergence(earlier, request)) ?? null,
      retryOf: findRetried(recording, number),
      switchedFrom: earlierModel && models(earlierModel).id !== models(call.model).id ? earlierModel : null,
      cutsLifted: call.lifted === true,
      withheld: countWithheld(call, home, models),
      parts: request ? parts : null,
    },
    readPart(path) {
      const { item, was, change } = pairs.find((pair) => pair.item.path === path) ?? {};
      if (!item) throw new LaganError(`That request has no ${headline(path, 60)}.`, "usage");
      return {
        now: change === "removed" ? null : shownText(item.value()),
        before: was ? shownText(was.value()) : null,
      };
    },
  };
}

const REQUEST_INPUTS = { id: TEXT, number: { ...COUNT, required: true } } as const;
type RequestQuery = Values<typeof REQUEST_INPUTS>;

/** The page asks for a request's parts one by one. */
const lastOpened = rememberLast<OpenRequest>();

function findRequest({ id = "", number }: RequestQuery, { recordings, workspace }: Sessions): OpenRequest {
  return lastOpened(`${id} ${number} ${recordings.stamp(id)}`, () => {
    const [recording] = recordings.list(id);
    if (!recording) throw new LaganError("The proxy has no recording of that session.", "usage");
    return openRequest(recording, number, workspace);
  });
}

export const request = defineReport({
  query: REQUEST_INPUTS,
  stamp: ({ id }, { recordings }) => recordings.stamp(id),
  run: (query, sessions): RequestDetail => findRequest(query, sessions).detail,
});

export const requestPart = defineReport({
  query: { ...REQUEST_INPUTS, path: TEXT },
  // A request that has been recorded never changes.
  stamp: () => "",
  run: (query, sessions) => findRequest(query, sessions).readPart(query.path ?? ""),
});
