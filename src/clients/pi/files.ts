// Where pi keeps its settings and sessions.
import os from "node:os";
import path from "node:path";
import { absolutePath } from "../../store/home.ts";

export const piHome = (): string =>
  absolutePath(process.env.PI_CODING_AGENT_DIR || path.join(os.homedir(), ".pi", "agent"));
