// `recall`.
import { isUtf8 } from "node:buffer";
import { joined, recallParts, searchCut, type Recalled, type RecallFilter } from "../../actions/recall.ts";
import { LaganError } from "../../base/errors.ts";
import { showControls } from "../../base/text.ts";
import { laganHome } from "../../store/home.ts";
import type { CommonOptions } from "../options.ts";
import { notice, printJson } from "../terminal.ts";
import { chooseSession, openWorkspace } from "../workspace.ts";

export interface RecallOptions extends CommonOptions, RecallFilter {
  readonly session?: string;
}

function asJson({ id, kind, bytes }: Recalled): object {
  const asText = kind === "text" && isUtf8(bytes);
  return {
    id,
    kind,
    sizeBytes: bytes.length,
    [asText ? "text" : "base64"]: bytes.toString(asText ? "utf8" : "base64"),
  };
}

/** The one that was named, else the one whose shell this is, else this project's latest. */
async function sessionToSearch(home: string, options: RecallOptions): Promise<string> {
  const [{ findHeldSession }, { sessionId }] = await Promise.all([
    import("../../actions/forget.ts"),
    import("../../sessions/find.ts"),
  ]);
  if (options.session !== undefined) return findHeldSession(home, options.session);
  return (
    process.env.CLAUDE_CODE_SESSION_ID ||
    sessionId(chooseSession(await openWorkspace(options), undefined, {}, "read"))
  );
}

export async function recall(typed: readonly string[], options: RecallOptions): Promise<void> {
  // A broken config must not stand between a model and its content, so it is not read.
  const home = options.demo ? (await openWorkspace(options)).home : laganHome(options.home);
  const searching = typed.length === 0;
  if (searching && options.grep === undefined)
    throw new LaganError("Give an id, or --grep to search all that this session has had cut.", "usage");
  const parts = searching
    ? searchCut(home, await sessionToSearch(home, options), options.grep!)
    : recallParts(home, typed.join(" "), options);
  const only = !searching && parts.length === 1 ? parts[0] : undefined;
  const empty = parts.every(({ bytes }) => bytes.length === 0);
  if (empty && (options.lines ?? options.grep) !== undefined) notice("No line matches.");

  if (options.json) return printJson(only ? asJson(only) : { pieces: parts.map(asJson) });
  const bytes = only?.bytes ?? joined(parts);
  if (!process.stdout.isTTY) process.stdout.write(bytes);
  else if (only?.kind === "binary") {
    throw new LaganError(
      `${only.id} is an image or a document. Send it to a file: lagan recall ${only.id} > FILE`,
      "refused",
    );
  } else process.stdout.write(showControls(bytes.toString()).replace(/[^\n]$/, "$&\n"));
}
