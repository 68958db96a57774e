"""What a run of the tests showed, test by test."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from rebut_repo.sandbox import Execution

Outcome = Literal["passed", "failed", "unloadable", "skipped"]
MESSAGE_CHARS = 4000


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

    @classmethod
    def of(cls, file: str, name: str, outcome: Outcome, message: str = "") -> "TestResult":
        """With no name, the result is about the whole file."""
        return cls(f"{file}::{name}" if name else file, name.rpartition("::")[2] or file, file, outcome, message)


@dataclass(frozen=True)
class TestReport:
    __test__ = False

    results: dict[str, TestResult]
    execution: Execution
    command: str
    reported: bool
    """False when the command left no report that could be read."""


def by_id(results: Iterable[TestResult]) -> dict[str, TestResult]:
    """Keeps tests of the same name apart, and their messages short."""
    seen: Counter[str] = Counter()
    found = {}
    for result in results:
        seen[result.id] += 1
        unique = result.id if seen[result.id] == 1 else f"{result.id} #{seen[result.id]}"
        message, half = result.message.strip(), MESSAGE_CHARS // 2
        if len(message) > MESSAGE_CHARS:
            message = f"{message[:half]}\n[...]\n{message[-half:]}"
        found[unique] = replace(result, id=unique, message=message)
    return found
