// What may leave this machine. Each text is either one that lagan knows, or is replaced: a prompt can name an agent,
// a model or a file, and the evidence for a miss quotes the names of tools.
import { asArray, asObject } from "../../base/json.ts";
import { REFRESH_AGENT, type Charge } from "../../core/billing/charge.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { foreignText } from "../../store/shared/share.ts";
import { sha256Hex } from "../../system/content.ts";
import type { Payer } from "../billing/bill.ts";

const KNOWN_AGENTS = new Set([
  "main",
  "advisor",
  "compaction",
  "declined attempt",
  "side call",
  REFRESH_AGENT,
  "Explore",
  "Plan",
  "general-purpose",
]);
/** A model that is too new to have a price here may have one on another machine. */
const VENDOR_MODEL =
  /^(?:claude-(?:opus|sonnet|haiku|fable)|gpt|gemini)(?:[-.]\d{1,2}){1,3}(?:-(?:codex|mini|nano|pro|flash|max))*$/;
const RANDOM_ID = /^(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|ses_[0-9a-f]{12}[0-9A-Za-z]{14})$/;

/** An id that a client drew at random stays. Any other could be a name, and is hashed. */
export function sharedId(id: string): string {
  if (RANDOM_ID.test(id)) return id;
  return sha256Hex(Buffer.from(id)).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

/** With no folder on record, `project` is the client's spelling of a whole path. */
export const sharedProject = ({ folder, project }: Pick<Payer, "folder" | "project">): string =>
  (folder && foreignText(project.split(/[/\\]/).findLast(Boolean))) || "unknown";

export function sharedCharge(charge: Charge, models: ModelTable): Charge {
  const { id, prices } = models(charge.model);
  return {
    ...charge,
    model: prices || VENDOR_MODEL.test(id) ? id : "unknown",
    agent: KNOWN_AGENTS.has(charge.agent) ? charge.agent : "subagent",
    miss: charge.miss && { ...charge.miss, detail: "" },
  };
}

const MAX_DEPTH = 4;
const MAX_ITEMS = 32;

/** A reading, in either direction: its numbers, switches and the provider's short names, and nothing else. */
export function bareFigures(value: unknown, depth = MAX_DEPTH): unknown {
  if (typeof value === "string") return /^[\w .:-]{1,64}$/.test(value) ? value : undefined;
  if (typeof value === "number") return Number.isFinite(value) ? value : undefined;
  if (typeof value !== "object" || value === null) return value;
  if (depth === 0) return undefined;
  const fields = asObject(value);
  if (!fields)
    return asArray(value)
      .slice(0, MAX_ITEMS)
      .map((each) => bareFigures(each, depth - 1));
  const named = Object.entries(fields).filter(([name]) => /^[a-z][A-Za-z0-9]{0,31}$/.test(name));
  return Object.fromEntries(
    named.slice(0, MAX_ITEMS).map(([name, each]) => [name, bareFigures(each, depth - 1)]),
  );
}
