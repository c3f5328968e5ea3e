// What has been cut from one session, for the dashboard.
import { sessionIn } from "../../sessions/recall/inherited.ts";
import { idToShow, piecesCutFrom } from "../../sessions/recall/pieces.ts";
import { ledgerFile } from "../../store/home.ts";
import { fileStamp } from "../../system/files.ts";
import { text, type Report } from "../report.ts";

export const cutList: Report<
  { readonly id: string | undefined },
  { readonly pieces: readonly { readonly id: string; readonly what: string; readonly sizeBytes: number }[] }
> = {
  query: { id: text },
  stamp: (_, { workspace }) => fileStamp(ledgerFile(workspace.home)),
  run: ({ id: session = "" }, { workspace }) => ({
    pieces: piecesCutFrom(workspace.home, sessionIn(workspace.sources, session)).map((piece) => ({
      id: idToShow(piece),
      what: piece.what,
      sizeBytes: piece.bytes.length,
    })),
  }),
};
