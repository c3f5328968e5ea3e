import { isUtf8 } from "node:buffer";
import { LaganError } from "../../base/errors.ts";
import { excerpt, parseLineRange, parsePattern } from "../../core/cut/excerpt.ts";
import { parsePointerId } from "../../core/cut/pointer.ts";
import { showControls } from "../../base/text.ts";
import { laganHome } from "../../store/home.ts";
import { recall as recallContent } from "../../store/content/packs.ts";
import type { CommonOptions } from "../options.ts";
import { notice, printJson } from "../terminal.ts";
import { openWorkspace } from "../workspace.ts";

export interface RecallOptions extends CommonOptions {
  readonly lines?: string;
  readonly grep?: string;
}

export async function recall(typed: string, options: RecallOptions): Promise<void> {
  const id = parsePointerId(typed);
  const lines = options.lines === undefined ? undefined : parseLineRange(options.lines);
  const pattern = options.grep === undefined ? undefined : parsePattern(options.grep);
  // A broken config must not stand between a model and its content, so it is not read.
  const home = options.demo ? (await openWorkspace(options)).home : laganHome(options.home);
  const content = recallContent(home, id);
  let { bytes } = content;

  if (lines || pattern) {
    if (content.kind === "binary")
      throw new LaganError(`${id} is an image or a document, and has no lines.`, "usage");
    // As Latin-1 every byte survives, even in text that is not valid UTF-8.
    const matches =
      pattern && ((line: string): boolean => pattern.test(Buffer.from(line, "latin1").toString()));
    bytes = Buffer.from(excerpt(bytes.toString("latin1"), { lines, matches }), "latin1");
    if (bytes.length === 0) notice("No line matches.");
  }

  if (options.json) {
    const asText = content.kind === "text" && isUtf8(bytes);
    printJson({
      id,
      kind: content.kind,
      sizeBytes: bytes.length,
      [asText ? "text" : "base64"]: bytes.toString(asText ? "utf8" : "base64"),
    });
  } else if (!process.stdout.isTTY) {
    process.stdout.write(bytes);
  } else if (content.kind === "binary") {
    throw new LaganError(
      `${id} is an image or a document. Send it to a file: lagan recall ${id} > FILE`,
      "refused",
    );
  } else {
    process.stdout.write(showControls(bytes.toString()).replace(/[^\n]$/, "$&\n"));
  }
}
