// Reads from a transcript what the session was offered, and what it used. Most lines are passed over unparsed.
import {
  asArray,
  asObject,
  asString,
  eachString,
  parseJson,
  valueAt,
  type JsonObject,
} from "../../base/json.ts";
import { parseEpochMs } from "../../base/time.ts";
import { measure } from "../../core/conversation/tokens.ts";
import { eachFileLine } from "../../system/lines.ts";
import type { Offer, OfferKind, Offers } from "../offers.ts";
import { contentParts } from "../passages.ts";
import { parseSkillListing } from "./skill-listing.ts";
import { isSilentHook } from "./transcript/injected.ts";
import { measurePrefix } from "./transcript/transcript.ts";

/** The lines worth parsing. Inside a string the quotes would be escaped, so these are never someone's text. */
const WANTED = /"(?:tool_use|attachment|compact_boundary|api-request(?:-shape|-blob)?)"|<command-name>/;

const lineUnits = (text: string): number => measure(`${text}\n`).units;
const strings = (list: unknown): string[] => asArray(list).map((each) => asString(each) ?? "");
const serverName = (tool: string): string | undefined => /^mcp__(.+?)__/.exec(tool)?.[1];

function allUnits(value: unknown): number {
  let units = 0;
  eachString(value, [], (text) => (units += measure(text).units));
  return units;
}

class OfferReader {
  readonly found: Offers = { offers: [], uses: [], firstRequestUnits: 0 };
  /** What is in the window now. A later offer with the same key takes an earlier one's place. */
  readonly #open = new Map<string, Offer>();
  /** Rows that a compaction copies keep their old times, so this never runs backwards. */
  #now = 0;
  #requested = false;

  #end(key: string): void {
    const offer = this.#open.get(key);
    if (offer) offer.until = this.#now;
    this.#open.delete(key);
  }

  #add(key: string, kind: OfferKind, name: string, units: number, more: Partial<Offer> = {}): void {
    this.#end(key);
    const offer = { kind, name, units, nameUnits: 0, from: this.#now, until: Infinity, ...more };
    this.#open.set(key, offer);
    this.found.offers.push(offer);
  }

  /** Tools' definitions open the prompt, so they count from the session's start, and outlast a compaction. */
  #define(system: unknown, definitions: unknown, isSent: boolean): void {
    const { systemUnits, tools } = measurePrefix(system, definitions);
    if (isSent && !this.#requested)
      this.found.firstRequestUnits += tools.reduce((sum, { units }) => sum + units, systemUnits);
    for (const { name, units } of tools) {
      if (this.#open.has(`definition ${name}`)) continue;
      const more = { nameUnits: lineUnits(name), server: serverName(name), from: 0 };
      this.#add(`definition ${name}`, "tool", name, units, { isDefinition: true, ...more });
    }
  }

  #attach(attachment: JsonObject, rendered: string | undefined): void {
    const { type, addedNames, addedLines, removedNames, hookEvent, content } = attachment;
    const lines = strings(addedLines ?? attachment.addedBlocks).map(lineUnits);
    if (type === "prompt_snapshot") {
      this.#define(attachment.systemPrompt, attachment.tools, false);
    } else if (type === "skill_listing") {
      // A plugin can have shortened what was sent.
      const listing = rendered?.replace(/\n<\/system-reminder>$/, "") ?? asString(content) ?? "";
      const names = attachment.names === undefined ? undefined : strings(attachment.names);
      for (const { name, text } of parseSkillListing(listing, names))
        this.#add(`skill ${name}`, "skill", name, lineUnits(text), { nameUnits: lineUnits(`- ${name}`) });
    } else if (type === "agent_listing_delta") {
      const builtIn = strings(attachment.builtInTypes);
      for (const name of strings(attachment.removedTypes)) this.#end(`agent ${name}`);
      for (const [i, name] of strings(attachment.addedTypes).entries())
        this.#add(`agent ${name}`, "agent", name, lines[i] ?? 0, { builtIn: builtIn.includes(name) });
    } else if (type === "mcp_instructions_delta" || type === "deferred_tools_delta") {
      for (const name of strings(removedNames)) this.#end(`${type} ${name}`);
      for (const [i, name] of strings(addedNames).entries()) {
        const server = type === "deferred_tools_delta" ? serverName(name) : name;
        this.#add(`${type} ${name}`, server ? "mcp" : "tool", server ?? name, lines[i] ?? lineUnits(name));
      }
    } else if (type === "instructions" || type === "nested_memory") {
      const files = type === "instructions" ? asArray(attachment.files) : [content];
      for (const file of files.map(asObject)) {
        const name = asString(file?.path);
        if (name) this.#add(`file ${name}`, "instructions", name, allUnits(file?.content));
      }
    } else if (type === "hook_additional_context" || (type === "hook_success" && !isSilentHook(attachment))) {
      const name = asString(attachment.hookName) ?? asString(hookEvent) ?? "hook";
      const units = allUnits(content);
      if (units > 0) this.#add(`hook ${this.found.offers.length}`, "hook", name, units);
    }
  }

  #use(kind: OfferKind, name: unknown, id: unknown): void {
    if (typeof name === "string")
      this.found.uses.push({ kind, name: name.replace(/^\//, ""), id: String(id), at: this.#now });
  }

  #message({ type, uuid, message }: JsonObject): void {
    for (const { type: kind, text, name, id, input } of contentParts(asObject(message)?.content)) {
      if (type === "user") this.#use("skill", /<command-name>([^<]+)</.exec(asString(text) ?? "")?.[1], uuid);
      if (kind !== "tool_use") continue;
      this.#use("tool", name, id);
      this.#use("mcp", serverName(asString(name) ?? ""), id);
      if (name === "Skill") this.#use("skill", valueAt(input, ["skill"]), id);
      if (name === "Agent" || name === "Task")
        this.#use("agent", valueAt(input, ["subagent_type"]) ?? "general-purpose", id);
    }
  }

  see(record: JsonObject): void {
    this.#now = Math.max(this.#now, parseEpochMs(record.timestamp) || 0);
    const { type, shape } = record;
    if (type === "attachment")
      this.#attach(asObject(record.attachment) ?? {}, asString(valueAt(record, ["rendered", 0, "content"])));
    else if (type === "api-request-shape")
      this.#define(valueAt(shape, ["system"]), valueAt(shape, ["tools"]), true);
    else if (type === "api-request") this.#requested = true;
    else if (type === "api-request-blob")
      this.found.firstRequestUnits += this.#requested ? 0 : allUnits(record.message);
    else if (record.subtype !== "compact_boundary") this.#message(record);
    else for (const [key, offer] of this.#open) if (!offer.isDefinition) this.#end(key);
  }
}

export function readOffers(file: string): Offers {
  const reader = new OfferReader();
  eachFileLine(file, undefined, ({ bytes }) => {
    // The client cannot read a damaged line either.
    const record = WANTED.test(bytes.toString("latin1")) && asObject(parseJson(bytes.toString().trim()));
    if (record) reader.see(record);
  });
  return reader.found;
}
