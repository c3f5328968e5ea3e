// What has been cut from one session, for the dashboard.
import { TEXT } from "../../core/inputs.ts";
import { locateSession } from "../../sessions/recall/inherited.ts";
import { idToShow, listCutPieces } from "../../sessions/recall/pieces.ts";
import { ledgerFile } from "../../store/home.ts";
import { fileStamp } from "../../system/files.ts";
import { defineReport } from "../report.ts";

export const cutList = defineReport({
  query: { id: TEXT },
  stamp: (_, { workspace }) => fileStamp(ledgerFile(workspace.home)),
  run: ({ id: session = "" }, { workspace }) => ({
    pieces: listCutPieces(workspace.home, locateSession(workspace.sources, session)).map((piece) => ({
      id: idToShow(piece),
      what: piece.what,
      sizeBytes: piece.bytes.length,
    })),
  }),
});
