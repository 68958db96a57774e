"""What the JavaScript and TypeScript runners share: package.json, its scripts, and its package managers."""

import posixpath
import re

from rebut_repo.project.file_kinds import TEST_MODULE
from rebut_repo.project.manifests import Table, dig, parse
from rebut_repo.project.runners.runner import Commands, Runner, Survey

SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
CALLS_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn)(?: run(?:-script)?)?(?: -s| --silent)? ([\w:.-]+)(?: --(?= ))?")
BUILDS = re.compile(r"\b(tsc(?!.*--noEmit)|tsup|tshy|babel|rollup|esbuild|unbuild|webpack|swc)\b")
MOST_SCRIPT_CALLS = 5


class JavaScriptRunner(Runner):
    package = ""
    """Whose presence among the dependencies shows the runner, where no script does."""
    default = ""

    async def detect(self, survey: Survey) -> Commands | None:
        package = await read_package(survey)
        scripts = dig(package, "scripts")
        for name in ("test", *(name for name in scripts if name.startswith("test") and "watch" not in name)):
            steps = [step.strip() for step in expand(f"npm run {name}", scripts).split("&&")]
            if runs := [step for step in steps if self.recognises(step)]:
                # Linters and the like are left out: their failure would say nothing about the tests.
                builds = [step for step in steps[: steps.index(runs[0])] if BUILDS.search(step)]
                return Commands(setup(package, survey), " && ".join([*builds, runs[0]]), "package.json")
        if "test" not in scripts and self.fits(package, survey):
            return Commands(setup(package, survey), self.default, "package.json" if package else "its test files")
        return None

    def fits(self, package: Table, survey: Survey) -> bool:
        return self.package in dig(package, "devDependencies")

    def collects(self, path: str) -> bool:
        *folders, name = path.split("/")
        in_folder = bool({"test", "__tests__"}.intersection(folders[-1:]))
        return bool(SCRIPT.search(name)) and (in_folder or TEST_MODULE.match(name) is not None)

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str]:
        folder, file = posixpath.split(beside)
        stem, dot, ending = file.partition(".")
        file = f"{stem}-{name}.{ending}" if stem.startswith("test") else f"{name}-{stem}{dot}{ending}"
        declare = f"it_{name}"
        if not (preamble := self.preamble(declare, neighbour)):
            declare = "it" if re.search(r"\bit\(", neighbour) or "test(" not in neighbour else "test"
        text = f'{preamble}{declare}("{name}", () => {{\n  throw new Error("expected 3, got 2");\n}});\n'
        return posixpath.join(folder, file), text

    def preamble(self, alias: str, neighbour: str) -> str:
        """What imports `it` under an alias, where it is not a global."""
        return ""


async def read_package(survey: Survey) -> Table:
    return parse("package.json", (await survey.read(["package.json"])).get("package.json"))


def expand(command: str, scripts: Table, depth: int = MOST_SCRIPT_CALLS) -> str:
    """Puts each script in place of the call to it, so that its runner can be seen and given arguments."""

    def body(call: re.Match[str]) -> str:
        if call[1] not in scripts or not depth:
            return call[0]
        steps = (str(scripts[name]) for name in (f"pre{call[1]}", call[1]) if name in scripts)
        return expand(" && ".join(steps), scripts, depth - 1)

    return CALLS_SCRIPT.sub(body, command)


def setup(package: Table, survey: Survey) -> str:
    if not any(package.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies", "workspaces")):
        return ""
    for lock, program in (("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")):
        if lock in survey.paths:
            if "packageManager" in package and survey.has_program("corepack"):
                return f"corepack {program} install"
            return f"{program} install" if survey.has_program(program) else f"npx --yes {program} install"
    # It keeps to a lock file, but unlike `npm ci` it lets a change add a dependency.
    return "npm install --no-audit --no-fund"
