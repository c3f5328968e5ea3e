// Works out what a session is called and where it ran, from its records as they go by.
import { asObject, asString, type JsonObject } from "../../../base/json.ts";
import { headline } from "../../../base/text.ts";
import { contentParts } from "../../passages.ts";
import { userTextRole } from "./injected.ts";

const TITLE_CHARS = 120;
/** Typed, but no description of the work. */
const NOT_A_TASK = /^(?:\[Request interrupted|\[lagan|<bash-|Warmup$)/;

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

const asTitle = (value: unknown): string => headline(asString(value) ?? "", TITLE_CHARS);

export class Titles {
  readonly clues: TitleClues;

  constructor(clues: TitleClues = {}) {
    this.clues = { ...clues };
  }

  see(record: JsonObject): void {
    this.clues.cwd ??= asString(record.cwd);
    if (record.type === "relocated") this.clues.cwd = asString(record.relocatedCwd) ?? this.clues.cwd;
    else if (record.type === "custom-title") this.clues.custom = asTitle(record.customTitle);
    else if (record.type === "ai-title") this.clues.generated = asTitle(record.aiTitle);
    // Old clients file other sessions' summaries here too, so one is a last resort.
    else if (record.type === "summary") this.clues.summary = asTitle(record.summary);
    else if (record.type === "user" && this.clues.prompt === undefined) this.#seePrompt(record);
  }

  #seePrompt(record: JsonObject): void {
    for (const part of contentParts(asObject(record.message)?.content)) {
      const text = (asString(part.text) ?? "")
        .replace(/^\s*<system-reminder>[^]*?<\/system-reminder>/, "")
        .trim();
      if (text === "" || NOT_A_TASK.test(text) || userTextRole(record, text).kind !== "prompt") continue;
      if (text.startsWith("<command-")) {
        const name = /<command-name>([^<]*)/.exec(text)?.[1] ?? "";
        const args = /<command-args>([^<]*)/.exec(text)?.[1] ?? "";
        if (name !== "/clear") this.clues.command ??= `${name} ${args}`;
      } else {
        this.clues.prompt ??= asTitle(text);
      }
    }
  }

  get title(): string {
    const { custom, generated, prompt, command, summary } = this.clues;
    return asTitle(custom || generated || prompt || command || summary);
  }
}
