"""unittest, which writes no report, so `reporters/run_unittest.py` stands in for `-m unittest`."""

import json
import posixpath
import re
import shlex

from rebut_repo.project.runners import python
from rebut_repo.project.runners.runner import JUNIT, Commands, Invocation, Job, Runner, Survey


class Unittest(Runner):
    name = "unittest"
    pattern = r"-m +unittest\b"

    async def detect(self, survey: Survey) -> Commands | None:
        project = await python.PythonProject.find(survey)
        if not project or not project.tests or project.mentions(r"\bpytest\b|^(async )?def test_"):
            return None
        if any(posixpath.basename(path) in ("conftest.py", "pytest.ini") for path in survey.paths):
            return None
        start = discovery(project.tests, survey)
        if start is None or not project.mentions(r"\bTestCase\b|AsyncioTestCase\b"):
            return None
        setup = "" if project.needs_nothing() else project.setup()
        return Commands(setup, f"{project.python} -m unittest{start}", project.origin)

    def collects(self, path: str) -> bool:
        return re.search(r"(^|/)test[^/]*\.py$", path) is not None

    def invoke(self, job: Job) -> Invocation:
        if JUNIT in job.command:
            return Invocation(job.command)
        only = json.dumps([[job.local(path) for path in job.files], [test.name for test in job.tests]])
        script = shlex.join([str(job.reporters / "run_unittest.py"), str(job.report), only])
        return Invocation(re.sub(self.pattern, lambda _: script, job.command))

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str]:
        return python.failing_test(beside, name)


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
