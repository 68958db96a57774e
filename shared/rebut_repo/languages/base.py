"""What a language and a test runner must tell Rebut."""

import json
import posixpath
import re
import shlex
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import translate
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from rebut_repo.languages.coverage import Coverage
from rebut_repo.languages.manifests import Table
from rebut_repo.languages.toolchains import Toolchain
from rebut_schemas.base import Model

JUNIT = "{junit}"
REST_OF_COMMAND = r"""(?:"[^"]*"|'[^']*'|[^;&|<>\n)"'])*?(?=\s*(?:[;&|\n)]|\d?[<>]|$))"""

Outcome = Literal["passed", "failed", "unloadable", "skipped"]
Invocation = tuple[str, dict[str, str]]
"""A shell command, and its variables."""
Focus = Mapping[str, Sequence[str]]
"""By file, the names of the only tests in it that are needed. A runner may leave out the others."""


class CompileError(NamedTuple):
    file: str
    line: int
    column: int
    """Both count from 1. A column that the compiler does not give is 0."""
    message: str


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    id: str
    name: str
    """The last part of the id."""
    file: str | None
    """From the top of the repository."""
    outcome: Outcome
    message: str = ""
    """Why it failed, or was skipped."""
    errors: tuple[CompileError, ...] = ()
    """Of a file that stopped the build. The verifier sets aside the tests in which they lie, and runs the rest."""

    @classmethod
    def of(cls, file: str, name: str, outcome: Outcome, message: str = "") -> "TestResult":
        """With no name, the result is about the whole file."""
        return cls(f"{file}::{name}" if name else file, name.rpartition("::")[2] or file, file, outcome, message)


class Survey(NamedTuple):
    """A commit, as detection sees it. Paths start at the project's directory."""

    paths: Collection[str]
    read: Callable[[list[str]], Awaitable[dict[str, bytes]]]
    """Also takes paths that lead up, with `../`."""
    which: Callable[[str], Path | None]
    """A program on the sandbox's PATH."""
    as_of: date | None = None
    """The day whose releases a project with no lock file is to get, if not the newest."""

    def has_program(self, name: str) -> bool:
        return bool(self.which(name))


class Commands(NamedTuple):
    setup: str
    test: str
    origin: str
    """The files that they were drawn from."""
    further_steps: Sequence[tuple["Runner", str]] = ()
    """The other steps of the project's test script that run tests. Each becomes a suite."""
    checks: Mapping[str, str] = {}
    """The project's linters and type checkers, by name. One that is named after a lock file fails if that is stale."""


class Manner(NamedTuple):
    """What is wanted of a run besides its results."""

    terse: bool = False
    """Nobody will read its tracebacks, so a runner may save the time that they take."""
    watched: Mapping[str, Sequence[int]] = {}
    """By file, the first lines of the statements whose coverage is wanted."""
    compiles: bool = False
    """Reruns will follow, so Python may leave its bytecode for them."""
    focus: Focus = {}


class Job(NamedTuple):
    """One run of the tests. Paths start at the top of the repository."""

    command: str
    directory: str
    paths: Collection[str]
    read: Callable[[str], str]
    root: Path
    """The checkout. This path and the next three are as the command sees them."""
    home: Path
    report: Path
    reporter: Path
    files: Sequence[str] = ()
    """The files to run. With none, all are run."""
    tests: Sequence[TestResult] = ()
    """The tests to run, where not even those whole files are wanted."""
    focus: Focus = {}
    terse: bool = False
    watched: Mapping[str, Sequence[int]] = {}
    meter: Path = Path()

    def local(self, path: str) -> str:
        return posixpath.relpath(path, self.directory)

    def locate(self, path: str) -> str:
        """The repository's name for a file that the runner named."""
        return posixpath.relpath(self.root / self.directory / path.removeprefix("file://"), self.root)


class Row(Model):
    """A test, as Rebut's own reporters write it."""

    file: str
    name: str
    outcome: Outcome
    message: str


