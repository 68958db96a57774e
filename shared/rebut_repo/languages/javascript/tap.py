"""Reads the Test Anything Protocol as tap writes it: a point for each file, after the indented points inside it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from rebut_repo.languages.base import Job, Outcome, TestResult

POINT = re.compile(r"( *)(not )?ok\b(?: \d+)?(?: -)? ?(.*?)(?: ?(?<!\\)# (time=\S+|(?i:skip|todo)\b.*))?( \{)?")


@dataclass
class Point:
    name: str = ""
    outcome: Outcome = "passed"
    depth: int = 0
    is_test: bool = False
    """As opposed to an assertion."""
    notes: list[str] = field(default_factory=list)
    inner: list["Point"] = field(default_factory=list)

    def message(self) -> str:
        failed = (f"{each.name}\n{each.message()}" for each in self.inner if each.outcome == "failed")
        return "\n".join([*failed, *self.notes])


def read_tap(text: str, job: Job) -> Iterator[TestResult]:
    for point in parse(text):
        if (file := job.locate(point.name)) not in job.paths and not point.inner:
            continue
        tests = [result for each in point.inner for result in results(file, each, "")]
        yield from tests
        if point.outcome == "failed" and not any(test.outcome == "failed" for test in tests):
            yield TestResult.of(file, "", "failed" if tests else "unloadable", point.message())


def results(file: str, point: Point, above: str) -> Iterator[TestResult]:
    """An assertion counts by itself only where it is in no test."""
    name = above + (point.name or "(unnamed)")
    for each in point.inner:
        if each.is_test or each.outcome == "skipped":
            yield from results(file, each, f"{name} > ")
    yield TestResult.of(file, name, point.outcome, "" if point.outcome == "passed" else point.message())


def parse(text: str) -> list[Point]:
    points: list[Point] = []
    comments: list[str] = []
    lines = iter(text.splitlines())
    for line in lines:
        indent, word = len(line) - len(line.lstrip(" ")), line.strip()
        if word == "---" and points:
            points[-1].notes += [note[indent:] for note in takewhile(f"{line[:indent]}...".__ne__, lines)]
        elif word == "}" and (inner := take_deeper(points, indent)) and points:
            points[-1].inner = inner  # a buffered test has its point first
        elif word.startswith("#") and not word.startswith("# Subtest"):
            comments.append(word.lstrip("# "))
        elif found := POINT.fullmatch(line):
            directive, inner = found[4] or "", take_deeper(points, indent)
            is_skipped = directive[:4].lower() in ("skip", "todo")
            outcome: Outcome = "skipped" if is_skipped else "failed" if found[2] else "passed"
            notes = [f"It is marked {directive}."] if is_skipped else [] if indent else comments
            is_test = bool(inner or directive or found[5])
            points.append(Point(re.sub(r"\\([#\\])", r"\1", found[3]), outcome, indent, is_test, notes, inner))
            comments = comments if indent else []
    if not points or points[-1].depth:
        raise ValueError("it was cut short")
    return points


def take_deeper(points: list[Point], depth: int) -> list[Point]:
    taken = []
    while points and points[-1].depth > depth:
        taken.append(points.pop())
    return taken[::-1]
