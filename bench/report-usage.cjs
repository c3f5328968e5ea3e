const { writeFileSync } = require("node:fs");
const path = require("node:path");

process.on("exit", () =>
  writeFileSync(path.join(process.env.HOME, "usage.json"), JSON.stringify(process.resourceUsage())),
);
