"""What Maven and Gradle share: their tests are classes, and all of a module's are compiled before any runs."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import cache

from rebut_repo.languages.base import CompileError, Job, Runner, TestResult, TrialBuild, uncompiled
from rebut_repo.languages.junit import read_cases

NO_TEST = "RebutRunsNoTest"
"""A filter under which a build fetches all that its tests need, and runs none."""
NOT_COMPILED = r"COMPILATION ERROR|Compilation (failed|failure|error)"
ERROR = re.compile(
    r"^(?:\[ERROR\] |e: )(?:file://)?(?P<file>\S.*?\.(?:java|kt)): ?[\[(]?(?P<line>\d+)(?:[,:] ?(?P<column>\d+))?.*"
    r"(?:\n +\S.*)*|^(?P<plain>\S.*?\.(?:java|kt)):(\d+)(?::(\d+))?: error: .*(?:\n.*\n *\^+$)?(?:\n +\S.*)*",
    re.MULTILINE,
)
CRASHED = re.compile(r"The forked VM terminated without|Test Executor \d+' finished with non-zero|SurefireBooterFork")
WHOLE_CLASS = ("", "initializationError", "executionError", "classMethod")
SIGNATURE = re.compile(r"[({][\w\s,.<>$\[\]]*[)}](?=\[|$)")
CLASS = re.compile(r"^(?:@\w+\s+|[a-z]+\s+)*class (\w+)", re.MULTILINE)
FRAMEWORKS = ("org.junit.jupiter.api", "org.testng.annotations", "kotlin.test", "org.junit")


class BuildTool(Runner):
    """Its report is the build's log, and then a folder and its JUnit XML in turn, with a NUL between all."""

    modules = r"((^|/)(tests?|it|\w+Test|test[A-Z]\w*)/.*|Tests?)\.(java|kt|groovy|scala)$"
    trial_build = TrialBuild(
        command=NO_TEST,
        incidental=r"(?!(.*/)?(buildSrc|build-logic|\.mvn)/)((.*/)?src/.*|.*\.(java|kt))",
        excused=NOT_COMPILED,
    )

    def logged(self, command: str, job: Job, collect: str) -> str:
        report = shlex.quote(str(job.report))
        run = f"set -o pipefail; ({command}\n) 2>&1 | tr -d '\\0' | tee {report}"
        return f"{run}; status=$?; {collect} >>{report}; exit $status"

    def read(self, report: bytes, job: Job) -> Iterator[TestResult]:
        output, *parts = report.split(b"\0")
        log = re.sub(r"\x1b\[[\d;]*m", "", output.decode(errors="replace"))
        if "BUILD SUCCESS" not in log and (not parts or re.search(NOT_COMPILED, log)):
            yield from uncompiled(errors(log, job), job)
            return
        if CRASHED.search(log):
            raise ValueError("the tests' virtual machine ended before they did")
        sources = [path for path in job.paths if re.search(self.modules, path)]
        home = cache(lambda folder, name: file_of(name, job.locate(folder), sources, job))
        for folder, xml in zip(parts[::2], parts[1::2], strict=True):
            for case in read_cases(xml):
                group = case.group or "".join(case.suites[-1:])
                classes = group.rpartition(".")[2].split("$")
                names = classes if case.name in (*WHOLE_CLASS, group) else [*classes, SIGNATURE.sub("", case.name)]
                if file := home(folder.decode(errors="replace"), group.partition("$")[0]):
                    yield TestResult.of(file, "::".join(names), case.outcome, case.message)
                else:
                    yield TestResult(f"{group}::{names[-1]}", names[-1], None, case.outcome, case.message)

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str] | None:
        stem, suffix = posixpath.splitext(beside)
        framework = next((each for each in FRAMEWORKS if re.search(rf"\b{each}\.(Test\b|\*|.*Test;)", neighbour)), None)
        framework = FRAMEWORKS[0] if "org.junit.jupiter" in neighbour and not framework else framework
        if suffix not in (".java", ".kt") or not (framework or "TestCase" in neighbour):
            return None
        title = f"{name.capitalize()}{'Tests' if stem.endswith('Tests') else 'Test'}"
        marker, parent = (f"@{framework}.Test", "") if framework else ("", " extends junit.framework.TestCase")
        package = "".join(re.findall(r"^package .*\n", neighbour, re.MULTILINE)[:1])
        if suffix == ".java":
            method = f'{marker} public void test_{name}() {{\n    throw new AssertionError("got 2, want 3");\n  }}'
            text = f"{package}public class {title}{parent} {{\n  {method}\n}}\n"
        else:
            method = f'{marker} fun test_{name}() {{\n    throw AssertionError("got 2, want 3")\n  }}'
            text = f"{package}class {title} {{\n  {method}\n}}\n"
        return posixpath.join(posixpath.dirname(beside), title + suffix), text


def errors(log: str, job: Job) -> Iterator[CompileError]:
    """The errors of javac and kotlinc, as they print them and as Maven and Gradle reword them."""
    for found in ERROR.finditer(log):
        file, line, column = found.group("file", "line", "column") if found["file"] else found.group(4, 5, 6)
        # javac counts a tab as up to eight columns, so its own column is no offset.
        is_exact = "\t" not in "".join(job.read(job.locate(file)).splitlines()[int(line) - 1 : int(line)])
        yield CompileError(job.locate(file), int(line), int(column or 0) if is_exact else 0, found[0])


def file_of(name: str, folder: str, sources: list[str], job: Job) -> str | None:
    """The file of a class, in the module that lies at or above `folder`."""
    package, _, title = name.rpartition(".")

    def nearness(path: str) -> int:
        return len(posixpath.commonpath([path, folder]))

    ending = f"/{name.replace('.', '/')}."
    named = [path for path in sources if ending in f"/{path}"]
    # Kotlin lets a file hold any classes, in any folder.
    others = (path for path in sources if title in CLASS.findall(job.read(path)))
    return max(named or [path for path in others if package in job.read(path)], key=nearness, default=None)


def classes(job: Job) -> list[str]:
    """The simple names of the classes in the job's files."""
    stems = (posixpath.splitext(posixpath.basename(path))[0] for path in job.files)
    names = {*stems, *(name for path in job.files for name in CLASS.findall(job.read(path)))}
    return sorted(filter(str.isidentifier, names))


def setup(build: str, checks: dict[str, str]) -> str:
    """Linters are run once too, to fetch them. What they say does not matter here."""
    steps = [*(check.replace(" --offline", "") for check in checks.values()), build]
    return "; ".join(steps)
