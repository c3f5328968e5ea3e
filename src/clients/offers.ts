// What a client puts before the model whatever the user says, and which of that a session used.

export type OfferKind = "tool" | "skill" | "agent" | "mcp" | "instructions" | "hook";

/** One thing, for as long as it was in the window. Times are epoch milliseconds. */
export interface Offer {
  readonly kind: OfferKind;
  readonly name: string;
  /** In the token estimator's units. */
  readonly units: number;
  /** What would be left of it if only its name were sent. */
  readonly nameUnits: number;
  /** A tool's whole definition, which opens the prompt. Everything else is among the messages. */
  readonly isDefinition?: true;
  /** It comes with the client. */
  readonly builtIn?: boolean;
  /** The MCP server that a definition is from. */
  readonly server?: string | undefined;
  readonly from: number;
  until: number;
}

export interface OfferUse {
  readonly kind: OfferKind;
  readonly name: string;
  /** The same in every copy of the session. */
  readonly id: string;
  readonly at: number;
}

export interface Offers {
  readonly offers: Offer[];
  readonly uses: OfferUse[];
  /** The whole first request in the same units, where the client recorded it. Its bill then gives their scale. */
  firstRequestUnits: number;
}

/** Which tools all of a client's sessions have called. */
export interface ToolHistory {
  /** The client's title. */
  readonly owner: string;
  /** False for a tool that the history says nothing of, or that the client cannot do without. */
  readonly isUnused: (name: string) => boolean;
  readonly called: ReadonlySet<string>;
  /** Main sessions that called a tool. */
  readonly sessions: number;
  readonly calls: number;
  /** Why files or folders could not be read. */
  readonly faults: readonly string[];
}

/** A server's name as it is spelled in its tools' names. */
export const serverKey = (name: string): string => name.replace(/[^\w-]/g, "_");
