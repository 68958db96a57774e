"""Node's own test runner, through `reporters/node.cjs`. Its JUnit reporter does not name the files."""

import re
import shlex

from rebut_repo.project.manifests import Table
from rebut_repo.project.runners.javascript import JavaScriptRunner
from rebut_repo.project.runners.runner import JUNIT, Invocation, Job, Survey


class NodeTest(JavaScriptRunner):
    name = "node:test"
    default = "node --test"
    pattern = r"\b(?:node|tsx)\b[^;&|]* --test(?![\w-])"

    def fits(self, package: Table, survey: Survey) -> bool:
        return bool(package) or any(map(self.collects, survey.paths))

    def invoke(self, job: Job) -> Invocation:
        if JUNIT in job.command:
            return Invocation(job.command)
        command = re.sub(r" --test-reporter(-destination)?[= ]\S+", "", job.command).strip()
        if command.endswith("--test") and job.files:
            command = self.extend(command, *(f"./{job.local(path)}" for path in job.files))
        reporters = {"spec": "stdout", job.reporters / "node.cjs": job.report}
        options = shlex.join(
            word
            for name, to in reporters.items()
            for word in (f"--test-reporter={name}", f"--test-reporter-destination={to}")
        )
        return Invocation(re.sub(self.pattern, lambda found: f"{found[0]} {options}", command))

    def preamble(self, alias: str, neighbour: str) -> str:
        if re.search(r"^import\b", neighbour, re.MULTILINE):
            return f'import {{ it as {alias} }} from "node:test";\n'
        return f'const {{ it: {alias} }} = require("node:test");\n'
