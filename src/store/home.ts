import os from "node:os";
import path from "node:path";

export function defaultHome(): string {
  return path.join(os.homedir(), ".lagan");
}

/** Expands a leading `~`, which no shell has done for a path from a config file or on Windows. */
export function absolutePath(typed: string, base = "."): string {
  return path.resolve(
    base,
    typed.replace(/^~(?=$|[/\\])/, () => os.homedir()),
  );
}

/** lagan's own folder. */
export function laganHome(flag?: string): string {
  const chosen = flag ?? process.env.LAGAN_HOME;
  return chosen ? absolutePath(chosen) : defaultHome();
}

/** Exists while the plugin is installed. */
export const marketplaceFolder = (home: string): string => path.join(home, "plugin", "marketplace");
