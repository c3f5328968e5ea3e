// Unpacks the corpus of real transcripts, which is other people's data and no part of this project.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    corpus: { source: string; projects: string; otherClients: string };
  }
}

export default function unpack(project: TestProject) {
  const source = resolve(process.env.LAGAN_CORPUS ?? "../shared/corpus");
  const archives = ["transcripts.tar.gz", "agents.tar.gz"].map((name) => join(source, name));
  const missing = archives.find((archive) => !existsSync(archive));
  if (missing) throw new Error(`No corpus at ${missing}. Set LAGAN_CORPUS to its folder.`);
  const folder = mkdtempSync(join(tmpdir(), "lagan-corpus-"));
  for (const archive of archives) execFileSync("tar", ["-xzf", archive, "-C", folder, "--no-same-owner"]);
  project.provide("corpus", { source, projects: join(folder, "projects"), otherClients: folder });
  return () => rmSync(folder, { recursive: true, force: true });
}
