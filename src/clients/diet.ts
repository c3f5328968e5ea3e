// A client whose prefix lagan can shrink: what it would do about each thing that is offered, and how it does so.
import type { ClientSetting } from "../store/journals/settings-changes.ts";
import type { Offer, OfferKind } from "./offers.ts";
import type { PluginSource } from "./setup/program-folder.ts";

export type ItemKind = OfferKind | "plugin";

/** What to do about one item. */
export interface DietAction {
  /** `defer` and `shorten` keep it reachable. `show` is for the user's own text. */
  readonly action: "defer" | "shorten" | "turn-off" | "show" | "keep";
  readonly why: string;
  /** Absent where the diet's plugin makes the change. */
  readonly setting?: ClientSetting;
}

/** One thing that sessions are offered, with how much it was used. */
export interface DietItemUsage {
  readonly kind: ItemKind;
  readonly name: string;
  readonly sessions: number;
  readonly sessionsUsing: number;
  readonly lastUsedAt: number;
  readonly isCurrent: boolean;
  readonly isDefinition: boolean;
  readonly builtIn: boolean;
  readonly savedUsd: number;
}

/** Fewer sessions than this say too little of what is never used. */
export const ENOUGH_SESSIONS = 20;

export interface DietScene {
  readonly home: string;
  readonly now: number;
  /** The samples go by the client's defaults, and not by the user's settings. */
  readonly demo: boolean;
  /** What the latest session was offered. */
  readonly current: readonly (Pick<Offer, "kind" | "name"> & Record<"tokens" | "nameTokens", number>)[];
}

export interface ChosenItem {
  readonly kind: string;
  readonly name: string;
  readonly setting?: ClientSetting;
}

export interface Diet {
  /** Reads the user's settings, and returns what chooses an item's lever. Adds to `warnings` what it could not read. */
  levers(scene: DietScene, warnings: string[]): (item: DietItemUsage) => DietAction;
  /** The plugin that an item comes with. */
  findPlugin(item: Pick<DietItemUsage, "kind" | "name">): string | undefined;
  /** What `apply` would add to which file. Throws if that could not be done. */
  plan(home: string, items: readonly ChosenItem[]): { file: string; settings: readonly ClientSetting[] };
  apply(source: PluginSource, items: readonly ChosenItem[]): void;
  /** Returns the keys of the settings that it really took back. */
  undo(home: string): (readonly string[])[];
}
