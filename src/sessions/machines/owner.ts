// Tells the user's own machines from a teammate's, by hashes that each machine publishes.
import os from "node:os";
import { unlessFault } from "../../base/errors.ts";
import { clientsWith } from "../../clients/registry.ts";
import type { Owner } from "../../store/shared/share.ts";
import { sha256Hex } from "../../system/content.ts";

/** Images and containers give these to everyone. */
const COMMON_LOGIN =
  /^(?:root|admin|administrator|user|ubuntu|debian|ec2-user|azureuser|pi|node|vscode|codespace|coder|gitpod|runner|dev|developer|docker|vagrant|app)$/;
const MOST_ACCOUNTS = 8;

const hashText = (text: string): string => sha256Hex(Buffer.from(text)).slice(0, 24);

function loginName(): string | undefined {
  try {
    return process.env.USER || process.env.USERNAME || os.userInfo().username;
  } catch {
    // A container's user need not have a name.
    return undefined;
  }
}

/** Not salted yet. `earlier` are the accounts that were signed in before. */
export function localOwner(named: string | undefined, earlier: readonly string[]): Owner {
  const signedIn = clientsWith("settings").flatMap(
    ({ settings }) => unlessFault(() => settings.user()) ?? [],
  );
  const login = loginName()?.toLowerCase();
  return {
    named: named?.toLowerCase(),
    accounts: [...new Set([...earlier, ...signedIn.map(hashText)])].slice(-MOST_ACCOUNTS),
    login: login && !COMMON_LOGIN.test(login) ? login : undefined,
  };
}

/** As the machine `id` would publish it. Only someone who knows the account can tell that two machines share it. */
export function saltOwner(id: string, { named, accounts, login }: Owner): Owner {
  const salted = (text: string): string => hashText(`${id} ${text}`);
  return { named: named && salted(named), accounts: accounts.map(salted), login: login && salted(login) };
}

/** The strongest sign decides: the `owner` setting, then an account if both have one, then the login name. */
export function isSameOwner(a: Owner, b: Owner): boolean {
  if (a.named !== undefined || b.named !== undefined) return a.named === b.named;
  if (a.accounts.length > 0 && b.accounts.length > 0)
    return a.accounts.some((account) => b.accounts.includes(account));
  return a.login !== undefined && a.login === b.login;
}
