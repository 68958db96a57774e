"""The runners of JavaScript. None uses its own JUnit reporter: those lose the files that cannot load, or all names."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from rebut_repo.languages.base import Commands, Invocation, Job, Outcome, Runner, Survey, TestResult
from rebut_repo.languages.javascript.managers import setup
from rebut_repo.languages.javascript.package import TestStep, checks, read_package, scripted_tests
from rebut_repo.languages.javascript.tap import read_tap
from rebut_repo.languages.manifests import Table, dig
from rebut_schemas.base import Model
from rebut_shared.path_patterns import PathPatterns

REPORTERS = Path(__file__).with_name("reporters")
OUTCOMES: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}
COLOUR = re.compile(r"\x1b\[[\d;]*m")
NAMED_TESTS = "$(find . -name node_modules -prune -o -name '*.test.*js' -print)"
WRAPPER = re.compile(r"(?<![\w./-])(borp|bnt)(?!\S).*")
"""These give node:test the files that are named as tests, and take no reporter."""
TEST_GLOBS = re.compile(
    r"""(.* --test(?: (?:--import|--require|--loader|-r) \S+| -\S+(?<!clude)(?<!pattern))*)"""
    r"""((?: ["']?(?=\S*\*)[\w./*-]+["']?)+)"""
)
"""A call of node:test that ends in plain globs for its files."""
PATH_FILTERS = re.compile(r"(?<!\S)(?:jest|vitest run)(?P<filters>(?: (?:\./)?\w[\w./-]*)+)(?= -|$)")
"""A call that takes only the files with one of these words in their path."""


def report_nothing(job: Job, report: object) -> Invocation:
    """For a selection that lies outside the files of the command."""
    return f"echo {shlex.quote(json.dumps(report))} > {shlex.quote(str(job.report))}", {}


def program(name: str) -> str:
    """A pattern for a program, called by its name or by the path of a file in its package."""
    return rf"(?<![\w.@-])(?:{name})(?:\.[cm]?js)?(?![\w./:=-])|node_modules/(?:{name})/[\w./-]+"


def identify(command: str) -> TestStep | None:
    command = WRAPPER.sub(f"node --test {NAMED_TESTS}", command)
    calls = {found.start(): runner for runner in RUNNERS if (found := re.search(runner.pattern, command))}
    return (calls[min(calls)], command) if calls else None


class JavaScriptRunner(Runner):
    modules = r"((^|/)(tests?|__tests__)/[^/]*|(^|[/._-])test|\.spec)\.[cm]?[jt]sx?$"
    default: str
    """The command, where no script gives one."""

    async def detect(self, survey: Survey) -> Commands | None:
        package = await read_package(survey)
        steps = await scripted_tests(package, survey, identify)
        if not steps and await self.fits(package, survey):
            steps = [(self, self.default)]
        if not (own := next((step for step in steps if step[0] is self), None)):
            return None
        origin, others = "package.json" if package else "its test files", [step for step in steps if step != own]
        return Commands(await setup(package, survey), own[1], origin, others, await checks(survey))

    async def fits(self, package: Table, survey: Survey) -> bool:
        """Whether the project shows the runner, though no script is seen to call it."""
        if "test" not in dig(package, "scripts") and self.name in dig(package, "devDependencies"):
            return True
        tests = await survey.read([path for path in survey.paths if re.search(self.modules, path)][:20])
        imports = re.compile(rf"""(from |require\()["']{self.name}["']""".encode())
        return (bool(package) or ":" in self.name) and any(map(imports.search, tests.values()))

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
        """What imports the function that declares a test under an alias, where it is not a global."""
        return ""

    def importing(self, export: str, alias: str, neighbour: str) -> str:
        """Imports from the runner's package, as the neighbour imports."""
        if re.search(r"^import\b", neighbour, re.MULTILINE):
            return f'import {{ {export} as {alias} }} from "{self.name}";\n'
        return f'const {alias} = require("{self.name}"){"" if export == "default" else f".{export}"};\n'


class JestTest(Model):
    ancestor_titles: list[str]
    title: str
    status: str
    failure_messages: list[str] | None = None


class JestFile(Model):
    name: str
    status: str
    message: str = ""
    assertion_results: list[JestTest]


class JestReport(Model):
    test_results: list[JestFile]


class Jest(JavaScriptRunner):
    name = default = "jest"
    pattern = program("jest|(?:react-scripts|craco|tsdx|dts) test")
    reporter: Path | None = REPORTERS / "jest.cjs"

    def options(self, job: Job) -> list[str]:
        reporters = ["--reporters=default", f"--reporters={job.reporter}"]
        return [*reporters, "--json", f"--outputFile={job.report}", *(["--runTestsByPath"] if job.files else [])]

    def invoke(self, job: Job) -> Invocation:
        command = job.command
        if job.files and (call := PATH_FILTERS.search(command)):
            filters = [word.removeprefix("./") for word in call["filters"].split()]
            job = job._replace(files=[path for path in job.files if any(each in path for each in filters)])
            if not job.files:
                return report_nothing(job, {"testResults": []})
            command = command[: call.start("filters")] + command[call.end("filters") :]
        return self.extend(command, *self.options(job), *map(job.local, job.files)), {"CI": "true"}

    def read(self, report: bytes, job: Job) -> Iterator[TestResult]:
        for module in JestReport.model_validate(json.loads(report)).test_results:
            file = job.locate(module.name)
            for test in module.assertion_results:
                name = " > ".join(filter(None, [*test.ancestor_titles, test.title]))
                outcome = OUTCOMES.get(test.status, "skipped")
                failures = COLOUR.sub("", "\n".join(test.failure_messages or []))
                yield TestResult.of(file, name, outcome, f"It is {test.status}." if outcome == "skipped" else failures)
            statuses = {test.status for test in module.assertion_results}
            if module.status == "failed" and "failed" not in statuses:
                yield TestResult.of(file, "", "failed" if statuses else "unloadable", COLOUR.sub("", module.message))

    def preamble(self, alias: str, neighbour: str) -> str:
        is_imported = re.search("from .@jest/globals", neighbour)
        return f'import {{ it as {alias} }} from "@jest/globals";\n' if is_imported else ""


class Vitest(Jest):
    name = "vitest"
    default = "vitest run"
    pattern = program("vitest")
    reporter = None
    # Its type tests write a file into its own package, which tests cannot.
    warm_up = (
        "for folder in node_modules/{,.pnpm/vitest@*/node_modules/}vitest/dist{,/chunks};"
        ' do ln -s /tmp/vitest.tsbuildinfo "$folder/tsconfig.tmp.tsbuildinfo"; done'
    )

    def options(self, job: Job) -> list[str]:
        return ["--reporter=default", "--reporter=json", f"--outputFile.json={job.report}"]

    def preamble(self, alias: str, neighbour: str) -> str:
        return f'import {{ it as {alias} }} from "vitest";\n'


class Mocha(JavaScriptRunner):
    name = default = "mocha"
    pattern = program("(?:_|ts-)?mocha")
    reporter = REPORTERS / "mocha.cjs"

    def invoke(self, job: Job) -> Invocation:
        only = json.dumps([str(job.root / path) for path in job.files])
        return self.extend(job.command, f"--reporter={job.reporter}"), {
            "MOCHA_REPORT": str(job.report),
            "MOCHA_ONLY": only,
        }


class NodeTest(JavaScriptRunner):
    name = "node:test"
    default = "node --test"
    pattern = r"\b(?:node|tsx)\b[^;&|]* --test(?![\w-])"
    reporter = REPORTERS / "node.cjs"

    async def fits(self, package: Table, survey: Survey) -> bool:
        """Also if a package has no tests yet."""
        is_new = "test" not in dig(package, "scripts") and not any(re.search(self.modules, at) for at in survey.paths)
        return (bool(package) and is_new) or await super().fits(package, survey)

    def invoke(self, job: Job) -> Invocation:
        command = re.sub(r" --test-reporter(-destination)?[= ]\S+", "", job.command).strip()
        if (bare := command.removesuffix(f" {NAMED_TESTS}")).endswith("--test") and job.files:
            command = self.extend(bare, *(f"./{job.local(path)}" for path in job.files))
        elif job.files and (call := TEST_GLOBS.fullmatch(command)):
            globs = PathPatterns(f"/{posixpath.normpath(glob)}" for glob in shlex.split(call[2]))
            if not (files := [f"./{path}" for path in map(job.local, job.files) if globs.match(path)]):
                return report_nothing(job, [])
            command = f"{call[1]} {shlex.join(files)}"
        reporter = [f"--test-reporter={job.reporter}", f"--test-reporter-destination={job.report}"]
        own = shlex.join([f"--require={job.reporter}", *reporter])
        options = f"--test-reporter=spec --test-reporter-destination=stdout {own}"
        return re.sub(self.pattern, lambda found: f"{found[0]} {options}", command), {}

    def preamble(self, alias: str, neighbour: str) -> str:
        return self.importing("it", alias, neighbour)


class Preloaded(JavaScriptRunner):
    """A runner that takes no reporter, so Node.js loads Rebut's before it."""

    def options(self, job: Job) -> list[str]:
        return []

    def invoke(self, job: Job) -> Invocation:
        command = job.command.replace("NODE_OPTIONS=", 'NODE_OPTIONS="$NODE_OPTIONS "')
        return self.extend(command, *self.options(job)), {
            "CI": "true",
            "NODE_OPTIONS": f'--require "{job.reporter}"',
            "RUNNER_REPORT": str(job.report),
            "RUNNER_ONLY": json.dumps([str(job.root / path) for path in job.files]),
        }

    def preamble(self, alias: str, neighbour: str) -> str:
        return self.importing("default", alias, neighbour)


class Ava(Preloaded):
    name = default = "ava"
    pattern = program("ava")
    modules = (
        r"((^|/)(tests?|__tests__)/(?!(.*/)?(_|helpers?/|fixtures?/)).*|(^|/)test(-[^/]*)?|\.(spec|test))"
        r"\.[cm]?[jt]sx?$"
    )
    reporter = REPORTERS / "ava.cjs"

    def options(self, job: Job) -> list[str]:
        return ["--no-fail-fast", *map(job.local, job.files)]


class Tap(Preloaded):
    name = default = "tap"
    pattern = program("tap")
    modules = r"((^|/)(tests?|__tests__)/(?!(.*/)?fixtures?/).*|(^|[/.])(tests?|spec))\.[cm]?[jt]sx?$"
    reporter = REPORTERS / "tap.cjs"

    def options(self, job: Job) -> list[str]:
        # Coverage takes longer than most suites. From tap 18 on, a variable turns it off.
        is_old = re.search(r'"tap":\s*"[~^]?1[2-6]\b', job.read(posixpath.normpath(f"{job.directory}/package.json")))
        report = ["--reporter=tap", f"--output-file={job.report}"]
        return [*report, "--no-bail", *(["--no-coverage"] if is_old else []), *map(job.local, job.files)]

    def invoke(self, job: Job) -> Invocation:
        command, variables = super().invoke(job)
        return command, variables | {"TAP_DISABLE_COVERAGE": "1", "TAP_ALLOW_EMPTY_COVERAGE": "1"}

    def read(self, report: bytes, job: Job) -> Iterator[TestResult]:
        return read_tap(report.decode(errors="replace"), job)

    def preamble(self, alias: str, neighbour: str) -> str:
        return (
            self.importing("default", f"t_{alias}", neighbour)
            + f"const {alias} = (...all) => t_{alias}.test(...all);\n"
        )


class Tape(Preloaded):
    name = "tape"
    default = "tape 'test/**/*.js' '*test.js'"
    pattern = program("tape")
    reporter = REPORTERS / "tape.cjs"


class Uvu(Preloaded):
    name = default = "uvu"
    pattern = program("uvu")
    reporter = REPORTERS / "uvu.cjs"

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str]:
        path, text = super().failing_test(beside, name, neighbour)
        return path, f"{text}it_{name}.run();\n"

    def preamble(self, alias: str, neighbour: str) -> str:
        return self.importing("test", alias, neighbour)


RUNNERS = [Vitest(), Jest(), Mocha(), Ava(), Tap(), Tape(), Uvu(), NodeTest()]
