// The proxy's recordings as a `Client`. They show any client's requests exactly as they were sent.
import path from "node:path";
import { Recording } from "../../recordings/recordings.ts";
import { isRecordingFile, recordingsFolder } from "../../store/home.ts";
import type { Client } from "../client.ts";
import { openRecording } from "./open.ts";
import { scanRecording } from "./scan.ts";

/** `senders` are the clients whose requests a recording can hold. */
export const makeRecordingsClient = (senders: readonly Client[]): Client => ({
  name: "proxy",
  observes: true,
  files: {
    folders: (home) => [recordingsFolder(home)],
    depth: 1,
    classify: (name) => (isRecordingFile(name) ? "session" : undefined),
    sessionId: (file) => path.parse(file).name,
  },
  reading: {
    scan: scanRecording,
    openRecording: (recording, models) => openRecording(recording, models, senders),
    open: (file, models) => openRecording(Recording.read(file), models, senders),
  },
});
