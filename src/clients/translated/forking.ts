// Forks and snapshots of a translated session.
import { createHash, randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { asObject, withValueAt } from "../../base/json.ts";
import { textBytes } from "../../base/json-strings.ts";
import { plural } from "../../base/text.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import { measure } from "../../core/conversation/tokens.ts";
import { nextRequestTokens } from "../../core/conversation/weights.ts";
import { planCut, withLogCap } from "../../core/cut/cut.ts";
import { inputBehind, isInputPointer } from "../../core/cut/old-cuts.ts";
import type { EarlierCuts } from "../../store/content/earlier-cuts.ts";
import { TRANSCRIPT } from "../../store/content/snapshots.ts";
import { contentOfMedia } from "../../system/content.ts";
import { isFolder, localFolder, realPath } from "../../system/files.ts";
import { launch, type Program } from "../../system/programs.ts";
import { shellWord } from "../../system/shell-words.ts";
import type { Fork, Forking, ForkPlan, Resume, SnapshotSource } from "../forking.ts";
import { valueOf } from "./conversation.ts";
import { cutOut, droppingThinkingAfter, textOf, writeEdits } from "./edits.ts";
import { historyOf } from "./history.ts";
import type { Translated, ReadOptions, Summarising } from "./session.ts";
import { promptsIn, windowOf } from "./open.ts";

/** What a client adds to its `Translated` so that its sessions can be forked. */
export interface Dialect extends Summarising {
  readonly program: Program;
  read(file: string, options?: ReadOptions): Translated;
  sessionId(file: string): string;
  /** `hex` is 64 digits to draw on, and `at` a time for an id that holds one. */
  newId(hex: string, at: number): string;
  /** Where a fork with this id goes in a folder. */
  place(id: string, folder: string, source?: Translated): Omit<Fork, "id" | "existed">;
  /** Where the client looks for a project's sessions. `beside` is a session of its own, if that is on this machine. */
  folderFor(project: string, beside: string | undefined): string;
  resumeArgs(id: string, file: string): string[];
  /** For a client that shortens long results: the size that one may have with its log. */
  maxLogChars?(session: Translated): number;
  /** A warning, if the client is set to clear old results and would clear their logs with them. */
  whyNoLogs?(session: Translated): string | undefined;
}

/** Version 7, as these clients' own ids are, so that it sorts after its source. */
export function timedUuid(hex: string, at: number): string {
  const time = (Math.floor(at) + 1 + (parseInt(hex.slice(-4), 16) % 1000)).toString(16).padStart(12, "0");
  return (time + hex).replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, "$1-$2-7$3-8$4-$5");
}

export const timeInUuid = (id: string): string =>
  new Date(parseInt(id.replace("-", "").slice(0, 12), 16)).toISOString();

function* placesFor(
  dialect: Dialect,
  translated: Translated,
  { options, advice }: ForkPlan,
  out: string | undefined,
): Generator<Fork, never> {
  const folder = out ?? dialect.folderFor(translated.project, translated.file);
  for (let attempt = 0; ; attempt++) {
    const seed = JSON.stringify([
      translated.id,
      translated.pieces.length,
      translated.activeAt,
      options,
      advice(""),
      attempt,
    ]);
    const id = dialect.newId(createHash("sha256").update(seed).digest("hex"), translated.activeAt);
    const isNamed = out !== undefined && !isFolder(out);
    const own = isNamed && dialect.sessionId(out);
    const place = own
      ? dialect.place(own, path.dirname(out), translated)
      : isNamed
        ? { path: out }
        : dialect.place(id, folder, translated);
    const earlier = unlessFault(() => dialect.read(place.path));
    const existed = earlier !== undefined || fs.existsSync(place.path);
    if (!existed || (earlier?.note && earlier.requests.length === 0))
      yield { id: own || id, ...place, existed };
    if (isNamed) throw new LaganError(`${out} already exists, and lagan never overwrites a file.`, "refused");
  }
}

function snapshotOf(
  dialect: Dialect,
  whole: Translated,
  at: number | undefined,
  models: ModelTable,
): SnapshotSource {
  const prompts = whole.pieces.filter(({ opens }) => opens);
  if (at !== undefined && at > prompts.length)
    throw new LaganError(
      `--at ${at} is too far: the session has ${plural(prompts.length, "prompt")}.`,
      "usage",
    );
  if (whole.pieces.length === 0) throw new LaganError(`${whole.file} holds no conversation.`);
  const bytes = whole.copyBefore(at === undefined ? undefined : prompts[at]);
  const { facts, conversation, window, warnings } = windowOf(dialect.read(whole.file, { bytes }), models);
  return {
    facts: {
      title: facts.title,
      project: facts.project,
      model: conversation.model.id,
      tokens: window.totalTokens,
      prompts: at ?? prompts.length,
    },
    warnings,
    files: () => [{ path: TRANSCRIPT, file: whole.file, sizeBytes: bytes.length, bytes }],
    see: () => undefined,
    namedFiles: () => [],
  };
}

