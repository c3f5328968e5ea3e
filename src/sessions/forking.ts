// Opens a session in order to fork or snapshot it, or refuses if its client cannot resume one.
import { LaganError } from "../base/errors.ts";
import type { OpenSession } from "../clients/client.ts";
import type { Forking } from "../clients/forking.ts";
import type { ModelTable } from "../core/billing/models.ts";
import { sessionId } from "./find.ts";
import { openFile } from "./open.ts";

export function requireForking(session: OpenSession, file: string): Forking {
  if (session.forking) return session.forking();
  throw new LaganError(
    `Session ${sessionId(file)} is known only from the proxy, and has no transcript. "lagan serve --optimize" cuts it as it runs.`,
    "refused",
  );
}

export const openForking = (file: string, models: ModelTable): Forking =>
  requireForking(openFile(file, models), file);
