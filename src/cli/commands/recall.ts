// `recall`.
import { isUtf8 } from "node:buffer";
import { recallPart, type RecallFilter } from "../../actions/recall.ts";
import { LaganError } from "../../base/errors.ts";
import { showControls } from "../../base/text.ts";
import { laganHome } from "../../store/home.ts";
import type { CommonOptions } from "../options.ts";
import { notice, printJson } from "../terminal.ts";
import { openWorkspace } from "../workspace.ts";

export interface RecallOptions extends CommonOptions, RecallFilter {}

export async function recall(typed: string, options: RecallOptions): Promise<void> {
  // A broken config must not stand between a model and its content, so it is not read.
  const home = options.demo ? (await openWorkspace(options)).home : laganHome(options.home);
  const { id, kind, bytes } = recallPart(home, typed, options);
  if (bytes.length === 0 && (options.lines ?? options.grep) !== undefined) notice("No line matches.");

  if (options.json) {
    const asText = kind === "text" && isUtf8(bytes);
    printJson({
      id,
      kind,
      sizeBytes: bytes.length,
      [asText ? "text" : "base64"]: bytes.toString(asText ? "utf8" : "base64"),
    });
  } else if (!process.stdout.isTTY) {
    process.stdout.write(bytes);
  } else if (kind === "binary") {
    throw new LaganError(
      `${id} is an image or a document. Send it to a file: lagan recall ${id} > FILE`,
      "refused",
    );
  } else {
    process.stdout.write(showControls(bytes.toString()).replace(/[^\n]$/, "$&\n"));
  }
}
