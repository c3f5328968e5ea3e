import { LaganError } from "../../base/errors.ts";
import { modelTable } from "../../core/billing/models.ts";
import type { Ttl } from "../../core/billing/usage.ts";
import { bench, type BenchReport } from "../../reports/bench/bench.ts";
import type { BenchResults } from "../../reports/bench/results.ts";
import type { CutFlags } from "../../sessions/choices.ts";
import { absolutePath } from "../../store/home.ts";
import { replaceFile } from "../../system/drafts.ts";
import { readWhole } from "../../system/files.ts";
import type { RangeFlags, SessionOptions } from "../options.ts";
import { disclose, openSessions } from "../report.ts";
import { notice, print, printJson } from "../terminal.ts";
import { refuseWriteInClientFolder } from "../unattended.ts";
import { benchView } from "../views/bench.ts";
import { chooseSession } from "../workspace.ts";
import { upgradeDocument } from "../../store/formats/format.ts";

export interface BenchOptions extends SessionOptions, RangeFlags, CutFlags {
  readonly details?: boolean;
  readonly all?: boolean;
  readonly model?: string;
  readonly cacheLifetime?: Ttl;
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
  const sessions = await openSessions(options);
  const { workspace } = sessions;
  const model = options.model === undefined ? undefined : workspace.models(options.model);
  if (model && !model.prices)
    throw new LaganError(
      `"${options.model}" is unpriced. Use a full id, such as claude-opus-5-6, or set its prices in config.json.`,
      "usage",
    );
  const named = wanted !== undefined || options.latest === true;
  if (named && options.project !== undefined)
    throw new LaganError("Name a session or pass --project, not both.", "usage");
  const narrowed = [options.since, options.until, options.project].some((typed) => typed !== undefined);
  const file =
    options.all || (narrowed && !named) ? undefined : chooseSession(workspace, wanted, options, "read");
  return bench.run({ ...options, file, model }, sessions);
}

async function saved(file: string): Promise<BenchReport> {
  const [{ parseHandEdited }, { resultsSchema, RESULTS }] = await Promise.all([
    import("../../system/hand-edited.ts"),
    import("../../reports/bench/results.ts"),
  ]);
  const { value } = parseHandEdited(file, readWhole(file));
  const parsed = resultsSchema.safeParse(upgradeDocument(RESULTS, value, file));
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

export async function benchCommand(wanted: string | undefined, options: BenchOptions): Promise<void> {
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
  else print(benchView(report, options.details === true));
}
