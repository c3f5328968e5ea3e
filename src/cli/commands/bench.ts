import { LaganError } from "../../base/errors.ts";
import { modelTable } from "../../core/billing/models.ts";
import { reject } from "../../core/inputs.ts";
import { CUT_OPTIONS } from "../../core/options.ts";
import { bench, type BenchReport } from "../../reports/bench/bench.ts";
import type { BenchResults } from "../../reports/bench/results.ts";
import { upgradeDocument } from "../../store/formats/format.ts";
import { absolutePath } from "../../store/home.ts";
import { replaceFile } from "../../system/drafts.ts";
import { readWhole } from "../../system/files.ts";
import { rejectFlags } from "../combinations.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, printReport } from "../terminal.ts";
import { refuseWriteInClientFolder } from "../unattended.ts";
import { benchView } from "../views/bench.ts";
import { chooseSession } from "../workspace.ts";

type BenchFlags = Flags<"bench">;

/** The flags that say what to replay and how, which saved figures have settled already. */
const REPLAY_FLAGS = [
  ...CUT_OPTIONS,
  ...(["rule", "noRule", "maxContext", "model", "cacheLifetime", "cacheHitRate"] as const),
  ...(["since", "until", "project"] as const),
];

async function replayed(flags: BenchFlags): Promise<BenchReport> {
  const sessions = await openSessions(flags);
  const { workspace } = sessions;
  if (flags.model !== undefined && !workspace.models(flags.model).prices)
    reject(
      `"${flags.model}" is unpriced. Use a full id, such as claude-opus-5-6, or set its prices in config.json.`,
    );
  const named = flags.session !== undefined || flags.latest === true;
  const narrowed = [flags.since, flags.until, flags.project].some((typed) => typed !== undefined);
  const file = flags.all || (narrowed && !named) ? undefined : chooseSession(workspace, flags, "read");
  return bench.run({ ...flags, file }, sessions);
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

/** Replaces the sessions' ids and unknown models' names, which can be private text, so that the file can be shared. */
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

async function draw(results: BenchResults, file: string, flags: BenchFlags): Promise<void> {
  const [{ combinedChart, panelCharts }, { THEMES }] = await Promise.all([
    import("../../reports/charts/bench.tsx"),
    import("../../reports/charts/theme.ts"),
  ]);
  const props = { results, theme: THEMES[flags.theme] };
  if (!flags.split) return write(file, combinedChart(props));
  for (const [name, svg] of panelCharts(props)) write(file.replace(/\.svg$/i, `-${name}$&`), svg);
}

export async function benchCommand(flags: BenchFlags): Promise<void> {
  if (flags.from !== undefined) rejectFlags(flags, REPLAY_FLAGS, "cannot be used with --from");
  // A slip of the hand must not replace a transcript.
  if (flags.out !== undefined && !/\.json$/i.test(flags.out))
    reject("--out takes a name that ends in .json.");
  if (flags.chart !== undefined && !/\.svg$/i.test(flags.chart))
    reject("--chart takes a name that ends in .svg.");
  for (const file of [flags.out, flags.chart])
    if (file !== undefined) refuseWriteInClientFolder(flags, absolutePath(file));
  const report = flags.from === undefined ? await replayed(flags) : await saved(absolutePath(flags.from));
  disclose(report);
  if (flags.out !== undefined)
    write(absolutePath(flags.out), `${JSON.stringify(shareable(report), undefined, 2)}\n`);
  if (flags.chart !== undefined) await draw(shareable(report), absolutePath(flags.chart), flags);
  printReport(flags, report, () => benchView(report, flags.details === true));
}
