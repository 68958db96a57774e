"""What came of one execution of the test command."""

import signal
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from pydantic import ConfigDict

from rebut_repo.languages.coverage import Coverage
from rebut_repo.project import TestReport, TestResult
from rebut_repo.project.report import by_id
from rebut_verifier.execution.messages import tail
from rebut_verifier.execution.test_ids import Results

FAILING = ("failed", "unloadable")
CRASHES = {128 + signal.Signals[f"SIG{name}"] for name in ("ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "SEGV", "TERM")}
"""The exit codes of a command that a signal ended."""
NOT_FOUND = 127


@dataclass(frozen=True)
class SuiteResult:
    __pydantic_config__ = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", defer_build=True)

    results: Results
    command: str
    seconds: float
    output: bytes
    exit_code: int | None
    """None if the command was stopped, or never started."""
    fault: str = ""
    """Why there are no results: a time-out, a failed set-up, or a report that is missing or unreadable."""
    timed_out: bool = False
    cached: bool = False
    parts: tuple["SuiteResult", ...] = ()
    """Where several suites ran, what came of each."""
    refusals: str = ""
    """The hosts that its set-up was refused, with the remedy, and what else that did without."""
    overflowed: bool = False
    """Whether it, or its set-up, was stopped at the limit on disk."""
    files: tuple[str, ...] = ()
    """The test files to which it was limited. With none, the whole suite ran."""
    coverage: Coverage = field(default_factory=Coverage)
    terse: bool = False
    """Whether its messages lack their tracebacks."""

    @classmethod
    def of(cls, report: TestReport) -> Self:
        done = report.execution
        if done.timed_out:
            return cls.stopped(report.command, done.seconds, done.output)
        if done.overflow:
            fault = f"The tests were stopped at {done.overflow}."
            return cls({}, report.command, done.seconds, done.output, None, fault, overflowed=True)
        results = {result.id: result for result in map(storable, report.results.values())}
        fault = f"The test command ended with status {done.exit_code}. {report.problem}" if report.problem else ""
        suite = cls(results, report.command, done.seconds, done.output, done.exit_code, fault)
        return replace(suite, coverage=report.coverage, terse=report.terse)

    @classmethod
    def merged(cls, parts: Mapping[str, Self]) -> Self:
        """The results of several suites as those of one, which ends as the worst of them did."""
        if len(parts) == 1:
            return next(iter(parts.values()))
        name = min(
            parts,
            key=lambda name: (
                not parts[name].fault,
                parts[name].exit_is_explained,
                not parts[name].crashed,
                not parts[name].exit_code,
            ),
        )
        worst, each = parts[name], tuple(parts.values())
        # The worst comes last, where a log's end is looked at.
        logs = (f"==> {suite}\n".encode() + parts[suite].output for suite in sorted(parts, key=name.__eq__))
        return replace(
            worst,
            results={} if worst.fault else by_id(result for part in each for result in part.results.values()),
            command="\n".join(part.command for part in each),
            seconds=sum(part.seconds for part in each),
            output=b"\n".join(logs),
            fault=worst.fault and f"In the suite {name}: {worst.fault}",
            cached=any(part.cached for part in each),
            terse=any(part.terse for part in each),
            parts=each,
            coverage=Coverage.merged(part.coverage for part in each),
        )

    @classmethod
    def stopped(cls, command: str, seconds: float, output: bytes = b"") -> Self:
        return cls({}, command, seconds, output, None, f"The tests were stopped after {seconds:.0f} s.", timed_out=True)

    @property
    def crashed(self) -> bool:
        return self.exit_code in CRASHES

    @property
    def finished(self) -> bool:
        """Whether the command came to its own end and left a report."""
        return not self.fault and not self.crashed

    @property
    def could_not_load(self) -> bool:
        """Whether the command gave up without a report, as when the tests or their support do not compile."""
        return bool(self.fault and self.exit_code) and not self.crashed

    @property
    def exit_is_explained(self) -> bool:
        """Whether the command succeeded, or its report shows why it did not."""
        if self.parts:
            return all(part.exit_is_explained for part in self.parts)
        return self.finished and (self.exit_code == 0 or bool(self.having(*FAILING)))

    @property
    def ending(self) -> str:
        """A sentence on how the command ended."""
        return self.fault or f"The test command {'crashed' if self.crashed else 'ended'} with status {self.exit_code}."

    def having(self, *outcomes: str) -> list[TestResult]:
        return [result for result in self.results.values() if result.outcome in outcomes]

    def tail(self) -> str:
        return tail(self.output)

    def account(self) -> str:
        """How the command ended, and the last that it printed."""
        return f"{self.ending}\n{self.tail()}"


def storable(result: TestResult) -> TestResult:
    """Escapes halves of surrogate pairs, which a test may put in its name or message, and JSON cannot hold."""
    texts = (result.id, result.name, result.file or "", result.message)
    test, name, file, message = (text.encode(errors="backslashreplace").decode() for text in texts)
    return replace(result, id=test, name=name, file=file or None, message=message)
