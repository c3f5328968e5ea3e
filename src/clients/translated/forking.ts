// Forks and snapshots of a session of Codex, pi or opencode.
//
// A fork is a new session: a copy of its source with a cut made in it. The code in src/actions makes one in four steps,
// through the `Forking` that this file returns:
//
//   1. `plan` asks the core what to cut from the present window.
//   2. The writer's `blockContent` gives the bytes of each block that is cut, and the caller stores them.
//   3. `places` offers an id and a path for the fork.
//   4. `write` puts the pointers and logs into the client's own records in memory (see session.ts), and has the client
//      spell those out as a new file. The source's file is never changed.
//
// lagan 0.1 also replaced long strings in a call's input by pointers, which a model then imitates. A fork of a session
// that has such pointers gets the strings back from the store, so it can be larger than the cut alone would leave it.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { textBytes } from "../../base/json-strings.ts";
import { plural } from "../../base/text.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { measure } from "../../core/conversation/tokens.ts";
import { nextRequestTokens } from "../../core/conversation/weights.ts";
import { planCut, withLogCap } from "../../core/cut/cut.ts";
import type { EarlierCuts } from "../../store/content/earlier-cuts.ts";
import { TRANSCRIPT } from "../../store/content/snapshots.ts";
import { sha256Hex } from "../../system/content.ts";
import { isFolder } from "../../system/files.ts";
import type { Fork, Forking, ForkPlan, SnapshotSource } from "../forking.ts";
import { randomId, makeResume, shellAdvice, type ClientDialect } from "./dialect.ts";
import { blockBytes, droppingThinkingAfter, restoredCallText, restoreInputs, writeEdits } from "./edits.ts";
import { readHistory } from "./history.ts";
import type { Translated } from "./session.ts";
import { countPrompts, openWindow } from "./window.ts";

/**
 * Yields the places where a fork may go, best first. `out` is a file or a folder that the user named.
 *
 * The id is a hash of the source and of the plan, so trimming the same session in the same way finds the same fork
 * again. A place that is taken is offered only if it holds a fork of lagan's that nobody has resumed.
 */
function* offerPlaces(
  dialect: ClientDialect,
  source: Translated,
  plan: ForkPlan,
  out?: string,
): Generator<Fork, never> {
  const folder = out ?? dialect.chooseFolder(source.project, source.file);
  const namedFile = out !== undefined && !isFolder(out) ? out : undefined;
  // A file that is named as the client's sessions are has its id in that name.
  const namedId = namedFile && dialect.sessionId(namedFile);
  function locate(id: string): Omit<Fork, "existed"> {
    if (namedFile === undefined) return { id, ...dialect.place(id, folder, source) };
    if (!namedId) return { id, path: namedFile };
    return { id: namedId, ...dialect.place(namedId, path.dirname(namedFile), source) };
  }
  for (let attempt = 0; ; attempt++) {
    const seed = [source.id, source.pieces.length, source.activeAt, plan.options, plan.advice(""), attempt];
    const place = locate(dialect.newId(sha256Hex(Buffer.from(JSON.stringify(seed))), source.activeAt));
    const earlier = unlessFault(() => dialect.read(place.path));
    const existed = earlier !== undefined || fs.existsSync(place.path);
    if (!existed || (earlier?.note && earlier.requests.length === 0)) yield { ...place, existed };
    if (namedFile !== undefined)
      throw new LaganError(`${out} already exists, and lagan never overwrites a file.`, "refused");
  }
}

/** An uncut copy of the session, up to the end of the turn of prompt number `at`, or else all of it. */
function makeSnapshot(
  dialect: ClientDialect,
  whole: Translated,
  models: ModelTable,
  at?: number,
): SnapshotSource {
  const prompts = whole.pieces.filter(({ opens }) => opens);
  const count = at ?? prompts.length;
  if (count > prompts.length)
    throw new LaganError(
      `--at ${at} is too far: the session has ${plural(prompts.length, "prompt")}.`,
      "usage",
    );
  if (whole.pieces.length === 0) throw new LaganError(`${whole.file} holds no conversation.`);
  const bytes = whole.copyBefore(prompts[count]);
  const { facts, conversation, window, warnings } = openWindow(dialect.read(whole.file, { bytes }), models);
  const { title, project } = facts;
  return {
    facts: { title, project, model: conversation.model.id, tokens: window.totalTokens, prompts: count },
    warnings,
    files: () => [{ path: TRANSCRIPT, file: whole.file, sizeBytes: bytes.length, bytes }],
    // These clients keep nothing of a session in files beside it.
    see: () => undefined,
    namedFiles: () => [],
  };
}

