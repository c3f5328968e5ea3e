// `export` and `import`.
import path from "node:path";
import { exportSnapshot } from "../../actions/archives/export.ts";
import { DEFAULT_MAX_BYTES, importArchive } from "../../actions/archives/import.ts";
import { shortBytes } from "../../base/figures.ts";
import { inert, plural } from "../../base/text.ts";
import { describeSnapshot } from "../../reports/cuts/tree.ts";
import { readSnapshot } from "../../store/content/snapshots.ts";
import { absolutePath } from "../../store/home.ts";
import { isFolder } from "../../system/files.ts";
import { shellWord } from "../../system/shell-words.ts";
import { withAbortOnSignal } from "../../system/signals.ts";
import { commandLine, paragraph } from "../layout.ts";
import type { Flags } from "../table/index.ts";
import { print, printJson, warn } from "../terminal.ts";
import { refuseWriteInClientFolder } from "../unattended.ts";
import { snapshotLines } from "../views/tree.ts";
import { openWorkspace } from "../workspace.ts";

const PLACES_SHOWN = 3;

export async function exportCommand(flags: Flags<"export">): Promise<void> {
  const { home } = await openWorkspace(flags);
  const snapshot = readSnapshot(home, flags.snapshot);
  const out = absolutePath(flags.out ?? ".");
  const file = isFolder(out) ? path.join(out, `${snapshot.name}.lagan`) : out;
  refuseWriteInClientFolder(flags, file);
  const exported = await withAbortOnSignal((signal) =>
    exportSnapshot(snapshot, home, file, flags.force === true, signal),
  );
  const warnings = exported.secrets.map(({ what, where }) => {
    const more = where.length > PLACES_SHOWN ? ` and ${where.length - PLACES_SHOWN} more` : "";
    return `The archive seems to hold a secret: ${what}, in ${where.slice(0, PLACES_SHOWN).join(", ")}${more}.`;
  });
  warn(warnings);
  if (flags.json) return printJson({ name: snapshot.name, path: file, ...exported, warnings });
  const holds = `${plural(exported.files, "file")} and ${plural(exported.pieces, "cut piece")}`;
  print([
    `Wrote ${inert(file)}`,
    paragraph(
      `${shortBytes(exported.sizeBytes)}, with ${holds}. It holds all that the session read and said.`,
    ),
  ]);
}

export async function importCommand(flags: Flags<"import">): Promise<void> {
  const { home, models } = await openWorkspace(flags);
  const maxBytes = flags.maxSize ?? DEFAULT_MAX_BYTES;
  const details = describeSnapshot(
    await withAbortOnSignal((signal) =>
      importArchive(absolutePath(flags.file), { name: flags.name, maxBytes, signal }, home, models),
    ),
  );
  if (flags.json) return printJson(details);
  print([
    ...snapshotLines(details),
    "",
    "In your copy of the project, start a session from it with:",
    commandLine(`lagan branch ${shellWord(details.name)} --name NAME`),
  ]);
}
