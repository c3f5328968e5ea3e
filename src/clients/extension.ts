// A client that loads a module into its own process, and shows it each request's messages.
import type { Launch } from "./launcher.ts";
import type { MakeSummariser } from "./summarising.ts";
import type { ApiRequest, MessagePiece, Native } from "./translated/session.ts";

export interface Extensible {
  readonly summariser: MakeSummariser;
  /** The file that the client loads in every session. */
  installedFile(): string;
  /** Loads `index.js` of this folder, for one run. */
  launch(folder: string, args: readonly string[]): Launch;
  /** Translates a message, in the form in which the module is shown it. */
  translate(message: Native, line: number): MessagePiece[] | undefined;
  /**
   * For a client that clears old results, which would take a log with them. Shows those results again, and returns a
   * function that clears once more those that have not been changed.
   */
  unclear?(messages: readonly Native[]): () => void;
  /** A session's file, for a client that does not tell the module. */
  findFile?(sessionId: string): string;
  /** A session's billed requests, for a client whose messages come without their usage. */
  readRequests?(file: string): readonly ApiRequest[];
}
