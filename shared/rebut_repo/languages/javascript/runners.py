"""The runners of JavaScript. None uses its own JUnit reporter: those lose the files that cannot load, or all names."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from rebut_repo.languages.base import Invocation, Job, Outcome, Survey, TestResult
from rebut_repo.languages.javascript.package import JavaScriptRunner
from rebut_repo.languages.manifests import Table
from rebut_schemas.base import Model

REPORTERS = Path(__file__).with_name("reporters")
OUTCOMES: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}
COLOUR = re.compile(r"\x1b\[[\d;]*m")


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
    pattern = r"(?<![\w.-])jest(?:\.js)?(?![\w./-])"

    def options(self, job: Job) -> list[str]:
        return ["--json", f"--outputFile={job.report}", *(["--runTestsByPath"] if job.files else [])]

    def invoke(self, job: Job) -> Invocation:
        return self.extend(job.command, *self.options(job), *map(job.local, job.files)), {"CI": "true"}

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
    pattern = r"(?<![\w.-])vitest(?:\.mjs)?(?![\w./-])"

    def options(self, job: Job) -> list[str]:
        return ["--reporter=default", "--reporter=json", f"--outputFile.json={job.report}"]

    def preamble(self, alias: str, neighbour: str) -> str:
        return f'import {{ it as {alias} }} from "vitest";\n'


class Mocha(JavaScriptRunner):
    name = default = "mocha"
    pattern = r"(?<![\w.-])(?:_|ts-)?mocha(?:\.js)?(?![\w./-])"
    reporter = REPORTERS / "mocha.cjs"

    def invoke(self, job: Job) -> Invocation:
        only = json.dumps([str(job.root / path) for path in job.files])
        return self.extend(job.command, "--reporter", job.reporter), {
            "MOCHA_REPORT": str(job.report),
            "MOCHA_ONLY": only,
        }


class NodeTest(JavaScriptRunner):
    name = "node:test"
    default = "node --test"
    pattern = r"\b(?:node|tsx)\b[^;&|]* --test(?![\w-])"
    reporter = REPORTERS / "node.cjs"

    async def fits(self, package: Table, survey: Survey) -> bool:
        """Whether the tests import it, or a package has none yet."""
        tests = await survey.read([path for path in survey.paths if re.search(self.modules, path)][:20])
        return any(b"node:test" in text for text in tests.values()) if tests else bool(package)

    def invoke(self, job: Job) -> Invocation:
        command = re.sub(r" --test-reporter(-destination)?[= ]\S+", "", job.command).strip()
        if command.endswith("--test") and job.files:
            command = self.extend(command, *(f"./{job.local(path)}" for path in job.files))
        own = shlex.join([f"--test-reporter={job.reporter}", f"--test-reporter-destination={job.report}"])
        options = f"--test-reporter=spec --test-reporter-destination=stdout {own}"
        return re.sub(self.pattern, lambda found: f"{found[0]} {options}", command), {}

    def preamble(self, alias: str, neighbour: str) -> str:
        if re.search(r"^import\b", neighbour, re.MULTILINE):
            return f'import {{ it as {alias} }} from "node:test";\n'
        return f'const {{ it: {alias} }} = require("node:test");\n'
