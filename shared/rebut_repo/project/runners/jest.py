"""Jest and Vitest, which write the same JSON report. Their JUnit reporters lose the files that cannot load."""

import json
import re
from collections.abc import Iterator

from rebut_repo.project.results import Outcome, TestResult
from rebut_repo.project.runners.javascript import JavaScriptRunner
from rebut_repo.project.runners.runner import JUNIT, Invocation, Job
from rebut_schemas.base import Model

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
    name = package = default = "jest"
    pattern = r"(?<![\w.-])jest(?:\.js)?(?![\w./-])"

    def options(self, job: Job) -> list[str]:
        return ["--json", f"--outputFile={job.report}", *(["--runTestsByPath"] if job.files else [])]

    def invoke(self, job: Job) -> Invocation:
        if JUNIT in job.command:
            return Invocation(job.command)
        return Invocation(self.extend(job.command, *self.options(job), *map(job.local, job.files)), {"CI": "true"})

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
        return (
            f'import {{ it as {alias} }} from "@jest/globals";\n' if re.search("from .@jest/globals", neighbour) else ""
        )


class Vitest(Jest):
    name = package = "vitest"
    default = "vitest run"
    pattern = r"(?<![\w.-])vitest(?:\.mjs)?(?![\w./-])"

    def options(self, job: Job) -> list[str]:
        return ["--reporter=default", "--reporter=json", f"--outputFile.json={job.report}"]

    def preamble(self, alias: str, neighbour: str) -> str:
        return f'import {{ it as {alias} }} from "vitest";\n'
