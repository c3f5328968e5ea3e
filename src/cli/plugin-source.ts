import path from "node:path";
import type { Source } from "../plugin/folder.ts";
import { entryFile } from "./entry-file.ts";

/** The running program, as that from which a plugin is laid out. */
export function sourceOf(home: string, version: string): Source {
  return { programDir: path.dirname(entryFile()), version, home };
}
