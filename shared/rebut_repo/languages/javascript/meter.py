"""Coverage for JavaScript and TypeScript, from V8 itself, whatever the runner."""

from pathlib import Path

from rebut_repo.languages.base import Invocation, Job
from rebut_repo.languages.coverage import Coverage
from rebut_repo.languages.javascript.runners import JavaScriptRunner
from rebut_repo.languages.meters import Logged, any_test_has, prepended

OWN_VARIABLES = r"(?s)\b(child_process|execa)\b.*\benv\s*:\s*\{(?![^}]*process\.env)"


class V8Meter(Logged):
    scripts = (Path(__file__).with_name("reporters") / "meter.cjs",)
    tool = "Node.js that keeps its NODE_OPTIONS"

    def attach(self, invocation: Invocation, job: Job) -> Invocation:
        return prepended(invocation, "NODE_OPTIONS", f'--require "{job.meter}/meter.cjs"', " ")

    def read(self, log: str, job: Job) -> Coverage:
        found = super().read(log, job)
        built = {job.locate(row.rpartition("\t")[2]) for row in log.split("\n") if row.startswith("unmapped\t")}
        if any(path not in job.paths for path in built):
            found.doubts |= dict.fromkeys(job.watched, "Tests load built code that has no source map.")
        if any_test_has(OWN_VARIABLES, JavaScriptRunner.modules, job):
            found.doubts |= dict.fromkeys(job.watched, "Tests start programs with variables of their own.")
        return found
