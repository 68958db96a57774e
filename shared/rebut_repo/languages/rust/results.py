"""Reads what `cargo test` prints. Stable Rust has no other report of its tests."""

import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from rebut_repo.languages.base import CompileError, Job, Outcome, TestResult, uncompiled
from rebut_repo.languages.rust.outline import DOC

BUILT = re.compile(r'^\{"reason":"build-finished","success":(true|false)\}$', re.MULTILINE)
ARTIFACT = re.compile(r'^\{"reason":"compiler-artifact".*', re.MULTILINE)
ERROR = re.compile(r"^error\b.*\n *--> (.+):(\d+):(\d+)\n(?:.+\n)*", re.MULTILINE)
TARGET = re.compile(r"^ +(?:Running .*\((.+)\)|Doc-tests \S+)$", re.MULTILINE)
TEST = re.compile(
    r"test (\S+|.+? \(line \d+\))(?: - should panic| - compile(?: fail)?)? \.\.\. (?:(ignored.*)$)?", re.M
)
TOTALS = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored", re.MULTILINE)
EXAMPLE = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")


def read(log: str, job: Job) -> Iterator[TestResult]:
    """Raises ValueError where a test program ended before its tests did."""
    building, built, running = (*BUILT.split(log, maxsplit=1), "", "")[:3]
    if built != "true":
        errors = (CompileError(find(each[1], job), int(each[2]), int(each[3]), each[0]) for each in ERROR.finditer(log))
        yield from uncompiled(errors, job)
        return
    artifacts = map(json.loads, ARTIFACT.findall(building + running))
    roots: dict[str, str] = {
        posixpath.basename(each.get("executable") or ""): each["target"]["src_path"] for each in artifacts
    }
    _, *sections = TARGET.split(running)
    for program, section in zip(sections[::2], sections[1::2], strict=True):
        if program is None:
            yield from sorted_examples(section, job)
        elif re.search(r"^running \d+ tests?$", section, re.MULTILINE):
            root = job.locate(roots.get(posixpath.basename(program), program))
            for name, outcome, message in outcomes(section):
                yield TestResult.of(*home(root, name.split("::"), job), outcome, message)
        elif root := roots.get(posixpath.basename(program), ""):
            # A program with a harness of its own is one test, which passes by its exit code.
            failed = re.search(r"^error: test failed", section, re.MULTILINE)
            yield TestResult.of(job.locate(root), "main", *(("failed", section) if failed else ("passed", "")))


def outcomes(section: str) -> Iterator[tuple[str, Outcome, str]]:
    """A child process may print between a test's name and its `ok`, so failures are taken from the list at the end."""
    for run in re.split(r"^(?=running \d+ tests?$)", section, flags=re.MULTILINE)[1:]:
        if not (totals := TOTALS.findall(run)):
            raise ValueError(f"a test program ended before its tests did: {run[-200:]}")
        progress, *details = re.split(r"^(?:failures|successes):$", run, flags=re.MULTILINE)
        failed = set(re.findall(r"^    (.+)", details[-1].split("\n\n")[0], re.M) if int(totals[-1][1]) else ())
        _, *printed = re.split(r"^---- (.+) stdout ----$", "".join(details[:-1]), flags=re.MULTILINE)
        messages = dict(zip(printed[::2], printed[1::2], strict=True))
        tests = dict(TEST.findall(progress))
        if len(tests) != sum(map(int, totals[-1])) or len(failed.intersection(tests)) != int(totals[-1][1]):
            raise ValueError("the tests that it lists do not add up to its totals")
        for name, ignored in tests.items():
            yield name, "failed" if name in failed else "skipped" if ignored else "passed", messages.get(name, ignored)


def sorted_examples(section: str, job: Job) -> Iterator[TestResult]:
    """Lines shift, so ids hold none, and an item's examples are told apart by their order."""
    found = [(place, rest) for name, *rest in outcomes(section) if (place := EXAMPLE.fullmatch(name))]
    for place, (outcome, message) in sorted(found, key=lambda each: int(each[0][3])):
        file = PurePosixPath(find(place[1], job))
        module = file.parent.name if file.stem == "mod" else file.stem
        item = re.sub(rf"^(\w+::)*?{re.escape(module)}(::|$)", "", place[2])
        yield TestResult.of(str(file), f"{item} {DOC}".lstrip(), outcome, message)  # type: ignore[arg-type]


def home(root: str, names: list[str], job: Job) -> tuple[str, str]:
    """The file that holds a test of the crate that starts at `root`, and the test's path inside that file."""
    for depth in range(len(names) - 1, 0, -1):
        stem = posixpath.join(posixpath.dirname(root), *names[:depth]).replace("r#", "")
        for file in (f"{stem}.rs", f"{stem}/mod.rs"):
            is_inline = file == root or (
                depth == 1 and re.search(rf"\bmod {re.escape(names[0])}\s*\{{", job.read(root))
            )
            if file in job.paths and not is_inline:
                return file, "::".join(names[depth:])
    return root, "::".join(names)


def find(path: str, job: Job) -> str:
    """Cargo names files from the top of the workspace, which may lie above the suite."""
    folder = PurePosixPath(job.directory)
    places = (job._replace(directory=str(each)).locate(path) for each in (folder, *folder.parents))
    return next((place for place in places if place in job.paths), job.locate(path))
