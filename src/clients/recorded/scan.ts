// Reads a proxy's recording for its bill, in the terms of a transcript's reading.
import fs from "node:fs";
import { canonicalModelId } from "../../core/billing/models.ts";
import { windowTokens } from "../../core/billing/usage.ts";
import { tabulate } from "../../store/billing/charge-table.ts";
import { attempt, stampOf } from "../../system/files.ts";
import { chargesIn, type RecordedCall } from "./recorded-call.ts";
import { Recording } from "./recordings.ts";
import { latestOf } from "./eras.ts";
import type { Glance } from "../summary.ts";
import type { Scanned } from "../reading.ts";

/** The project of a session whose folder the proxy never learnt. */
export const NO_PROJECT = "(proxy)";

export function glanceAtCall({ served, model, ttl, format, passes = [], at, totalMs }: RecordedCall): Glance {
  return {
    model: canonicalModelId(served ?? model),
    ttl: ttl ?? (format === "messages" ? "5m" : "1h"),
    tokens: windowTokens({ passes }),
    basis: "billed",
    lastUsedAt: at,
    activeAt: at + totalMs,
  };
}

export function scanRecording(file: string): Scanned {
  const stats = attempt(`read ${file}`, () => fs.statSync(file));
  const recording = Recording.read(file);
  const charges = recording.calls.flatMap(chargesIn);
  const { session, about, sizeBytes, warnings } = recording;
  const origin = {
    path: file,
    session,
    main: false,
    project: about.project ?? NO_PROJECT,
    title: about.title ?? "",
    generation: stats.ctimeMs,
    readFrom: 0,
    readTo: sizeBytes,
  };
  const latest = latestOf(recording);
  const unread = { fingerprint: "", lines: 0, clues: {}, threads: [], inherited: false, forkOf: null };
  return {
    reading: { origin, stamp: stampOf(stats), ...unread, warnings, glance: latest && glanceAtCall(latest) },
    batch: { origin, table: tabulate(charges) },
  };
}