class CoverageMeter:
    """Takes the coverage of a job's `watched` lines. It works in the job's `meter` folder, and leaves a `log` there."""

    scripts: tuple[Path, ...] = ()
    """They are copied to the folder, beside `root`, and `watched` with a row of lines and a path for each file."""
    tool = ""
    """What has to be there for it to work."""

    def attach(self, invocation: Invocation, job: Job) -> Invocation:
        raise NotImplementedError

    def read(self, log: str, job: Job) -> Coverage:
        """Raises ValueError or LookupError for a malformed log."""
        raise NotImplementedError


class TrialBuild(NamedTuple):
    """A set-up that builds the project only to learn what to fetch, and so is not repeated for other source."""

    command: str
    """A word that only such a set-up holds."""
    incidental: str
    """Matches the files that it reads only to build them."""
    excused: str
    """Finds, in its output, that the source did not compile. That is for the tests to say, and fails no set-up."""

    def excuses(self, output: bytes) -> bool:
        return re.search(self.excused, output.decode(errors="replace")) is not None


class Runner:
    name: str
    pattern = r"(?!)"
    """Finds the runner in a command."""
    modules = ""
    """Finds the paths from which it collects tests. By default, they are those that any language names as tests."""
    can_be_terse = False
    """Whether it leaves out tracebacks when a job asks for that."""
    warm_up = ""
    """Runs after set-up, to fill the caches that tests will find read-only. It may fail."""
    trial_build: TrialBuild | None = None
    reporter: Path | None = None
    """A script that the sandbox shows as the job's `reporter`. It writes a list of rows, in JSON."""
    plants_inside = False
    """Whether the text of `failing_test` can be added to the end of another test file."""

    async def detect(self, survey: Survey) -> Commands | None:
        return None

    def recognises(self, command: str) -> bool:
        return re.search(self.pattern, command) is not None

    def invoke(self, job: Job) -> Invocation:
        """The command, made to write its report and, as far as it can be, to run only what the job asks for."""
        return job.command, {}

    def read(self, report: bytes, job: Job) -> Iterator[TestResult]:
        """The results in a report. Raises ValueError for a malformed one."""
        for row in TypeAdapter(list[Row]).validate_python(json.loads(report)):
            yield TestResult.of(job.locate(row.file), row.name, row.outcome, row.message)

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str] | None:
        """The path and text of a failing test, to be collected like the file `beside`, whose text is `neighbour`."""
        return None

    def extend(self, command: str, *arguments: str | Path) -> str:
        """Adds arguments to the runner's part of a shell command."""
        more = shlex.join(map(str, arguments))
        return re.sub(f"(?:{self.pattern}){REST_OF_COMMAND}", lambda found: f"{found[0]} {more}", command)


def uncompiled(errors: Iterable[CompileError], job: Job) -> list[TestResult]:
    """A result for each file that stopped a build. Raises ValueError if none of the repository's did."""
    files: dict[str, dict[tuple[int, int], CompileError]] = {}
    for error in errors:
        if error.file in job.paths:
            files.setdefault(error.file, {}).setdefault((error.line, error.column), error)
    if not files:
        raise ValueError("the build failed before any test ran")
    return [
        TestResult(file, file, file, "unloadable", "\n".join(each.message for each in its.values()), (*its.values(),))
        for file, its in files.items()
    ]


class InlineTest(NamedTuple):
    """Bytes of a source file that belong to the tests."""

    start: int
    end: int
    owner: str
    """Names its module or item. Tests with one owner are moved between two versions of a file together."""
    places: tuple[str, ...]
    """Where it goes in another version: at the first of these that the outline has."""
    example: str = ""
    """If it is an example in documentation, the last part of its id. Who writes source may add one."""
    module: str = ""
    """If it only declares a module of tests that has its own file, that module's name."""


class Outline(NamedTuple):
    tests: list[InlineTest]
    """In the order of the text."""
    places: dict[str, int]
    """Offsets, by names that stay the same when the file is edited."""


class Format(NamedTuple):
    """A manifest that holds runner settings as well as dependencies."""

    parse: Callable[[str], Table]
    write: Callable[[Table], str]
    settings: str
    """The keys of the runner's and the usual checks' settings, such as `scripts/*test*`."""


