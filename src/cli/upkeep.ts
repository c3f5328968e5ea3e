// `--keep-warm` is refused for a client that cannot do it. Its variable and its setting are no error there, since
// they hold for all clients.
import type { Client } from "../clients/client.ts";
import { clientsWith } from "../clients/registry.ts";
import { reject } from "../core/inputs.ts";

export const NOT_KEPT_WARM = "While the plugin is barred, --keep-warm does nothing either.";

export function requireUpkeep({ name, program, setup }: Client): void {
  if (setup?.keepsWarm) return;
  const able = clientsWith("setup").flatMap((each) => (each.setup.keepsWarm && each.program?.title) || []);
  reject(
    `--keep-warm works only in ${able.join(" and ")}. lagan cannot refresh the cache through ${program?.title ?? name}.`,
  );
}
