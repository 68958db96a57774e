"""Jest and Vitest, which write the same JSON report. Their JUnit reporters lose the files that cannot load."""

import json
import re
from collections.abc import Iterator

from rebut_repo.project.results import Outcome, TestResult
from rebut_repo.project.runners.javascript import JavaScriptRunner
from rebut_repo.project.runners.runner import JUNIT, Invocation, Job

OUTCOMES: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}
COLOUR = re.compile(r"\x1b\[[\d;]*m")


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
        for module in json.loads(report)["testResults"]:
            file = job.locate(module["name"])
            results = [
                TestResult.of(
                    file,
                    " > ".join(filter(None, [*test["ancestorTitles"], test["title"]])),
                    OUTCOMES.get(test["status"], "skipped"),
                    COLOUR.sub("", "\n".join(test.get("failureMessages") or [])),
                )
                for test in module["assertionResults"]
            ]
            yield from results
            if module["status"] == "failed" and not any(result.outcome == "failed" for result in results):
                yield TestResult.of(file, "", "failed" if results else "unloadable", COLOUR.sub("", module["message"]))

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