/** `earlier` reads what earlier cuts stored. Without it, the pointers that lagan 0.1 left in inputs stay. */
export function makeForking(
  dialect: ClientDialect,
  translated: Translated,
  models: ModelTable,
  earlier?: EarlierCuts,
): Forking {
  const source = openWindow(translated, models);
  const { conversation, window } = source;
  const { pieces } = translated.eras.at(-1)!;
  /** The edits that give inputs their own strings again. There are none unless lagan 0.1 cut this session. */
  const restorations = earlier ? restoreInputs(pieces, conversation.blocks, earlier.read) : [];
  return {
    source,
    recallAdvice: shellAdvice,
    plan(chosen, advice) {
      const warning = chosen.fold && dialect.whyNoLogs?.(translated);
      const options = warning
        ? { ...chosen, fold: undefined }
        : withLogCap(chosen, dialect.maxLogChars?.(translated));
      const planned = planCut(conversation, options, advice);
      const cut = { ...droppingThinkingAfter(planned, conversation, restorations[0]?.block) };
      // A restored string is longer than its pointer, so the cut frees that much less, unless it takes that input too.
      const taken = new Set(cut.replacements.map(({ block }) => block));
      for (const { block, pointer: text } of restorations) {
        if (taken.has(block)) continue;
        const addedTokens = Math.round((measure(text).units - block.units) * conversation.model.tokenScale);
        cut.freedTokens -= addedTokens;
        cut.contentTokens -= addedTokens;
      }
      const tokensBefore = nextRequestTokens(conversation, window);
      const tokensAfter = tokensBefore - cut.freedTokens;
      const plan = { session: source, options, advice, cut, tokensBefore, tokensAfter };
      const changes = restorations.length > 0;
      if (!changes && !warning) return plan;
      const unfolded = changes ? { listings: [], logs: [] } : undefined;
      const restored = { blocks: conversation.blocks, changes, unfolded, logsCleared: false, warning };
      return { ...plan, restored };
    },
    findLine: (block) => pieces[block.source]!.line,
    withWriter(plan, work) {
      if (translated.agent)
        throw new LaganError(
          `${translated.id} is a subagent's session. Trim ${translated.agent.session}, which it worked for.`,
          "refused",
        );
      if (pieces.length === 0) return undefined;
      return work({
        blockContent(block) {
          const restored = restoredCallText(pieces, block, restorations);
          return restored
            ? { kind: "text", bytes: textBytes(restored) }
            : blockBytes(translated, pieces, block);
        },
        places: (out) => offerPlaces(dialect, translated, plan, out),
        write(fork, edits, start, write) {
          // The pieces keep their parts, and only the records change, so this can be done again for another fork.
          const gone = writeEdits(pieces, [...restorations, ...edits]);
          const note = {
            v: 1,
            sourceId: translated.id,
            tokens: plan.tokensAfter,
            prefixTokens: window.prefixTokens,
            prompts: countPrompts(pieces) + (start?.closing ? 1 : 0),
          } as const;
          write(translated.forkBytes({ id: fork.id, note, start, gone }).toString("latin1"));
        },
      });
    },
    withHistory: (work) => work(readHistory(translated)),
    resume: (fork, project = translated.project) =>
      makeResume(dialect, fork?.id ?? translated.id, fork?.path ?? translated.file, project),
    snapshotSource: (at) => makeSnapshot(dialect, translated, models, at),
    sessionFolder: (project, _, sourcePath) =>
      dialect.chooseFolder(project, (project === translated.project && sourcePath) || undefined),
    branchFiles(_, folder) {
      return { file: dialect.place(randomId(dialect), folder, translated).path, sideFiles: [], notes: [] };
    },
  };
}
