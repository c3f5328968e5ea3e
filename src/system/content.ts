// The bytes that a cut takes out, and the digest that is their address. `wire` finds them in a
// request and `store` keeps them, and neither of those imports the other.
import crypto from "node:crypto";

export interface Content {
  readonly kind: "text" | "binary";
  readonly bytes: Buffer;
}

export function sha256Hex(bytes: Buffer): string {
  // `hash`, which Node has from 20.12, is twice as quick on a cut's many small pieces.
  return crypto.hash?.("sha256", bytes) ?? crypto.createHash("sha256").update(bytes).digest("hex");
}

/** Media is stored as its own bytes. Data that is not valid base64 would not survive decoding, and is kept as it stands. */
export function contentOfMedia(base64: Buffer): Content {
  const encoded = base64.toString("latin1");
  const bytes = Buffer.from(encoded, "base64");
  return bytes.toString("base64") === encoded ? { kind: "binary", bytes } : { kind: "text", bytes: base64 };
}
