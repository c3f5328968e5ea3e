import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

/** Long runs of agents and of a browser, kept apart so that `npm test` stays short. */
const SLOW = [
  "test/experiments/*.test.ts",
  "test/plugin/commands.test.ts",
  "test/plugin/phases.test.ts",
  "test/proxy/run.test.ts",
  "test/snapshots/client.test.ts",
  "test/web/views.test.ts",
];

export default defineConfig({
  test: {
    // Much of a test is spent waiting for a child, so even two cores have room for more than one.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/corpus/**", "test/manual/**", ...SLOW],
          testTimeout: 120_000,
        },
      },
      { test: { name: "slow", include: SLOW, testTimeout: 120_000 } },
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
