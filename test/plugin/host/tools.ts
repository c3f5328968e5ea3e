// The client's own tools, as far as scripts use them. A test adds others with the `tools` option.
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Block } from "../../support/simulated-api/index.ts";
import { imageBlock } from "../../support/transcript.ts";

export interface ToolContext {
  cwd: string;
  /** The client's variables, which a tool inherits. */
  env: Record<string, string | undefined>;
  /** Adds a note after this call's result, as a user's hook or a nested CLAUDE.md does. */
  attach: (text: string) => void;
}

export type Tool = (input: any, context: ToolContext) => string | Block[] | Promise<string | Block[]>;

export const BUILT_IN: Record<string, Tool> = {
  Bash({ command }, { cwd, env }) {
    const [, program, rest = ""] = /^(\S+) ?(.*)$/s.exec(command)!;
    if (program === "cat") return readFileSync(resolve(cwd, rest), "utf8");
    if (program === "echo") return rest.replace(/"/g, "").replace(/\$(\w+)/g, (_, name) => env[name] ?? "");
    if (program === "sleep" || program === "true") return "(no output)";
    throw new Error(`The scripted shell has no ${program}.`);
  },
  Read: ({ file_path }) =>
    file_path.endsWith(".png") ? [imageBlock(readFileSync(file_path))] : readFileSync(file_path, "utf8"),
  Write({ file_path, content }) {
    writeFileSync(file_path, content);
    return "Written.";
  },
  Edit({ file_path, old_string, new_string }) {
    writeFileSync(file_path, readFileSync(file_path, "utf8").replace(old_string, new_string));
    return "Edited.";
  },
  Skill: ({ skill }) => `Loaded ${skill}.`,
};
