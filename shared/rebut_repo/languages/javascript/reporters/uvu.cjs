// Loaded before uvu, which names only the tests that fail. It loads the test files in uvu's place, so that one that
// cannot load does not stop the rest, and writes a list of the tests in JSON.
const fs = require("fs");
const Module = require("module");
const { pathToFileURL } = require("url");

const only = JSON.parse(process.env.RUNNER_ONLY);
const rows = [];
const explain = (error) => `${(error && error.stack) || error}\n${(error && error.details) || ""}`;
let file;

function record(suite, name, outcome, message) {
  const row = { file, name: suite ? `${suite} > ${name}` : name, outcome, message };
  rows.push(row);
  return row;
}

function watch(context, suite) {
  for (const test of context.only.length ? context.only : context.tests) {
    const { handler } = test;
    const row = record(suite, test.name, "failed", "It did not finish.");
    test.handler = async (state) => {
      try {
        await handler(state);
        Object.assign(row, { outcome: "passed", message: "" });
      } catch (error) {
        row.message = explain(error);
        throw error;
      }
    };
  }
}

async function loadAll({ suites, requires }) {
  // uvu shows a suite's tests to nobody, but for the moment in which it binds them to its `runner`.
  const { bind } = Function.prototype;
  Function.prototype.bind = function (...all) {
    if (this.name === "runner" && all[1] && all[1].bEach) watch(all[1], all[2]);
    return bind.apply(this, all);
  };
  Object.assign(globalThis, { UVU_DEFER: 1, UVU_QUEUE: [] });
  for (const suite of suites.filter((each) => !only.length || only.includes(each.file))) {
    file = suite.file;
    globalThis.UVU_INDEX = globalThis.UVU_QUEUE.push([suite.name]) - 1;
    try {
      await (requires ? require(file) : import(pathToFileURL(file)));
    } catch (error) {
      record("", "", "unloadable", explain(error));
    }
  }
  Function.prototype.bind = bind;
  process.on("exit", () => fs.writeFileSync(process.env.RUNNER_REPORT, JSON.stringify(rows)));
}

const nameSkips = (test, suite) =>
  Object.assign(test, { skip: (name) => record(suite, name, "skipped", "It is marked skip.") });

const { load } = Module.prototype;
Module.prototype.load = function (path) {
  load.call(this, path);
  if (path.endsWith("/uvu/parse/index.js")) {
    const { parse } = this.exports;
    this.exports.parse = async (...all) => {
      const found = await parse(...all);
      await loadAll(found);
      return { ...found, suites: [] };
    };
  } else if (path.endsWith("/uvu/dist/index.js")) {
    const { suite, test } = this.exports;
    nameSkips(test, "");
    this.exports.suite = (name, ...rest) => nameSkips(suite(name, ...rest), name);
  }
};
