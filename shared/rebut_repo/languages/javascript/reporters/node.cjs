// A node:test reporter that writes a list of the tests in JSON.
const path = require("node:path");

module.exports = async function* (events) {
  const rows = [];
  const titles = [];
  const stderr = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") stderr.set(data.file, ((stderr.get(data.file) ?? "") + data.message).slice(-4000));
    if (type !== "test:pass" && type !== "test:fail") continue;

    const file = data.file ?? "";
    const error = data.details?.error;
    const row = (name, outcome, message) => rows.push({ file, name, outcome, message });
    if (data.nesting === 0 && path.resolve(data.name) === file) {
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
