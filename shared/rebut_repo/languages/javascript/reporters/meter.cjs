// Logs which of the watched lines V8 executes, and for which test files. It is loaded into every Node.js that the tests start.
const { appendFileSync, readFileSync, readdirSync } = require("fs");
const { Session } = require("inspector");
const { SourceMap } = require("module");
const path = require("path");
const { fileURLToPath } = require("url");
const { MessagePort, threadId } = require("worker_threads");

const TEST = /(^|[/._-])(tests?|spec|__tests__)[/._-]/;
const WORD = /[\p{L}_$][\p{L}\d_$]*/gu;
const ROOT = readFileSync(`${__dirname}/root`, "utf8");
const rows = readFileSync(`${__dirname}/watched`, "utf8").split("\n").filter(Boolean);
const watched = new Map(
  rows.map((row, number) => [row.split("\t")[1], { number, lines: row.split("\t")[0].split(" ").map(Number) }]),
);
const nodesOwn = process.env.NODE_V8_COVERAGE;
const scripts = new Map();
const tests = new Set();
const { post } = Session.prototype;
const session = new Session();
let spell = "";
let isShared = false;

const log = (kind, number = "", line = "", text = "") =>
  appendFileSync(`${__dirname}/log`, `${kind}\t${number}\t${line}\t${text}\n`);
const toPath = (url) => (url.startsWith("file:") ? fileURLToPath(url) : url.split("?")[0]);

function ask(method, parameters) {
  let answer;
  post.call(session, method, parameters, (_, result) => (answer = result));
  return answer;
}

// A fault of the meter's must not become one of the tests.
const guarded = (work) => (argument) => {
  try {
    work(argument);
  } catch (error) {
    log("doubt", "", "", `The meter failed: ${String(error).split("\n")[0]}`);
  }
};

function sourceMap({ file, mapUrl }) {
  const isInline = mapUrl.startsWith("data:");
  const mapFile = isInline ? file : path.resolve(path.dirname(file), toPath(mapUrl));
  try {
    const payload = JSON.parse(isInline ? Buffer.from(mapUrl.split(",")[1], "base64") : readFileSync(mapFile));
    const isOwn = payload.sources.length === 1 && watched.has(file);
    const locate = (source) => path.resolve(path.dirname(mapFile), toPath(payload.sourceRoot || ""), toPath(source));
    return { ...payload, sources: isOwn ? [file] : payload.sources.map(locate) };
  } catch {
    return null;
  }
}

function wordsOf({ originalSource, originalLine }) {
  const file = watched.get(originalSource);
  file.rows = file.rows || readFileSync(originalSource, "utf8").split("\n");
  return file.rows[originalLine]?.match(WORD) || [];
}

// The offsets in a script of the words that come from watched lines.
function findPoints(script, scriptId) {
  const payload = script.mapUrl && sourceMap(script);
  const files = (payload ? payload.sources : [script.file]).filter((file) => watched.has(file));
  if (!payload) log("unmapped", "", "", script.file);
  if (!files.length) return [];
  const source = ask("Debugger.getScriptSource", { scriptId }).scriptSource;
  const text = payload ? source : readFileSync(script.file, "utf8").replace(/^\uFEFF/, "");
  // A runner may wrap a file, and Node.js puts spaces in the place of types.
  let start = text.length === source.length ? 0 : source.indexOf(text);
  if (start < 0 && source.slice(text.length).trimStart().startsWith("//# sourceURL")) start = 0;
  if (start < 0) {
    log("doubt", watched.get(script.file).number, "", "It is transformed without a source map.");
    return [];
  }
  const map = payload && new SourceMap(payload);
  const points = [];
  text.split("\n").forEach((row, index) => {
    for (const word of row.matchAll(WORD)) {
      const from = map ? map.findEntry(index, word.index) : { originalSource: script.file, originalLine: index };
      const file = watched.get(from.originalSource);
      if (!file?.lines.includes(from.originalLine + 1)) continue;
      // What a compiler or nyc adds is mapped to the line before it.
      if (!map || (from.generatedLine === index && wordsOf(from).includes(word[0]))) {
        points.push({ number: file.number, line: from.originalLine + 1, offset: start + word.index });
      }
    }
    start += row.length + 1;
  });
  for (const { number, lines } of files.map((file) => watched.get(file))) {
    log("load", number);
    const isVoid = (line) => !points.some((point) => point.number === number && point.line === line);
    lines.filter(isVoid).forEach((line) => log("void", number, line));
  }
  return points;
}

