"""What the four runs say about each test. There is no I/O here."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from rebut_schemas.evidence import Outcome
from rebut_verifier.execution.test_ids import Results, aligned, culprit, family, grouped, is_declared, leaf, outcome

FAILING = ("failed", "unloadable")
MACHINE = re.compile(
    r"unsupported locale|Network is unreachable|in name resolution|service not known|EAI_AGAIN|ENETUNREACH"
)
"""What the sandbox lacks, whatever the change does."""


@dataclass
class Comparison:
    fail_to_pass: list[str] = field(default_factory=list)
    unloadable_before: list[str] = field(default_factory=list)
    regressions: dict[str, str] = field(default_factory=dict)
    """Tests that passed on the base and no longer do, with the runner's messages."""
    failing: dict[str, str] = field(default_factory=dict)
    """Other tests that fail after the change, and did not before it."""
    already_failing: list[str] = field(default_factory=list)
    changed_expectations: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """Tests that would still pass, but that the change no longer runs."""
    arrivals: list[str] = field(default_factory=list)
    """New tests that prove nothing, and so may be old ones under a new name."""


@dataclass
class Outcomes:
    baseline: Results
    red: Results | None
    """None if the runner reported nothing at all."""
    green: Results
    hold: Results | None
    expected: Collection[str] = ()
    """Globs over the tests whose expectations may change."""
    edited: Collection[str] = ()
    """The names of the tests whose text the change adds or alters, doctests included."""
    flaky: Collection[str] = ()

    def __post_init__(self) -> None:
        self.red = self.red and aligned(self.red, self.green)
        self.hold = self.hold and aligned(self.hold, self.baseline)
        self.gone = grouped((test for test in self.baseline if test not in self.green), leaf)

    def compare(self) -> Comparison:
        found = Comparison()
        self.find_regressions(found)
        self.find_failures(found)
        self.find_proof(found)
        self.find_dropped(found)
        return found

    def before(self, test: str) -> Outcome:
        """How a test of the head fared on the old source."""
        if self.red is None:
            return "unloadable"
        # A doctest arrives with the function that holds it.
        is_doctest = leaf(test) in self.edited and "." in leaf(test) and " " not in leaf(test)
        return "unloadable" if is_doctest and test not in self.red else outcome(self.red, test)

    def held(self, test: str) -> Outcome:
        """How a test of the base fared on the new source."""
        return "absent" if self.hold is None else outcome(self.hold, test)

    def find_regressions(self, found: Comparison) -> None:
        for test, result in self.baseline.items():
            if result.outcome != "passed" or test in self.flaky or self.held(test) == "passed":
                continue
            if is_declared(test, self.expected):
                found.changed_expectations.append(test)
            else:
                cause = culprit(self.hold or {}, test)
                skipped = "The test is now skipped. " * (self.held(test) == "skipped")
                found.regressions[test] = skipped + cause.message if cause else "The test no longer runs."

    def find_failures(self, found: Comparison) -> None:
        was_failing = {test: result for test, result in self.baseline.items() if result.outcome in FAILING}
        now_failing = {test: result for test, result in self.green.items() if result.outcome in FAILING}
        mended = [test for test in was_failing if test not in now_failing]
        # A failure that has left one id may turn up under another: a row that shifted, or a test that moved.
        spare = Counter(leaf(family(test)) for test in mended if self.held(test) in FAILING)
        surroundings = {gist(result.message) for result in was_failing.values()} - {""}
        for test, result in now_failing.items():
            if test in self.flaky or test in found.regressions:
                continue
            if test in was_failing:
                found.already_failing.append(test)
            elif spare[leaf(family(test))] and self.before(test) in FAILING:
                spare[leaf(family(test))] -= 1
                found.already_failing.append(test)
            elif self.before(test) in FAILING and (
                gist(result.message) in surroundings
                or outcome(self.baseline, test) == "unloadable"
                or self.lacks_machine(test)
            ):
                found.already_failing.append(test)
            else:
                found.failing[test] = result.message

    def lacks_machine(self, test: str) -> bool:
        sides = (culprit(self.red or {}, test), self.green[test])
        return all(result and MACHINE.search(result.message) for result in sides)

    def find_proof(self, found: Comparison) -> None:
        for test, result in self.green.items():
            if result.outcome != "passed" or test in self.flaky:
                continue
            before, was = self.before(test), outcome(self.baseline, test)
            is_old = was == "passed" or (was == "absent" and leaf(test) in self.gone)
            is_edited, declared = leaf(test) in self.edited, is_declared(test, self.expected)
            if was == self.held(test) == "failed" and is_edited and not declared:
                # The test as it was still fails, so it was the test that gave way.
                found.changed_expectations.append(test)
            elif before == "failed":
                found.fail_to_pass.append(test)
            elif before == "unloadable" and (is_edited or declared or not is_old):
                found.fail_to_pass.append(test)
                found.unloadable_before.append(test)
            elif was == "absent":
                found.arrivals.append(test)

    def find_dropped(self, found: Comparison) -> None:
        running = [test for test, result in self.green.items() if result.outcome != "skipped"]
        fresh = grouped((test for test in running if test not in self.baseline), lambda test: leaf(family(test)))
        for test, result in self.baseline.items():
            stopped = result.outcome == self.held(test) == "passed" and outcome(self.green, test) in (
                "absent",
                "skipped",
            )
            if not stopped or test in self.flaky:
                continue
            if successors := fresh[leaf(family(test))]:
                if (successor := successors.pop()) in found.arrivals:
                    found.arrivals.remove(successor)
            elif is_declared(test, self.expected):
                found.changed_expectations.append(test)
            else:
                found.dropped.append(test)


def gist(message: str) -> str:
    """The first line of an error that is not a failed assertion, and so may be the machine's and not the test's."""
    first = message.strip().partition("\n")[0]
    blames_code = re.search(r"assert|expect|want|TypeError|ValueError|KeyError|IndexError|NotImplemented", first, re.I)
    return (
        "" if blames_code or not re.search(r"\w(Error|Exception)|\.Error|failed on setup|not found", first) else first
    )
