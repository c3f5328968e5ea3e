const { writeFileSync } = require("node:fs");
const { join } = require("node:path");

process.on("exit", () =>
  writeFileSync(join(process.env.HOME, "usage.json"), JSON.stringify(process.resourceUsage())),
);
