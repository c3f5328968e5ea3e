// Unpacks the corpus of real transcripts, which is other people's data and no part of this project.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    corpus: { source: string; projects: string };
  }
}

export default function unpack(project: TestProject) {
  const source = resolve(process.env.LAGAN_CORPUS ?? "../shared/corpus");
  const archive = join(source, "transcripts.tar.gz");
  if (!existsSync(archive)) throw new Error(`No corpus at ${archive}. Set LAGAN_CORPUS to its folder.`);
  const folder = mkdtempSync(join(tmpdir(), "lagan-corpus-"));
  execFileSync("tar", ["-xzf", archive, "-C", folder, "--no-same-owner"]);
  project.provide("corpus", { source, projects: join(folder, "projects") });
  return () => rmSync(folder, { recursive: true, force: true });
}
