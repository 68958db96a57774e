// Loaded into each of tap's processes. It puts the error of a file that cannot load into the report, as comments.
const fs = require("fs");

if (process.env.TAP_CHILD_ID) {
  process.on("uncaughtExceptionMonitor", (error) => {
    const isHandled = process.listenerCount("uncaughtException") > 0;
    if (!isHandled) fs.writeSync(1, `${String((error && error.stack) || error).replace(/^/gm, "# ")}\n`);
  });
}