export const shellAdvice: Forking["recallAdvice"] = (command) => (id) =>
  `run \`${command(id)}\` in your shell (add --lines 10-40 or --grep RE for a part)`;

export function resumeOf(dialect: Dialect, id: string, file: string, project: string): Resume {
  const args = dialect.resumeArgs(id, file);
  const cwd = localFolder(project);
  const move = cwd && realPath(cwd) !== realPath(process.cwd()) ? `cd ${shellWord(cwd)} && ` : "";
  return {
    command: move + [dialect.program.command, ...args].map(shellWord).join(" "),
    launch: (more) => launch(dialect.program, [...args, ...more], { cwd }),
  };
}

export function forkingOf(
  dialect: Dialect,
  translated: Translated,
  models: ModelTable,
  earlier?: EarlierCuts,
): Forking {
  const source = windowOf(translated, models);
  const { conversation, window } = source;
  const { pieces } = translated.stretches.at(-1)!;
  // The strings that lagan 0.1 took out of inputs.
  const inputs = conversation.blocks.filter(isInputPointer).flatMap((block) => {
    const text = earlier && inputBehind(String(valueOf(pieces, block)), block.label, earlier.read);
    return text === undefined ? [] : [[block, text] as const];
  });
  const inputOf = (call: Block): string => {
    const piece = pieces[call.source]!;
    const own = inputs.filter(([{ source: at }]) => at === call.source);
    if (own.length === 0) return translated.spelledInput?.(piece) ?? textOf(pieces, call);
    const whole = own.reduce(
      (part, [block, text]) => asObject(withValueAt(part, block.path.slice(1), text))!,
      piece.part,
    );
    return JSON.stringify(whole.input);
  };
  return {
    source,
    recallAdvice: shellAdvice,
    plan(chosen, advice) {
      const warning = chosen.fold && dialect.whyNoLogs?.(translated);
      const options = warning
        ? { ...chosen, fold: undefined }
        : withLogCap(chosen, dialect.maxLogChars?.(translated));
      const own = droppingThinkingAfter(planCut(conversation, options, advice), conversation, inputs[0]?.[0]);
      const taken = new Set(own.replacements.map(({ block }) => block));
      const addedTokens = inputs.reduce(
        (sum, [block, text]) =>
          taken.has(block)
            ? sum
            : sum + Math.round((measure(text).units - block.units) * conversation.model.tokenScale),
        0,
      );
      const cut = {
        ...own,
        freedTokens: own.freedTokens - addedTokens,
        contentTokens: own.contentTokens - addedTokens,
      };
      const tokensBefore = nextRequestTokens(conversation, window);
      const changes = inputs.length > 0;
      const unfolded = changes ? { listings: [], logs: [] } : undefined;
      const restored = { blocks: conversation.blocks, changes, unfolded, logsCleared: false, warning };
      return {
        session: source,
        options,
        advice,
        cut,
        tokensBefore,
        tokensAfter: tokensBefore - cut.freedTokens,
        ...((changes || warning) && { restored }),
      };
    },
    lineOf: (block) => pieces[block.source]!.line,
    withWriter(plan, work) {
      if (translated.agent)
        throw new LaganError(
          `${translated.id} is a subagent's session. Trim ${translated.agent.session}, which it worked for.`,
          "refused",
        );
      if (pieces.length === 0) return undefined;
      return work({
        contentOf(block) {
          const content = block.kind === "call" ? { text: inputOf(block) } : cutOut(pieces, block);
          return "text" in content
            ? { kind: "text", bytes: textBytes(content.text) }
            : contentOfMedia(Buffer.from(content.base64));
        },
        places: (out) => placesFor(dialect, translated, plan, out),
        write(fork, edits, start, write) {
          // The pieces keep their parts, and only the records change, so this can be done again for another fork.
          const putBack = inputs.map(([block, pointer]) => ({ kind: "write", block, pointer }) as const);
          const gone = writeEdits(pieces, [...putBack, ...edits]);
          const note = {
            v: 1,
            sourceId: translated.id,
            tokens: plan.tokensAfter,
            prefixTokens: window.prefixTokens,
            prompts: promptsIn(pieces) + Number(Boolean(start?.closing)),
          } as const;
          write(translated.forkBytes({ id: fork.id, note, start, gone }).toString("latin1"));
        },
      });
    },
    withHistory: (work) => work(historyOf(translated)),
    resume: (fork, project = translated.project) =>
      resumeOf(dialect, fork?.id ?? translated.id, fork?.path ?? translated.file, project),
    snapshotSource: (at) => snapshotOf(dialect, translated, at, models),
    sessionFolder: (project, _, sourcePath) =>
      dialect.folderFor(project, (project === translated.project && sourcePath) || undefined),
    branchFiles(_, folder) {
      const id = dialect.newId(randomBytes(32).toString("hex"), Date.now());
      return { file: dialect.place(id, folder, translated).path, sideFiles: [], notes: [] };
    },
  };
}
