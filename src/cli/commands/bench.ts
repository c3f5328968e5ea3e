import fs from "node:fs";
import { listSessions, listTranscripts } from "../../clients/claude-code/locate.ts";
import { LaganError } from "../../base/errors.ts";
import { asObject } from "../../base/json.ts";
import { modelTable } from "../../core/billing/models.ts";
import { benchReport, type BenchReport } from "../../reports/bench/bench.ts";
import type { BenchResults } from "../../reports/bench/results.ts";
import { replaySettingsOf, type CutFlags } from "../../sessions/choices.ts";
import { asSent } from "../../sessions/workspace.ts";
import { readWhole } from "../../system/files.ts";
import { replaceFile } from "../../system/drafts.ts";
import { absolutePath } from "../../store/home.ts";
import { isRecording } from "../../clients/recorded/recordings.ts";
import { tuneFor } from "../../system/engine.ts";
import { disclose } from "../history.ts";
import type { SessionOptions } from "../options.ts";
import { notice, print, printJson, withProgress } from "../terminal.ts";
import { refuseWriteInClientFolder } from "../unattended.ts";
import { benchView } from "../views/bench.ts";
import { chooseSession, openWorkspace } from "../workspace.ts";

export interface BenchOptions extends SessionOptions, CutFlags {
  readonly all?: boolean;
  readonly model?: string;
  readonly cacheHitRate?: number;
  readonly out?: string;
  readonly from?: string;
  readonly chart?: string;
  readonly split?: boolean;
  readonly theme: "light" | "dark";
}

async function replayed(wanted: string | undefined, options: BenchOptions): Promise<BenchReport> {
  if (options.all && (wanted !== undefined || options.latest))
    throw new LaganError("Name a session or pass --all, not both.", "usage");
  const workspace = await openWorkspace(options);
  const { models, roots, sources } = workspace;
  const model = options.model === undefined ? undefined : models(options.model);
  if (model && !model.prices)
    throw new LaganError(
      `"${options.model}" is unpriced. Use a full id, such as claude-opus-5-6, or set its prices in config.json.`,
      "usage",
    );
  const { files: listed, faults } = options.all
    ? listSessions(sources)
    : { files: [chooseSession(workspace, wanted, options, "read")], faults: [] };
  const subagentFiles = options.all
    ? listTranscripts(roots).files.filter((file) => file.endsWith(".jsonl")).length -
      listed.filter((file) => !isRecording(file)).length
    : 0;
  const files = asSent(workspace, listed);
  tuneFor(files.reduce((sum, file) => sum + (fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0), 0));
  const settings = { ...replaySettingsOf(workspace, options), model, hitRate: options.cacheHitRate };
  const report = await withProgress("Replaying", (progress) =>
    benchReport({ files, all: options.all === true, subagentFiles, models }, settings, progress),
  );
  return { ...report, unreadable: [...faults, ...report.unreadable] };
}

async function saved(file: string): Promise<BenchReport> {
  const [{ parseHandEdited }, { resultsSchema, RESULTS_VERSION }] = await Promise.all([
    import("../../system/hand-edited.ts"),
    import("../../reports/bench/results.ts"),
  ]);
  const { value } = parseHandEdited(file, readWhole(file));
  if (Number(asObject(value)?.version) > RESULTS_VERSION)
    throw new LaganError(`${file} was written by a newer lagan; upgrade to read it.`);
  const parsed = resultsSchema.safeParse(value);
  if (parsed.success) return { ...parsed.data, warnings: [], unreadable: [] };
  throw new LaganError(
    `${file} is not from "lagan bench --out": ${parsed.error.issues[0]?.path.join(".") || "its content"} is missing or wrong.`,
  );
}

/** A session's id is its file's name, which can be any text, and a private model's name can be too. */
function shareable(results: BenchResults): BenchResults {
  const { version, basis, rules, profiles, leftOut } = results;
  const id = (i: number): string => `session-${i + 1}`;
  const builtIn = modelTable();
  const model = (name: string): string => (builtIn(name).prices ? builtIn(name).id : "other");
  return {
    version,
    basis,
    settings: { ...results.settings, model: results.settings.model && model(results.settings.model) },
    sessions: results.sessions.map((session, i) => ({
      ...session,
      id: id(i),
      model: model(session.model),
    })),
    policies: results.policies.map((policy) => ({
      ...policy,
      sessions: policy.sessions.map((session, i) => ({ ...session, id: id(i) })),
    })),
    rules,
    profiles,
    leftOut,
  };
}

function write(file: string, text: string): void {
  replaceFile(file, text);
  notice(`Wrote ${file}`);
}

async function draw(results: BenchResults, file: string, options: BenchOptions): Promise<void> {
  const [{ combinedChart, panelCharts }, { THEMES }] = await Promise.all([
    import("../../reports/charts/bench.tsx"),
    import("../../reports/charts/theme.ts"),
  ]);
  const props = { results, theme: THEMES[options.theme] };
  if (!options.split) return write(file, combinedChart(props));
  for (const [name, svg] of panelCharts(props)) write(file.replace(/\.svg$/i, `-${name}$&`), svg);
}

export async function bench(wanted: string | undefined, options: BenchOptions): Promise<void> {
  if (options.from !== undefined && wanted !== undefined)
    throw new LaganError("Name a session or pass --from, not both.", "usage");
  // A slip of the hand must not replace a transcript.
  if (options.out !== undefined && !/\.json$/i.test(options.out))
    throw new LaganError("--out takes a name that ends in .json.", "usage");
  if (options.chart !== undefined && !/\.svg$/i.test(options.chart))
    throw new LaganError("--chart takes a name that ends in .svg.", "usage");
  if (options.split && options.chart === undefined) throw new LaganError("--split needs --chart.", "usage");
  for (const file of [options.out, options.chart])
    if (file !== undefined) refuseWriteInClientFolder(options, absolutePath(file));
  const report =
    options.from === undefined ? await replayed(wanted, options) : await saved(absolutePath(options.from));
  disclose(report);
  if (options.out !== undefined)
    write(absolutePath(options.out), `${JSON.stringify(shareable(report), undefined, 2)}\n`);
  if (options.chart !== undefined) await draw(shareable(report), absolutePath(options.chart), options);
  if (options.json) printJson(report);
  else print(benchView(report));
}
