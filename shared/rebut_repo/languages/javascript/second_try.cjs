// Repeats an install, the first argument, so that it goes on past what fails. Its last line lists that, in JSON.
const fs = require("fs");
const { spawnSync } = require("child_process");

const command = process.argv[1];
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

// npm does without an optional package if anything that it needs cannot be fetched.
const original = fs.readFileSync("package.json", "utf8");
const { devDependencies, ...manifest } = JSON.parse(original.trimStart());
const tools = process.argv[2] === "packages" ? Object.keys(devDependencies || {}) : [];
if (tools.length) {
  manifest.optionalDependencies = { ...manifest.optionalDependencies, ...devDependencies };
  fs.writeFileSync("package.json", JSON.stringify(manifest));
  env.npm_config_save = "false";
}
const { status } = spawnSync("bash", ["-c", command], { env, stdio: "inherit" });
if (tools.length) fs.writeFileSync("package.json", original);

const scripts = fs.readFileSync(log, "utf8").split("\n").filter(Boolean);
const packages = tools.filter((name) => !fs.existsSync(`node_modules/${name}/package.json`));
console.log(`\n${JSON.stringify([...scripts, ...packages.map((name) => `the package ${name}`)])}`);
process.exitCode = status === 0 ? 0 : 1;
