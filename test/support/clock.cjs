// Moves a child's clock by the milliseconds in a file, which a test can change while it runs.
const { readFileSync } = require("node:fs");

const realNow = Date.now;
Date.now = () => realNow() + Number(readFileSync(process.env.CLOCK_FILE, "utf8"));
