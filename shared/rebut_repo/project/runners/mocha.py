"""Mocha, through `reporters/mocha.cjs`."""

import json

from rebut_repo.project.runners.javascript import JavaScriptRunner
from rebut_repo.project.runners.runner import JUNIT, Invocation, Job


class Mocha(JavaScriptRunner):
    name = package = default = "mocha"
    pattern = r"(?<![\w.-])(?:_|ts-)?mocha(?:\.js)?(?![\w./-])"

    def invoke(self, job: Job) -> Invocation:
        if JUNIT in job.command:
            return Invocation(job.command)
        command = self.extend(job.command, "--reporter", job.reporters / "mocha.cjs")
        only = json.dumps([str(job.root / path) for path in job.files])
        return Invocation(command, {"MOCHA_REPORT": str(job.report), "MOCHA_ONLY": only})
