import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

/** Tests of a real edge: the clients, a browser, a terminal, a process that is killed. */
const E2E = "test/**/*.e2e.test.ts";

const shared = {
  // No test replaces a module, so files can share a worker, and with it the code that it has compiled.
  isolate: false,
  // Limits are there to end a hang, so they are far above what a busy machine needs.
  testTimeout: 240_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 90_000 } },
};

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      {
        test: {
          ...shared,
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/product/corpus/**", "test/product/manual/**", E2E],
        },
      },
      { test: { ...shared, name: "e2e", include: [E2E] } },
      {
        test: { ...shared, name: "manual", include: ["test/product/manual/*.test.ts"], testTimeout: 600_000 },
      },
      {
        test: {
          ...shared,
          name: "corpus",
          include: ["test/product/corpus/*.test.ts"],
          globalSetup: "test/product/corpus/unpack.ts",
          testTimeout: 900_000,
          hookTimeout: 900_000,
        },
      },
    ],
  },
});
