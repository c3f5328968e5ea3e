// Imported by URL because the installer is plain JavaScript, with no declarations for the compiler.
const installer: { clientVersion: string; findClient: (name?: string) => string | undefined } = await import(
  new URL("../../../scripts/install-client.mjs", import.meta.url).href
);

const installedPath = installer.findClient();
const required = process.env.LAGAN_TEST_REQUIRE_CLIENT === "1";
const absence = `Claude Code ${installer.clientVersion} is not installed; run \`node scripts/install-client.mjs\`.`;

export const clientVersion = installer.clientVersion;

/** For `describe.skipIf(!clientAvailable)`. True whenever the client is required, so that its absence fails. */
export const clientAvailable = installedPath !== undefined || required;

// Not console.warn: vitest hides the console of a file whose tests are all skipped.
if (!clientAvailable) process.stderr.write(`Skipping real-client tests: ${absence}\n`);

/** Another agent that the installer knows. `available` is as `clientAvailable`. */
export function otherAgent(name: string) {
  const path = installer.findClient(name);
  const missing = `${name} is not installed; run \`node scripts/install-client.mjs\`.`;
  if (path === undefined && !required) process.stderr.write(`Skipping its tests: ${missing}\n`);
  return {
    available: path !== undefined || required,
    path() {
      if (path === undefined) throw new Error(missing);
      return path;
    },
  };
}

export function clientPath(): string {
  if (installedPath === undefined) throw new Error(absence);
  return installedPath;
}
