// Finds detours: the work that a model did only because lagan had cut something. A detour is a recall, a read or command
// that gave the very output that was cut, or an edit that the client refused because the file's Read was cut.
import { sumTokens, type Block } from "../conversation/conversation.ts";
import { changesFile, isRecall, type ToolCall } from "../conversation/tools.ts";
import type { BlockText } from "./needs.ts";

export type DetourKind = "recall" | "repeat" | "refused edit";

export interface Detour {
  /** One for each of a response's tool calls that was a detour. */
  readonly kinds: readonly DetourKind[];
  /** The response did nothing else, so it would not have been requested. */
  readonly isWhole: boolean;
  /** What it brought into the window, and what that weighs. */
  readonly blocks: ReadonlySet<Block>;
  readonly tokens: number;
}

/** A short result, such as "ok", is often the same for unrelated calls. */
const MIN_REPEAT_CHARS = 120;

/** Whether a result that equals cut content shows a detour. A check or an edit would have been run anyway. */
export function mayRepeat(call: ToolCall | undefined, { form, chars }: Block): boolean {
  const works = !call || call.purpose === "check" || changesFile(call);
  return !works && form === "text" && chars >= MIN_REPEAT_CHARS;
}

/** Follows a session's responses in order. */
export class Detours {
  readonly #findText: (block: Block) => BlockText | undefined;
  readonly #cutIds = new Set<string>();
  /** The files that the client counted as read, and those whose edit it has refused since. */
  readonly #known = new Set<string>();
  readonly #refused = new Set<string>();

  constructor(findText: (block: Block) => BlockText | undefined) {
    this.#findText = findText;
  }

  /** `ids` are those under which a cut stored what it took. */
  noteCut(ids: readonly string[]): void {
    for (const id of ids) this.#cutIds.add(id);
  }

  #classify(call: ToolCall, results: readonly Block[]): DetourKind | undefined {
    if (isRecall(call)) return "recall";
    if (results.some((block) => this.#findText(block)?.isRefusal) && this.#known.has(call.target)) {
      this.#refused.add(call.target);
      return "refused edit";
    }
    if (call.family === "Read" && this.#refused.delete(call.target)) return "repeat";
    const wasCut = (block: Block): boolean =>
      mayRepeat(call, block) && this.#cutIds.has(this.#findText(block)?.id ?? "");
    return results.some(wasCut) ? "repeat" : undefined;
  }

  /**
   * Returns the detour in a step, if it has one. `step` is a response with its results, and `growth` is how much
   * larger the next request was, if there was one. `recorded` says that the whole response was a detour, for a record
   * that may lack its text.
   */
  find(step: readonly Block[], growth?: number, recorded?: readonly DetourKind[]): Detour | undefined {
    const kinds = [...(recorded ?? [])];
    const brought: Block[] = [];
    const calls = recorded ? [] : step.flatMap(({ kind, call }) => (kind === "call" && call ? call : []));
    for (const call of calls) {
      const results = step.filter(({ toolUseId }) => toolUseId === call.id);
      const kind = this.#cutIds.size > 0 ? this.#classify(call, results) : undefined;
      if (kind) {
        kinds.push(kind);
        brought.push(...results);
      } else if (/^(?:Read|Write)$/.test(call.family) && results.every(({ outcome }) => outcome !== "error"))
        this.#known.add(call.target);
    }
    if (kinds.length === 0) return undefined;
    const isWhole = kinds.length >= calls.length;
    const blocks = isWhole ? step : brought;
    const tokens = isWhole && growth !== undefined ? growth : sumTokens(blocks);
    return { kinds, isWhole, blocks: new Set(blocks), tokens };
  }
}
