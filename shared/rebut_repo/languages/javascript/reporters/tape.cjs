// Loaded before tape, whose own output names no files. It writes a list of the tests in JSON, and keeps a test that
// throws, or a file that cannot load, from stopping the rest.
const fs = require("fs");
const Module = require("module");

const only = JSON.parse(process.env.RUNNER_ONLY);
const rows = [];
const explain = (error) => String((error && error.stack) || error);
let current = "";

function watch(test, file, above) {
  const row = { file, name: above + test.name, outcome: "failed", message: "" };
  const { _cb: body } = test;
  const fail = (error) => {
    test.fail(explain(error));
    if (!test.ended) test.end();
  };
  if (body) {
    test._cb = function (...all) {
      try {
        const result = body.apply(this, all);
        return result && result.then ? result.then(undefined, fail) : result;
      } catch (error) {
        return fail(error);
      }
    };
  }
  test.once("prerun", () => rows.push(row));
  test.on("test", (inner) => watch(inner, file, `${row.name} > `));
  test.on("result", (result) => {
    if (typeof result === "string" || result.ok || result.todo) return;
    row.outcome = "failed";
    row.message += `${result.name}\n${result.error ? explain(result.error) : ""}\n`;
  });
  test.once("end", () => {
    if (test._skip) Object.assign(row, { outcome: "skipped", message: "It is marked skip." });
    else if (!row.message) row.outcome = "passed";
  });
}

function declaringFile() {
  const frames = new Error().stack.split("\n").map((line) => /(\/[^():]+):\d+:\d+\)?$/.exec(line));
  const own = frames.filter((frame) => frame && !/node_modules|node:/.test(frame.input) && frame[1] !== __filename);
  return own.length ? own[0][1].replace(/^\/+/, "/") : current;
}

const load = Module.prototype.load;
Module.prototype.load = function (file) {
  const isTestFile = this.parent && /\/tape\/bin\//.test(this.parent.filename) && !/node_modules/.test(file);
  if (!isTestFile) load.call(this, file);
  else {
    current = file;
    try {
      load.call(this, file);
    } catch (error) {
      if (error.code === "ERR_REQUIRE_ESM") throw error;
      rows.push({ file, name: "", outcome: "unloadable", message: explain(error) });
    }
  }
  if (!/\/tape\/lib\/results\.js$/.test(file)) return;
  const { push } = this.exports.prototype;
  this.exports.prototype.push = function (test) {
    const home = declaringFile();
    if (only.length && !only.includes(home)) return;
    watch(test, home, "");
    push.call(this, test);
  };
};

process.on("exit", () => {
  const wanted = rows.filter((row) => !only.length || only.includes(row.file));
  if (rows.length) fs.writeFileSync(process.env.RUNNER_REPORT, JSON.stringify(wanted));
});
