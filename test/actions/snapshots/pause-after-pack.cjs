// Holds a child still once it has put its first pack in place, until the test removes the file "paused" from its home.
const fs = require("node:fs");
const path = require("node:path");

const mark = path.join(process.env.HOME, "paused");
let hasPaused = false;

for (const name of ["renameSync", "linkSync"]) {
  const real = fs[name];
  fs[name] = (from, to) => {
    real(from, to);
    if (hasPaused || !to.endsWith(".pack")) return;
    hasPaused = true;
    fs.writeFileSync(mark, "");
    while (fs.existsSync(mark)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  };
}
