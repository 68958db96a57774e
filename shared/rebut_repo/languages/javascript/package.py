"""What the JavaScript and TypeScript runners share: package.json, its scripts, and its package managers."""

import json
import posixpath
import re
from fnmatch import fnmatchcase

from rebut_repo.languages.base import Commands, Runner, Survey
from rebut_repo.languages.manifests import Table, dig, parse, parse_yaml, strings

CALLS_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn)(?: run(?:-script)?)?(?: -s| --silent)? ([\w:.-]+)(?: --(?= ))?")
BUILDS = re.compile(r"\b(tsc(?!.*--noEmit)|tsup|tshy|babel|rollup|esbuild|unbuild|webpack|swc)\b")
MOST_SCRIPT_CALLS = 5


class JavaScriptRunner(Runner):
    modules = r"((^|/)(test|__tests__)/[^/]*|(^|[/._-])test|\.spec)\.[cm]?[jt]sx?$"
    default: str
    """The command, where no script gives one."""

    async def detect(self, survey: Survey) -> Commands | None:
        package = await read_package(survey)
        scripts = dig(package, "scripts")
        for name in ("test", *(name for name in scripts if name.startswith("test") and "watch" not in name)):
            steps = [step.strip() for step in expand(f"npm run {name}", scripts).split("&&")]
            if runs := [step for step in steps if self.recognises(step)]:
                # Linters and the like are left out: their failure would say nothing about the tests.
                builds = [step for step in steps[: steps.index(runs[0])] if BUILDS.search(step)]
                return Commands(setup(package, survey), " && ".join([*builds, runs[0]]), "package.json")
        if "test" not in scripts and await self.fits(package, survey):
            return Commands(setup(package, survey), self.default, "package.json" if package else "its test files")
        return None

    async def fits(self, package: Table, survey: Survey) -> bool:
        """Whether the project shows the runner, though no script calls it."""
        return self.name in dig(package, "devDependencies")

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
    return parse(json.loads, (await survey.read(["package.json"])).get("package.json"))


async def inline_scripts(command: str, survey: Survey) -> str:
    return expand(command, dig(await read_package(survey), "scripts"))


async def workspace_setup(survey: Survey, member: str) -> str | None:
    package, pnpm = await read_package(survey), await survey.read(["pnpm-workspace.yaml"])
    patterns = strings(package, "workspaces") or strings(dig(package, "workspaces"), "packages")
    if pnpm:
        patterns = strings(parse(parse_yaml, pnpm["pnpm-workspace.yaml"]), "packages")
    verdicts = [
        not glob.startswith("!") for glob in patterns if fnmatchcase(member, posixpath.normpath(glob.lstrip("!")))
    ]
    return setup(package | {"workspaces": patterns}, survey) if verdicts and verdicts[-1] else None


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
