"""What a test runner must tell Rebut. `Runner` itself stands for any command that writes JUnit XML."""

import json
import posixpath
import re
import shlex
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from rebut_repo.project.file_kinds import TEST_MODULE
from rebut_repo.project.results import Outcome, TestResult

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
        """Reads what the scripts in `reporters` write: a line of JSON for each test."""
        for line in report.splitlines():
            row = json.loads(line)
            yield TestResult.of(job.locate(row["file"]), row["name"], row["outcome"], row["message"])

    def read_junit(self, report: bytes, job: Job) -> Iterator[TestResult]:
        for case, suites in junit_cases(ElementTree.fromstring(report)):
            name, group = case.get("name", ""), case.get("classname", "")
            named = (job.locate(each) for each in (case.get("file"), group, name, *suites) if each)
            file = next((path for path in named if path in job.paths), None)
            outcome, message = junit_outcome(case)
            if file and file == job.locate(name):
                if outcome == "failed":
                    yield TestResult.of(file, "", "unloadable", message)
            else:
                # Node names every class "test", and tells its tests apart by their suites.
                parts = [*suites, name] if group in ("", "test") else [group, name]
                yield TestResult("::".join(parts), name, file, outcome, message)

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str] | None:
        """The path and text of a failing test, to be collected like the file `beside`, whose text is `neighbour`."""
        return None

    def extend(self, command: str, *arguments: str | Path) -> str:
        """Adds arguments to the runner's part of a shell command."""
        more = shlex.join(map(str, arguments))
        return re.sub(f"(?:{self.pattern}){REST_OF_COMMAND}", lambda found: f"{found[0]} {more}", command)


def junit_cases(
    element: ElementTree.Element, suites: tuple[str, ...] = ()
) -> Iterator[tuple[ElementTree.Element, tuple[str, ...]]]:
    if element.tag == "testcase":
        yield element, suites
        return
    if element.tag == "testsuite" and element.get("name"):
        suites = (*suites, element.attrib["name"])
    for child in element:
        yield from junit_cases(child, suites)


def junit_outcome(case: ElementTree.Element) -> tuple[Outcome, str]:
    for child in case:
        if child.tag in ("failure", "error"):
            summary, detail = child.get("message", ""), child.text or ""
            return "failed", detail if detail.lstrip().startswith(summary) else f"{summary}\n{detail}"
    skipped = case.find("skipped")
    return ("passed", "") if skipped is None else ("skipped", skipped.get("message", ""))
