// Runs the real Claude Code client in a throwaway home, against a loopback API.
export { clientAvailable, clientPath, clientVersion } from "./binary.ts";
export { clientEnv, runClient, startClient } from "./run.ts";
export type { ClientEvent, ClientExit, ClientOptions, ClientResult, ClientRun, LiveClient } from "./run.ts";
export { createSandbox, type Sandbox } from "./sandbox.ts";
