import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Much of a test is spent waiting for a child, so even two cores have room for more than one.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/corpus/**", "test/manual/**"],
          testTimeout: 120_000,
        },
      },
      { test: { name: "manual", include: ["test/manual/*.test.ts"], testTimeout: 300_000 } },
      {
        test: {
          name: "corpus",
          include: ["test/corpus/*.test.ts"],
          globalSetup: "test/corpus/unpack.ts",
          testTimeout: 900_000,
          hookTimeout: 900_000,
        },
      },
    ],
  },
});
