// Where `--keep-warm` cannot work, the flag is refused. The variable and the config, which hold for all clients, are not.
import { LaganError } from "../base/errors.ts";
import type { Client } from "../clients/client.ts";
import { clientsWith } from "../clients/registry.ts";

export const NOT_KEPT_WARM = "While the plugin is barred, --keep-warm does nothing either.";

export function requireUpkeep({ name, program, setup }: Client): void {
  if (setup?.keepsWarm) return;
  const able = clientsWith("setup").flatMap((each) => (each.setup.keepsWarm && each.program?.title) || []);
  throw new LaganError(
    `--keep-warm works only in ${able.join(" and ")}. lagan cannot refresh the cache through ${program?.title ?? name}.`,
    "usage",
  );
}
