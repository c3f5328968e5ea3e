// The certificates with which Claude Code would connect, so that whatever it can reach, the proxy can too.
import fs from "node:fs";
import tls from "node:tls";
import { LaganError } from "../../base/errors.ts";
import { readWhole } from "../../system/files.ts";
import { describeCause } from "../../system/network.ts";

const LINUX_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/cert.pem",
];

function systemCertificates(): (string | Buffer)[] {
  // Node has this from 22.15.
  const { getCACertificates } = tls as { getCACertificates?: (store: "system") => string[] };
  if (getCACertificates) return getCACertificates("system");
  const bundle = [process.env.SSL_CERT_FILE ?? "", ...LINUX_BUNDLES].find((file) => fs.existsSync(file));
  return bundle ? [readWhole(bundle)] : [];
}

/** Node reads NODE_EXTRA_CA_CERTS only as it starts, and the client's settings can name the file later than that. */
export function loadSecureContext(env: NodeJS.ProcessEnv): tls.SecureContext {
  const stores = env.CLAUDE_CODE_CERT_STORE || "bundled,system";
  const extra = env.NODE_EXTRA_CA_CERTS;
  const read = (file: string | undefined): Buffer | undefined => (file ? readWhole(file) : undefined);
  const cert = read(env.CLAUDE_CODE_CLIENT_CERT);
  const key = read(env.CLAUDE_CODE_CLIENT_KEY);
  const ca = [
    ...(stores.includes("bundled") ? tls.rootCertificates : []),
    ...(stores.includes("system") ? systemCertificates() : []),
    // Node and the client both go on without a file that is missing.
    ...(extra && fs.existsSync(extra) ? [readWhole(extra)] : []),
  ];
  try {
    return tls.createSecureContext({ ca, cert, key, passphrase: env.CLAUDE_CODE_CLIENT_KEY_PASSPHRASE });
  } catch (error) {
    throw new LaganError(
      `Cannot use CLAUDE_CODE_CLIENT_CERT with CLAUDE_CODE_CLIENT_KEY: ${describeCause(error)}.`,
    );
  }
}
