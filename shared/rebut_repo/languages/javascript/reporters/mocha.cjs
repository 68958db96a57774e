// A Mocha reporter that writes a list of the tests in JSON. It also keeps one file that cannot load from stopping the rest.
const fs = require("fs");
const path = require("path");

const Mocha = require(require.resolve("mocha", { paths: [process.cwd()] }));
const only = JSON.parse(process.env.MOCHA_ONLY);
const rows = [];
// Tests of a command-line program would take Rebut's arguments for their own.
process.argv = process.argv.filter((word, at, all) => !word.endsWith(__filename) && all[at + 1] !== __filename);
const record = (file, name, outcome, error) =>
  rows.push({ file: file || "", name, outcome, message: error ? String(error.stack || error) : "" });
const chosen = (files) => files.filter((file) => only.length === 0 || only.includes(path.resolve(file)));

const { loadFiles, loadFilesAsync } = Mocha.prototype;
Mocha.prototype.loadFiles = function (done) {
  for (const file of chosen(this.files)) {
    try {
      loadFiles.call(Object.assign(Object.create(this), { files: [file] }));
    } catch (error) {
      record(file, "", "unloadable", error);
    }
  }
  if (done) done();
};
if (loadFilesAsync) {
  Mocha.prototype.loadFilesAsync = async function (...options) {
    const files = this.files;
    for (const file of chosen(files)) {
      this.files = [file];
      await loadFilesAsync.apply(this, options).catch((error) => record(file, "", "unloadable", error));
    }
    this.files = files;
  };
}

const titles = (test) => (test.parent ? [...titles(test.parent), test.title] : []);

module.exports = function (runner, options) {
  new Mocha.reporters.Spec(runner, options);
  (function goOn(suite) {
    suite.bail(false);
    (suite.suites || []).forEach(goOn);
  })(runner.suite);
  const report = (outcome) => (test, error) =>
    record(test.file || (test.parent && test.parent.file), titles(test).join(" > "), outcome, error);
  runner.on("pass", report("passed"));
  runner.on("fail", report("failed"));
  runner.on("pending", (test) => report("skipped")(test, "It is pending."));
  runner.on("end", () => fs.writeFileSync(process.env.MOCHA_REPORT, JSON.stringify(rows)));
};
