// Imported by URL because the installer is plain JavaScript, with no declarations for the compiler.
const installer: { clientVersion: string; findClient: () => string | undefined } = await import(
  new URL("../../scripts/install-client.mjs", import.meta.url).href
);

const installedPath = installer.findClient();
const required = process.env.LAGAN_TEST_REQUIRE_CLIENT === "1";
const absence = `Claude Code ${installer.clientVersion} is not installed; run \`node scripts/install-client.mjs\`.`;

export const clientVersion = installer.clientVersion;

/** For `describe.skipIf(!clientAvailable)`. True whenever the client is required, so that its absence fails. */
export const clientAvailable = installedPath !== undefined || required;

// Not console.warn: vitest hides the console of a file whose tests are all skipped.
if (!clientAvailable) process.stderr.write(`Skipping real-client tests: ${absence}\n`);

export function clientPath(): string {
  if (installedPath === undefined) throw new Error(absence);
  return installedPath;
}
