import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { LaganError } from "../base/errors.ts";

/** On loopback only. Port 0 takes any free one; the port in use is returned. */
export async function listen(server: Server, port: number): Promise<number> {
  try {
    await once(server.listen({ port, host: "127.0.0.1" }), "listening");
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const problem = code === "EADDRINUSE" ? "is already in use" : `cannot be used (${message})`;
    throw new LaganError(`Port ${port} ${problem}. Choose another with --port.`, "failed", { cause });
  }
  return (server.address() as AddressInfo).port;
}
