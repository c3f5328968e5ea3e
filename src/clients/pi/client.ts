// pi as a `Client`: one file for each session, in a folder for each project.
import path from "node:path";
import { asString } from "../../base/json.ts";
import { absolutePath } from "../../store/home.ts";
import type { Client } from "../client.ts";
import { extendedBy } from "../setup/installer.ts";
import { translatedReader } from "../translated/client.ts";
import { timedUuid, timeInUuid, type Dialect } from "../translated/forking.ts";
import { firstRecord } from "../translated/records.ts";
import { piHome } from "./files.ts";
import { piSessionId, readPiSession } from "./session.ts";
import { piSummariser } from "./summary-settings.ts";

const PI = { command: "pi", title: "pi" };

/** It holds every project's sessions, with no folder for each. */
const flatFolder = (): string | undefined =>
  process.env.PI_CODING_AGENT_SESSION_DIR && absolutePath(process.env.PI_CODING_AGENT_SESSION_DIR);

const dialect: Dialect = {
  program: PI,
  summariser: piSummariser,
  read: readPiSession,
  sessionId: piSessionId,
  newId: timedUuid,
  place: (id, folder) => ({
    path: path.join(folder, `${timeInUuid(id).replace(/[:.]/g, "-")}_${id}.jsonl`),
  }),
  folderFor: (project, beside) =>
    beside
      ? path.dirname(beside)
      : flatFolder() ||
        path.join(piHome(), "sessions", `--${project.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`),
  resumeArgs: (_, file) => ["--session", file],
};

export const pi: Client = {
  name: "pi",
  program: PI,
  files: {
    folders: () => [path.join(piHome(), "sessions"), flatFolder() || []].flat(),
    ownFolders: () => [piHome()],
    depth: 3,
    roleOf: (name) => (piSessionId(name) ? "session" : undefined),
    nameOfCopy: (id, opening) =>
      opening.startsWith('{"type":"session",') ? `0000-00-00T00Z_${id}.jsonl` : undefined,
    folderOf: (file) => asString(firstRecord(file).cwd),
    sessionId: piSessionId,
  },
  sender: { userAgent: /^pi(?: |$)/, summariser: piSummariser },
  ...extendedBy("pi", async () => (await import("./extension.ts")).piExtension),
  receiver: async () => (await import("./receiving.ts")).piReceiver(dialect),
  reading: translatedReader(dialect),
};
