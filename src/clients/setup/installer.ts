// How lagan is set up in a client, for every session or for one run, and taken out again.
import type { Options } from "../../core/options.ts";
import type { Client } from "../client.ts";
import type { Extensible } from "../extension.ts";
import type { Launch } from "../launcher.ts";
import type { Check, RunningLagan } from "./checks.ts";
import type { PluginOptions } from "./plugin-setup.ts";
import type { PluginSource } from "./program-folder.ts";

export interface Installer {
  /** Throws if the client on the PATH cannot load what would be installed. */
  requireClient?(): void;
  isInstalled(home: string): boolean;
  /** The options that it was installed with. Undefined if they cannot be read. */
  options(home: string): Options | undefined;
  install(source: PluginSource, options: PluginOptions): Installed;
  /** Adds to `faults` what it could not take back. What was cut stays in the store. */
  uninstall(home: string, faults: string[]): Uninstalled;
  /** Tries out what is set up. `version` is the client's, or undefined if it cannot or may not be started. */
  checks(here: RunningLagan, version: string | undefined): Check[];
  /** Loads the autopilot for one run, and changes no setting. `env` is left out if nothing is added to it. */
  forOneRun?(source: PluginSource, options: PluginOptions, args: readonly string[]): OneRun;
  /** What would keep the autopilot from cutting, if anything. */
  bar?(launching: Launching): AutopilotBar | undefined;
  readonly statusLine?: StatusLine;
}

export type Installed =
  /** lagan wrote into a file of the client's. The user may have turned it off there, and then it stays off. */
  | { readonly kind: "file"; readonly file: string; readonly isOn: boolean }
  /** The client's own commands registered a folder of lagan's. */
  | {
      readonly kind: "plugin";
      readonly folder: string;
      readonly wasInstalled: boolean;
      /** Set if the user has turned it off: the command that turns it on again. */
      readonly enableCommand: string | undefined;
      /** What a cut costs the user in this client. */
      readonly costs: readonly string[];
    };

export interface Uninstalled {
  readonly wasInstalled: boolean;
  /** The names of the user's settings for it, which went with it. */
  readonly dropped?: readonly string[];
}

interface OneRun extends Pick<Launch, "args">, Partial<Pick<Launch, "env">> {
  readonly folder: string;
}

export interface Launching {
  /** The arguments that the client will get. */
  readonly args?: readonly string[];
  /** The plugin is loaded from a folder, and not installed. */
  readonly sideloaded?: boolean;
  /** Lets lagan start the client to ask for the user's plan, which may be on record only beside the credentials. */
  readonly mayAskClient?: boolean;
}

/** A setting or a plan that keeps the autopilot from cutting. */
export interface AutopilotBar {
  /** One clause, such as "X bars plugins from loading under managed settings". */
  readonly reason: string;
  /** The reason, what still works, and the remedy. */
  readonly words: string;
}

export interface StatusLine {
  /** The settings that hold it. */
  file(): string;
  /** Points lagan's own at this build, and returns whether it had to. Undefined if the status line is not lagan's. */
  mend(source: PluginSource): boolean | undefined;
  isTaken(): boolean;
  add(source: PluginSource): void;
}

/** The capabilities of a client whose autopilot is one module in its own process. */
export const extendedBy = (
  name: string,
  extension: () => Promise<Extensible>,
): Pick<Client, "extension" | "setup"> => ({
  extension,
  setup: {
    cuts: true,
    installer: async () =>
      (await import("./extension-installer.ts")).extensionInstaller(name, await extension()),
  },
});
