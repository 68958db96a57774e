// Repeats an install, the first argument, so that it goes on past what fails. Its last line lists that, in JSON.
const fs = require("fs");
const { spawnSync } = require("child_process");

const [, command, fault] = process.argv;
const folder = fs.mkdtempSync(`${require("os").tmpdir()}/install-`);
const [shell, log] = [`${folder}/sh`, `${folder}/failed`];
fs.writeFileSync(log, "");
fs.writeFileSync(
  shell,
  `#!/bin/sh
unset npm_config_script_shell pnpm_config_script_shell
sh "$@" || echo "the $npm_lifecycle_event script of \${npm_package_name:-the project}" >> "${log}"
`,
  { mode: 0o755 },
);
const env = { ...process.env, npm_config_script_shell: shell, pnpm_config_script_shell: shell };
if (fault === "peers") env.npm_config_legacy_peer_deps = "true";

// A package manager does without an optional package that it cannot fetch.
const files = ["package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"];
const originals = files.map((file) => fs.existsSync(file) && fs.readFileSync(file, "utf8"));
const { devDependencies, ...manifest } = JSON.parse(originals[0].trimStart());
const tools = fault === "packages" ? Object.keys(devDependencies || {}) : [];
if (tools.length) {
  manifest.optionalDependencies = { ...manifest.optionalDependencies, ...devDependencies };
  fs.writeFileSync("package.json", JSON.stringify(manifest));
}
const { status } = spawnSync("bash", ["-c", command], { env, stdio: "inherit" });
for (const [index, file] of tools.length ? files.entries() : []) {
  if (originals[index] === false) fs.rmSync(file, { force: true });
  else fs.writeFileSync(file, originals[index]);
}

const absent = tools.filter((name) => !fs.existsSync(`node_modules/${name}/package.json`));
const parts = fs.readFileSync(log, "utf8").split("\n").filter(Boolean);
parts.push(...absent.map((name) => `the package ${name}`));
if (tools.length && !absent.length) parts.push("a package that a development tool needs");
if (fault === "peers") parts.push("the check of peer dependencies");
console.log(`\n${JSON.stringify(parts)}`);
process.exitCode = status === 0 ? 0 : 1;