const digest = guarded(({ result }) => {
  const ran = new Set();
  for (const { scriptId, functions } of result.filter((each) => scripts.has(each.scriptId))) {
    const script = scripts.get(scriptId);
    script.points = script.points || findPoints(script, scriptId);
    const size = (range) => range.endOffset - range.startOffset;
    const ranges = functions.flatMap((each) => each.ranges).reverse();
    ranges.sort((one, other) => size(one) - size(other));
    for (const { number, line, offset } of script.points) {
      if (ranges.find((range) => range.startOffset <= offset && offset < range.endOffset)?.count) {
        ran.add(`${number} ${line}`);
      }
    }
  }
  for (const place of ran) for (const test of tests.size ? tests : [""]) log("ran", ...place.split(" "), test);
  if (spell) log("close", "", "", spell);
  spell = "";
});

// Taking the counts resets them, so where the project takes them too, they are read from what it takes.
const take = guarded(() => {
  if (!scripts.size || isShared) return;
  if (!nodesOwn) return digest(ask("Profiler.takePreciseCoverage"));
  require("v8").takeCoverage();
  const own = new RegExp(`^coverage-${process.pid}-\\d+-${threadId}\\.json$`);
  const newest = readdirSync(nodesOwn).filter((name) => own.test(name)).sort().pop();
  digest(JSON.parse(readFileSync(path.join(nodesOwn, newest))));
});

Session.prototype.post = function (method, ...rest) {
  if (method === "Profiler.startPreciseCoverage") isShared = true;
  if (method === "Profiler.takePreciseCoverage" && typeof rest[rest.length - 1] === "function") {
    const callback = rest.pop();
    rest.push((error, taken) => (taken && digest(taken), callback(error, taken)));
  }
  return post.call(this, method, ...rest);
};

// Runners kill a worker once it has sent its last word.
for (const [owner, name] of [[process, "send"], [MessagePort.prototype, "postMessage"]]) {
  const send = owner[name];
  if (!send) continue;
  owner[name] = function (message, ...rest) {
    const kind = message?.ava?.type ?? message?.type;
    if (spell && (message?.taskId !== undefined || (typeof kind === "string" && /finished/i.test(kind)))) take();
    return send.call(this, message, ...rest);
  };
}

try {
  session.connect();
} catch {
  return; // `node --test` has no inspector in the process that starts the others.
}
session.on(
  "Debugger.scriptParsed",
  guarded(({ params }) => {
    const file = toPath(params.url);
    if (!file.startsWith(`${ROOT}/`) || file.includes("/node_modules/") || !/\.\w+$/.test(file)) return;
    if (TEST.test(file.slice(ROOT.length)) && !watched.has(file)) {
      if (!tests.size) log("tests");
      tests.add(file);
    }
    scripts.set(params.scriptId, { file, mapUrl: params.sourceMapURL });
    if (!spell) log("open", "", "", (spell = `${process.pid} ${threadId} ${params.scriptId}`));
  }),
);
ask("Debugger.enable");
ask("Debugger.setSkipAllPauses", { skip: true });
ask("Profiler.enable");
if (!nodesOwn) ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
// Some runners run their tests only when the process is about to end.
const { emit } = process;
process.emit = function (event, ...rest) {
  try {
    return emit.call(this, event, ...rest);
  } finally {
    if (event === "exit") take();
  }
};
const { reallyExit } = process;
if (reallyExit) process.reallyExit = (code) => (take(), reallyExit.call(process, code));
