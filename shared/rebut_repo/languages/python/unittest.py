"""unittest, which writes no report, so `reporters/run_unittest.py` stands in for `-m unittest`."""

import json
import posixpath
import re
import shlex
from functools import partial
from pathlib import Path

from rebut_repo.languages.base import Commands, Invocation, Job, Survey
from rebut_repo.languages.python.project import PythonProject, PythonRunner
from rebut_repo.languages.python.setup_command import setup_command


class Unittest(PythonRunner):
    name = "unittest"
    pattern = r"-m +unittest\b"
    modules = r"(^|/)test[^/]*\.py$"
    reporter = Path(__file__).with_name("reporters") / "run_unittest.py"

    async def detect(self, survey: Survey) -> Commands | None:
        project = await PythonProject.find(survey)
        if not project or not project.tests or project.mentions(r"\bpytest\b|^(async )?def test_"):
            return None
        if any(posixpath.basename(path) in ("conftest.py", "pytest.ini") for path in survey.paths):
            return None
        start = discovery(project.tests, survey)
        if start is None or not project.mentions(r"\bTestCase\b|AsyncioTestCase\b"):
            return None
        setup = "" if project.needs_nothing() else setup_command(project)
        return Commands(setup, f"{project.python} -m unittest{start}", project.origin, checks=project.checks)

    def invoke(self, job: Job) -> Invocation:
        only = json.dumps([[job.local(path) for path in job.files], [test.name for test in job.tests]])
        script = shlex.join([str(job.reporter), str(job.report), only])
        return re.sub(self.pattern, partial(self.launcher, script), job.command), {}

    def launcher(self, script: str, call: re.Match[str]) -> str:
        """What takes the place of the call to the runner."""
        return script


def discovery(tests: list[str], survey: Survey) -> str | None:
    """The arguments with which unittest finds every one of the tests, if there are any such."""

    def reaches(start: str, test: str) -> bool:
        folder = posixpath.dirname(test)
        while folder != start and f"{folder}/__init__.py" in survey.paths:
            folder = posixpath.dirname(folder)
        return folder == start and posixpath.basename(test).startswith("test")

    if all(reaches("", test) for test in tests):
        return ""
    start = posixpath.commonpath([posixpath.dirname(test) for test in tests])
    if all(reaches(start, test) for test in tests) and f"{start}/__init__.py" not in survey.paths:
        return f" discover -s {shlex.quote(start)}"
    return None
