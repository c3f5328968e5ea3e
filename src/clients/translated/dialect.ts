// What a client tells this folder about itself, and what follows from that alone: how a session is resumed, and where
// a new one goes.
import { randomBytes } from "node:crypto";
import type { Model } from "../../core/billing/models.ts";
import { localFolder, realPath } from "../../system/files.ts";
import { launch, type Program } from "../../system/programs.ts";
import { shellWord } from "../../system/shell-words.ts";
import type { Fork, Forking, Resume } from "../forking.ts";
import type { Arrival, Receiver } from "../moving.ts";
import type { ClientFacts, MakeSummariser } from "../summarising.ts";
import { USUAL_PREFIX_TOKENS } from "./conversation.ts";
import type { SourceNote, ReadOptions, Translated } from "./session.ts";

export interface ClientDialect {
  readonly program: Program;
  readonly summariser: MakeSummariser;
  read(file: string, options?: ReadOptions): Translated;
  /** Empty if the file is not named as this client's sessions are. */
  sessionId(file: string): string;
  /** Makes a session's id from 64 hex digits. `at` is a time, for a client whose ids hold one. */
  newId(hex: string, at: number): string;
  /** Where a fork with this id goes in a folder. */
  place(id: string, folder: string, source?: Translated): Omit<Fork, "id" | "existed">;
  /** Where the client looks for a project's sessions. `beside` is a session of its own, if that is on this machine. */
  chooseFolder(project: string, beside: string | undefined): string;
  resumeArgs(id: string, file: string): string[];
  /** For a client that shortens long results: the size that one may have with its log. */
  maxLogChars?(session: Translated): number;
  /** A warning, if the client is set to clear old results and would clear their logs with them. */
  whyNoLogs?(session: Translated): string | undefined;
}

/**
 * A version 7 UUID, as Codex's and pi's ids are. Its time is up to a second after `at`, so it sorts after its
 * source.
 */
export function timedUuid(hex: string, at: number): string {
  const time = (Math.floor(at) + 1 + (parseInt(hex.slice(-4), 16) % 1000)).toString(16).padStart(12, "0");
  return (time + hex).replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, "$1-$2-7$3-8$4-$5");
}

/** A version 7 UUID begins with 12 hex digits of epoch milliseconds. */
export const uuidTimeMs = (id: string): number => parseInt(id.replace("-", "").slice(0, 12), 16);
export const timeInUuid = (id: string): string => new Date(uuidTimeMs(id)).toISOString();

export const randomId = (dialect: ClientDialect): string =>
  dialect.newId(randomBytes(32).toString("hex"), Date.now());

export const shellAdvice: Forking["recallAdvice"] = (command) => (id) =>
  `run \`${command(id)}\` in your shell (add --lines 10-40 or --grep RE for a part)`;

export function makeResume(dialect: ClientDialect, id: string, file: string, project: string): Resume {
  const args = dialect.resumeArgs(id, file);
  const cwd = localFolder(project);
  const move = cwd && realPath(cwd) !== realPath(process.cwd()) ? `cd ${shellWord(cwd)} && ` : "";
  return {
    command: move + [dialect.program.command, ...args].map(shellWord).join(" "),
    launch: (more) => launch(dialect.program, [...args, ...more], { cwd }),
  };
}

/** All of a `Receiver` but the text of the new session, which only the client's own folder can write. */
export function makeReceiver(
  dialect: ClientDialect,
  model: Model,
  facts: ClientFacts & { readonly project: string },
): Omit<Receiver, "text"> {
  return {
    model,
    thresholdTokens: dialect.summariser(model, facts).thresholdTokens,
    prefixTokens: USUAL_PREFIX_TOKENS,
    folder: dialect.chooseFolder(facts.project, undefined),
    recallAdvice: shellAdvice,
    newSession(folder) {
      const id = randomId(dialect);
      return { id, ...dialect.place(id, folder), existed: false };
    },
    resume: ({ id, path }) => makeResume(dialect, id, path, facts.project),
  };
}

export function arrivalNote({ sourceId, tokens }: Arrival): SourceNote {
  return { v: 1, sourceId, tokens, prefixTokens: USUAL_PREFIX_TOKENS };
}
