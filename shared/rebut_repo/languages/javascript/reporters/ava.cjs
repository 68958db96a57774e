// Loaded before AVA. It hears what the worker of each test file tells AVA, and writes a list of the tests in JSON.
// AVA's own TAP output shortens the names of files, and leaves them out if there is only one.
const fs = require("fs");
const processes = require("child_process");
const threads = require("worker_threads");

const rows = [];
const explain = (error = {}) =>
  [error.message, ...(error.formattedDetails || error.values || []).map((each) => `${each.label}\n${each.formatted}`)]
    .concat(error.formattedError, error.stack)
    .filter(Boolean)
    .join("\n")
    .replace(/\x1b\[[\d;]*m/g, "");

function listen(worker, options) {
  const pending = new Map();
  let isLoaded = false;
  const record = (name, outcome, message = "") => {
    const row = { file: options().file, name, outcome, message };
    rows.push(row);
    return row;
  };
  worker.on("message", ({ ava: event } = {}) => {
    if (!event) return;
    const { type, title } = event;
    if (type === "selected-test") {
      isLoaded = true;
      if (event.skip || event.todo) record(title, "skipped", "It is marked skip or todo.");
      else pending.set(title, record(title, "failed", "It did not finish."));
    } else if (type === "test-passed" || type === "test-failed") {
      const outcome = type.replace("test-", "");
      Object.assign(pending.get(title) || record(title), { outcome, message: explain(event.err) });
    } else if (/^(hook-failed|uncaught-exception|unhandled-rejection|internal-error)$/.test(type)) {
      record("", isLoaded ? "failed" : "unloadable", explain(event.err));
    }
  });
}

// A test may start AVA too.
if (threads.isMainThread && !process.env.RUNNER_IS_HEARD) {
  const { Worker } = threads;
  const { fork } = processes;
  threads.Worker = class extends Worker {
    constructor(file, settings) {
      const options = settings && settings.workerData && settings.workerData.options;
      if (options && options.file) settings.env = { ...settings.env, RUNNER_IS_HEARD: "1" };
      super(file, settings);
      if (options && options.file) listen(this, () => options);
    }
  };
  processes.fork = (file, words, settings) => {
    if (!/\bava\b.*\bworker\b/.test(file)) return fork(file, words, settings);
    const child = fork(file, words, { ...settings, env: { ...settings.env, RUNNER_IS_HEARD: "1" } });
    const { send } = child;
    let options;
    child.send = (message, ...rest) => {
      options = options || (message.ava && message.ava.options);
      return send.call(child, message, ...rest);
    };
    listen(child, () => options);
    return child;
  };
  process.on("exit", () => rows.length && fs.writeFileSync(process.env.RUNNER_REPORT, JSON.stringify(rows)));
}