class Language(NamedTuple):
    """Each text is a list with spaces between. Names of files are globs, and `~/` starts a path in the home folder."""

    runners: Sequence[Runner]
    suffixes: str
    test_files: str
    manifests: str
    programs: str
    """Its toolchain. The sandbox shows the installation of each one that is on the PATH."""
    project_files: str = ""
    """The manifests that make a folder a project. With none, only the top of a repository is looked at."""
    nested_projects: Literal["together", "if tested", "apart"] = "together"
    """Whether a project's test command also runs the projects inside it: always, if it has tests itself, or never."""
    workspace_setup: Callable[[Survey, str], Awaitable[str | None]] | None = None
    """The set-up of the surveyed folder, if that is a workspace and the path is one of its members."""
    workspace_checks: Callable[[Survey], Awaitable[Mapping[str, str]]] | None = None
    """The checks of such a workspace, which are made once for all its members."""
    source_folders: str = ""
    test_folders: str = ""
    """Patterns for paths that make one of its files source or a test, whatever the file's name."""
    test_support: str = ""
    settings: str = ""
    formats: Mapping[str, Format] = {}
    runner_modules: str = ""
    """Modules that, at the top of a project, would be loaded in place of the runner."""
    package_files: str = ""
    """The stems of files that go by the name of their folder."""
    litter: str = ""
    """What running a project leaves behind. It is no part of a change, even where no .gitignore says so."""
    inline_scripts: Callable[[str, Survey], Awaitable[str]] | None = None
    """Puts the scripts that a manifest defines in place of a command's calls to them."""

    toolchain: Callable[[Survey], Awaitable[Toolchain | None]] | None = None
    """The interpreter or runtime that a project wants in place of that on the PATH. Raises if there is none."""
    version_command: str = ""
    """Prints the name and version of the toolchain in use."""
    stores: str = ""
    """Where its version managers install, as VARIABLE=default under the home folder."""
    variables: Mapping[str, str] = {}
    """For every command. In a value, `~` stands for the command's home folder."""
    index_variables: str = ""
    """Patterns for the operator's variables that tell set-up where packages are."""
    index_probes: Sequence[str] = ()
    """Commands that, in an empty folder, fetch one small package. Any set-up may reach the hosts that they use."""
    second_try: Callable[[str, bytes], str | None] | None = None
    """From a failed set-up and its output, one that does without what fails, and lists that in a last line of JSON."""
    dependencies: str = ""
    """Folders that set-up fills and tests only read, by their name or, as in `*/pyvenv.cfg`, by a file in them."""
    program_folders: str = ""
    """Where installed programs lie inside those."""
    scratch: str = ""
    """Folders inside those, to which tools insist on writing."""
    discarded: str = ""
    """What set-up leaves and nothing needs."""
    inert: str = ""
    """What set-up makes that is the same whatever the source says, named as `dependencies` are."""
    link_copies: Callable[[list[Path], Path, Path, Collection[str]], set[str]] | None = None

    meter: CoverageMeter | None = None

    row: str = ""
    """Patterns for the id of one row of a test. Their group is the id of the test."""
    package_tests: str = ""
    """A pattern for the names of tests whose ids start with their folder, and not with their file."""

    grammars: Mapping[str, str] = {}
    """By suffixes, the function that gives the tree-sitter grammar. With none, there are no findings or mutants."""
    nodes: Mapping[str, str] = {}
    """The grammar's node types, by role: those that Python's has, and `comment` if that has another name."""
    idioms: Mapping[str, str] = {}
    """Patterns for the code that findings look for, by the names under which the verifier asks `syntax.idiom`."""
    empty_statement: bytes = b";"
    negation: str = "!({})"
    nothing: str = ""
    """The value that a mutant returns in place of any other."""
    has_doctests: bool = False
    outline: Callable[[bytes], Outline] | None = None
    """Finds the tests inside a source file. They count as tests in every run and finding, and in the roles' rights."""
    line_comment: bytes = b"//"


def globs(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))
