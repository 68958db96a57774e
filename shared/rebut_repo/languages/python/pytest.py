"""pytest, through its own JUnit XML."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from rebut_repo.languages.base import JUNIT, Commands, Invocation, Job, Survey, TestResult
from rebut_repo.languages.junit import JUnit, read_cases
from rebut_repo.languages.meters import prepended
from rebut_repo.languages.python.django import settings_for_pytest
from rebut_repo.languages.python.project import PythonProject, PythonRunner
from rebut_repo.languages.python.setup_command import setup_command

SELECTION_CHARS = 60_000
LONE_MODULE = re.compile(r"^test\.py$|(^|/)tests\.py$")
# pytest rewrites the assertions of every package that has a plugin, and Hypothesis builds tables of Unicode. Each
# takes seconds, in every new checkout, unless set-up has left the result.
WARM_UP = """[[ $(command -v python3) == "$PWD"/* ]] || exit
export HYPOTHESIS_STORAGE_DIRECTORY=~/.hypothesis
cd "$(mktemp -d)" && cat > test_plugins.py <<'END' && timeout 120 python3 -m pytest -q
from contextlib import suppress
from importlib.metadata import distributions

for package in distributions():
    if any(entry.group == "pytest11" for entry in package.entry_points):
        for file in package.files or ():
            if file.parts[1:] == ("__init__.py",):
                with suppress(Exception):
                    __import__(file.parts[0])

def test_unicode():
    from hypothesis import find, settings, strategies
    find(strategies.text(), bool, settings=settings(database=None))
END
"""


class Pytest(PythonRunner, JUnit):
    name = "pytest"
    can_be_terse = True
    warm_up = WARM_UP
    reporter = Path(__file__).with_name("reporters") / "quick"
    modules = rf"(^|/)(test_[^/]*|[^/]*_test)\.py$|{LONE_MODULE.pattern}"
    pattern = r"(?<![\w.-])py\.?test(?![\w./-])"

    async def detect(self, survey: Survey) -> Commands | None:
        project = await PythonProject.find(survey)
        if not project:
            return None
        # pytest passes over a lone test.py or tests.py unless it is named.
        named = project.tests if all(map(LONE_MODULE.search, project.tests)) else []
        test = f"{project.python} {shlex.join(['-m', 'pytest', *named])}"
        tools = ["pytest"]
        if settings := settings_for_pytest(project):
            test, tools = f"DJANGO_SETTINGS_MODULE={settings} {test}", ["pytest", "pytest-django"]
        return Commands(setup_command(project, *tools), test, project.origin, checks=project.checks)

    def invoke(self, job: Job) -> Invocation:
        # A variable reaches pytest even through a script or a Makefile.
        selection = self.selection(job)
        options = ["--continue-on-collection-errors", "--maxfail=0", *selection]
        options += ["--tb=line"] if job.terse else []
        command = self.extend(job.command, "--maxfail=0")
        if JUNIT not in command:
            command = self.extend(command, f"--junitxml={job.report}")
            options.append(f"--junitxml={job.report}")
        variables = {"PYTEST_ADDOPTS": shlex.join(options), "HYPOTHESIS_STORAGE_DIRECTORY": f"{job.home}/.hypothesis"}
        # A script or a command that reads PYTHONPATH may act otherwise once it is set.
        if selection and self.recognises(command) and not re.search(r"\$\{?PYTHONPATH", command):
            focus = json.dumps({str(job.root / path): names for path, names in job.focus.items()})
            variables |= {"REBUT_FOCUS": focus} if len(focus) < SELECTION_CHARS else {}
            return prepended((command, variables), "PYTHONPATH", str(job.reporter), ":")
        return command, variables

    def selection(self, job: Job) -> list[str]:
        """Options that leave the other tests out, since paths that are added would only join those in the command."""
        if not job.files:
            return []
        others = (path for path in job.paths if re.search(self.modules, path) and path not in job.files)
        options = [f"--ignore={job.root / path}" for path in others]
        names = sorted({test.name.partition("[")[0] for test in job.tests})
        if names and all(name.isidentifier() for name in names):
            options += ["-k", " or ".join(names)]
        return options if sum(map(len, options)) < SELECTION_CHARS else []

    def read(self, report: bytes, job: Job) -> Iterator[TestResult]:
        modules = dotted_names(job)
        for _, group, name, _, outcome, message in read_cases(report):
            if not group:
                file = modules.get(name, name or "the test suite")
                yield TestResult.of(file, "", "unloadable" if outcome == "failed" else outcome, message)
                continue
            parts = group.split(".")
            cut = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in modules), 0)
            found = modules.get(".".join(parts[:cut]))
            yield TestResult(
                "::".join([found, *parts[cut:], name] if found else [group, name]), name, found, outcome, message
            )


def dotted_names(job: Job) -> dict[str, str]:
    """Files by the names that the report gives them, which start at whichever folder pytest took for its root."""
    names = {}
    paths = [path for path in job.paths if path.endswith((".py", ".rst", ".txt", ".md"))]
    for path in sorted(paths, key=lambda path: path.count("/"), reverse=True):
        parts = path.removesuffix(".py").split("/")
        names.update({".".join(parts[start:]): path for start in range(len(parts))})
    inside = (path for path in paths if path.startswith(f"{job.directory}/"))
    return names | {job.local(path).removesuffix(".py").replace("/", "."): path for path in inside}
