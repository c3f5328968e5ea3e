// Reads a recording for its billed requests and its present state.
import fs from "node:fs";
import { chargeKey } from "../../core/billing/charge.ts";
import { canonicalModelId } from "../../core/billing/model-ids.ts";
import { isGenericId } from "../../core/billing/reply-ids.ts";
import { windowTokens } from "../../core/billing/usage.ts";
import { findLatestCall, refreshesAfter } from "../../recordings/eras.ts";
import { chargeRecordedCall, type RecordedCall } from "../../recordings/recorded-call.ts";
import { Recording } from "../../recordings/recordings.ts";
import { scanGeneration } from "../../store/billing/call-records.ts";
import { tabulate } from "../../store/billing/charge-table.ts";
import { attempt, formatStamp } from "../../system/files.ts";
import type { Scan } from "../client.ts";
import type { WindowSummary } from "../summary.ts";

/** The project of a session whose folder the proxy never learnt. */
export const NO_PROJECT = "(proxy)";

export function summariseCall(recording: Recording, call: RecordedCall): WindowSummary {
  const { served, model, ttl, format, passes = [], at, totalMs } = call;
  return {
    model: canonicalModelId(served ?? model),
    ttl: ttl ?? (format === "messages" ? "5m" : "1h"),
    tokens: windowTokens({ passes }),
    basis: "billed",
    lastUsedAt: refreshesAfter(recording, call).at(-1)?.at ?? at,
    activeAt: at + totalMs,
  };
}

export function scanRecording(file: string): Scan {
  const stats = attempt(`read ${file}`, () => fs.statSync(file));
  const recording = Recording.read(file);
  const charges = recording.calls.flatMap(chargeRecordedCall);
  const { session, about, sizeBytes, warnings } = recording;
  const origin = {
    path: file,
    session,
    main: false,
    project: about.project ?? NO_PROJECT,
    title: about.title ?? "",
    generation: scanGeneration(stats.ctimeMs),
    readFrom: 0,
    readTo: sizeBytes,
    replaces: [...recording.givenIds].filter(isGenericId).map((id) => chargeKey(id)),
  };
  const latest = findLatestCall(recording);
  const summary = latest && summariseCall(recording, latest);
  return {
    file: { origin, stamp: formatStamp(stats), forkOf: null, warnings, summary },
    batch: { origin, table: tabulate(charges) },
  };
}
