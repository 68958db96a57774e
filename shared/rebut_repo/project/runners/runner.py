"""What a test runner must tell Rebut. `Runner` itself stands for any command that writes JUnit XML."""

import json
import posixpath
import re
import shlex
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from rebut_repo.project.file_kinds import TEST_MODULE
from rebut_repo.project.results import Outcome, TestResult
from rebut_repo.project.runners.junit_xml import read_cases
from rebut_schemas.base import Model

JUNIT = "{junit}"
REST_OF_COMMAND = r"""(?:"[^"]*"|'[^']*'|[^;&|<>\n)"'])*?(?=\s*(?:[;&|\n)]|\d?[<>]|$))"""


@dataclass(frozen=True)
class Survey:
    """A commit, as detection sees it. Paths start at the project's directory."""

    paths: Collection[str]
    read: Callable[[list[str]], Awaitable[dict[str, bytes]]]
    has_program: Callable[[str], bool]


@dataclass(frozen=True)
class Commands:
    setup: str
    test: str
    origin: str
    """The files that they were drawn from."""


@dataclass(frozen=True)
class Job:
    """One run of the tests. Paths start at the top of the repository."""

    command: str
    directory: str
    paths: Collection[str]
    read: Callable[[str], str]
    files: Sequence[str]
    """The files to run. With none, all are run."""
    tests: Sequence[TestResult]
    """The tests to run, where not even those whole files are wanted."""
    root: Path
    """The checkout. This path and the next three are as the command sees them."""
    home: Path
    report: Path
    reporters: Path

    def local(self, path: str) -> str:
        return posixpath.relpath(path, self.directory)

    def locate(self, path: str) -> str:
        """The repository's name for a file that the runner named."""
        return posixpath.relpath(self.root / self.directory / path.removeprefix("file://"), self.root)


@dataclass(frozen=True)
class Invocation:
    command: str
    env: dict[str, str] = field(default_factory=dict)


class Row(Model):
    """A test, as Rebut's own reporters write it."""

    file: str
    name: str
    outcome: Outcome
    message: str


class Runner:
    name = "JUnit XML"
    pattern = r"(?!)"
    """Finds the runner in a command."""
    warm_up = ""
    """Runs after set-up, to fill the caches that tests will find read-only. It may fail."""

    async def detect(self, survey: Survey) -> Commands | None:
        return None

    def recognises(self, command: str) -> bool:
        return re.search(self.pattern, command) is not None

    def collects(self, path: str) -> bool:
        return TEST_MODULE.match(posixpath.basename(path)) is not None

    def invoke(self, job: Job) -> Invocation:
        """The command, made to write its report and, as far as it can be, to run only what the job asks for."""
        return Invocation(job.command)

    def read(self, report: bytes, job: Job) -> Iterator[TestResult]:
        """Reads the list that the scripts in `reporters` write. Raises ValueError for a malformed report."""
        for row in TypeAdapter(list[Row]).validate_python(json.loads(report)):
            yield TestResult.of(job.locate(row.file), row.name, row.outcome, row.message)

    def read_junit(self, report: bytes, job: Job) -> Iterator[TestResult]:
        for case in read_cases(report):
            named = (job.locate(each) for each in (case.file, case.group, case.name, *case.suites) if each)
            file = next((path for path in named if path in job.paths), None)
            if not case.name:
                suite = "::".join(case.suites) or file or "the test suite"
                yield TestResult(suite, suite.rpartition("::")[2], file, case.outcome, case.message)
            elif file and file == job.locate(case.name) and case.group in ("", "test"):
                # Node reports a file itself when it has no tests, or when its process fails.
                if case.outcome == "failed":
                    yield TestResult.of(file, "", "unloadable", case.message)
            else:
                # Node names every class "test", and tells its tests apart by their suites.
                parts = [*case.suites, case.name] if case.group in ("", "test") else [case.group, case.name]
                yield TestResult("::".join(parts), case.name, file, case.outcome, case.message)

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str] | None:
        """The path and text of a failing test, to be collected like the file `beside`, whose text is `neighbour`."""
        return None

    def extend(self, command: str, *arguments: str | Path) -> str:
        """Adds arguments to the runner's part of a shell command."""
        more = shlex.join(map(str, arguments))
        return re.sub(f"(?:{self.pattern}){REST_OF_COMMAND}", lambda found: f"{found[0]} {more}", command)
