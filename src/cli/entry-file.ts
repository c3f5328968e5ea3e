import { fileURLToPath } from "node:url";

/** The file that starts this program. The build puts every chunk beside it. */
export function entryFile(): string {
  return fileURLToPath(new URL("lagan.js", import.meta.url));
}
