// A node:test reporter that writes a list of the tests in JSON.
const path = require("node:path");

// Node names the file that declares a test, which may be a helper. It names the file that it runs only with that one's
// output, so this script is also loaded there, and prints a line before all the tests.
const preload = process.execArgv.indexOf(`--require=${__filename}`);
if (preload >= 0 && process.env.NODE_TEST_CONTEXT && require("node:worker_threads").isMainThread) {
  process.execArgv.splice(preload, 1);
  require("node:fs").writeSync(1, "\n");
}
const stem = (file) => path.parse(file).name;

module.exports = async function* (events) {
  const rows = [];
  const titles = [];
  const stderr = new Map();
  let running;
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stdout") running = data.file;
    if (type === "test:stderr") {
      const file = path.resolve(data.file ?? ""); // it is relative from Node 22 on
      stderr.set(file, ((stderr.get(file) ?? "") + data.message).slice(-4000));
    }
    if (type !== "test:pass" && type !== "test:fail") continue;

    const isFile = data.nesting === 0 && path.resolve(data.name) === data.file;
    // A source map leads to a file of the same name.
    const file = isFile || !running || stem(running) === stem(data.file ?? "") ? (data.file ?? "") : running;
    const error = data.details?.error;
    const row = (name, outcome, message) => rows.push({ file, name, outcome, message });
    if (isFile) {
      // Node reports a file itself when it has no tests, or when its process fails.
      if (error) row("", "unloadable", stderr.get(file) ?? String(error));
    } else if (data.details?.type !== "suite" || (error && error.failureType !== "subtestsFailed")) {
      const skip = data.skip ?? data.todo;
      const name = [...titles.slice(0, data.nesting), data.name].join(" > ");
      if (skip !== undefined) row(name, "skipped", typeof skip === "string" ? skip : "It is marked skip or todo.");
      else row(name, error ? "failed" : "passed", String(error?.cause?.stack ?? error ?? ""));
    }
  }
  yield JSON.stringify(rows);
};
