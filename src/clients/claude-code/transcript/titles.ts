// Works out what a session is called and where it ran, from its records as they go by.
import { asArray, asObject, asString, type JsonObject } from "../../../base/json.ts";
import { headline } from "../../../base/text.ts";
import { userTextRole } from "./injected.ts";

const TITLE_CHARS = 120;
/** Typed, but no description of the work. */
const NOT_A_TASK = /^(?:\[Request interrupted|\[lagan|<bash-|Warmup$)/;

function textsOf(content: unknown): string[] {
  if (typeof content === "string") return [content];
  return asArray(content).flatMap((part) =>
    asObject(part)?.type === "text" ? [asString(asObject(part)?.text) ?? ""] : [],
  );
}

/** What has been seen so far, as plain data, so that a later read can go on from it. */
export interface TitleClues {
  /** The folder that the session started in or last moved to, which is where it resumes. */
  cwd?: string;
  custom?: string;
  generated?: string;
  prompt?: string;
  command?: string;
  summary?: string;
}

const titleOf = (value: unknown): string => headline(asString(value) ?? "", TITLE_CHARS);

export class Titles {
  readonly clues: TitleClues;

  constructor(clues: TitleClues = {}) {
    this.clues = { ...clues };
  }

  see(record: JsonObject): void {
    this.clues.cwd ??= asString(record.cwd);
    if (record.type === "relocated") this.clues.cwd = asString(record.relocatedCwd) ?? this.clues.cwd;
    else if (record.type === "custom-title") this.clues.custom = titleOf(record.customTitle);
    else if (record.type === "ai-title") this.clues.generated = titleOf(record.aiTitle);
    // Old clients file other sessions' summaries here too, so one is a last resort.
    else if (record.type === "summary") this.clues.summary = titleOf(record.summary);
    else if (record.type === "user" && this.clues.prompt === undefined) this.#seePrompt(record);
  }

  #seePrompt(record: JsonObject): void {
    for (const raw of textsOf(asObject(record.message)?.content)) {
      const text = raw.replace(/^\s*<system-reminder>[^]*?<\/system-reminder>/, "").trim();
      if (text === "" || NOT_A_TASK.test(text) || userTextRole(record, text).kind !== "prompt") continue;
      if (text.startsWith("<command-")) {
        const [name, args] = ["name", "args"].map(
          (tag) => new RegExp(`<command-${tag}>([^<]*)`).exec(text)?.[1] ?? "",
        );
        if (name !== "/clear") this.clues.command ??= `${name} ${args}`;
      } else {
        this.clues.prompt ??= headline(text, TITLE_CHARS);
      }
    }
  }

  get title(): string {
    return headline(
      this.clues.custom ||
        this.clues.generated ||
        this.clues.prompt ||
        this.clues.command ||
        this.clues.summary ||
        "",
      TITLE_CHARS,
    );
  }
}
