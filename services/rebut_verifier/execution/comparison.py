"""What the four runs say about each test. There is no I/O here."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from rebut_repo.languages.registry import language_of
from rebut_schemas.evidence import Declarations, Outcome
from rebut_shared.masking import as_seen
from rebut_verifier.execution.messages import shortage
from rebut_verifier.execution.suite_result import FAILING
from rebut_verifier.execution.test_ids import Results, aligned, culprit, family, grouped, is_declared, leaf, outcome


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
    excused: list[str] = field(default_factory=list)
    """Tests that a declaration made a difference to."""
    dropped: list[str] = field(default_factory=list)
    """Tests that would still pass, but that the change no longer runs."""
    arrivals: list[str] = field(default_factory=list)
    """New tests that prove nothing, and so may be old ones under a new name."""


@dataclass
class Outcomes:
    baseline: Results
    red: Results
    green: Results
    hold: Results | None
    """None if the run gave no results, through no fault that is known to be the change's."""
    declarations: Declarations = field(default_factory=Declarations)
    edited: Collection[str] = ()
    """The names of the tests whose text the change adds or alters, doctests included."""
    flaky: Collection[str] = ()
    unconfirmed: Collection[str] = ()
    """Tests that went from fail to pass, but not often enough to rule out chance."""
    unstarted: Collection[str] = ()
    """Tests without a result on red, for which the runner never starts there."""
    stuck: Collection[str] = ()
    """Tests, or files, that always hang or crash on red and always pass on green."""
    arriving: Collection[tuple[str, str]] = ()
    """The files and names of new tests that cannot exist on red, since they lie inside new source."""

    def __post_init__(self) -> None:
        self.red = aligned(self.red, self.green)
        self.hold = self.hold and aligned(self.hold, self.baseline)
        self.gone = grouped((test for test in self.baseline if test not in self.green), leaf)

    def compare(self) -> Comparison:
        found = Comparison()
        self.find_regressions(found)
        self.find_failures(found)
        self.find_proof(found)
        self.find_dropped(found)
        return found

    def is_declared(self, test: str) -> bool:
        is_named = any(as_seen(test, each) == each for each in self.declarations.expect_change_ids)
        return is_named or is_declared(test, self.declarations.expect_change)

    def before(self, test: str) -> Outcome:
        """How a test of the head fared on the old source."""
        if test in self.unconfirmed:
            return "not-run"
        if test in self.unstarted or test in self.stuck:
            return "unloadable"
        if test not in self.red and (test.partition("::")[0], leaf(test)) in self.arriving:
            return "unloadable"
        # A doctest arrives with the function that holds it.
        has_doctests = language_of(test.partition("::")[0]).has_doctests
        is_doctest = has_doctests and "." in leaf(test) and leaf(test) in self.edited
        is_new_doctest = is_doctest and bool(self.red) and test not in self.red
        return "unloadable" if is_new_doctest else outcome(self.red, test)

    def held(self, test: str) -> Outcome:
        """How a test of the base fared on the new source."""
        return "not-run" if self.hold is None else outcome(self.hold, test)

    def find_regressions(self, found: Comparison) -> None:
        for test, result in self.baseline.items():
            if result.outcome != "passed" or test in self.flaky or self.held(test) in ("passed", "not-run"):
                continue
            if self.is_declared(test):
                found.changed_expectations.append(test)
                found.excused.append(test)
            elif not (cause := culprit(self.hold or {}, test)):
                found.regressions[test] = "The test no longer runs."
            elif cause.outcome == "skipped":
                found.regressions[test] = f"The test is now skipped. {cause.message}"
            else:
                found.regressions[test] = cause.message

    def find_failures(self, found: Comparison) -> None:
        was_failing = [test for test, result in self.baseline.items() if result.outcome in FAILING]
        now_failing = {test: result for test, result in self.green.items() if result.outcome in FAILING}
        mended = [test for test in was_failing if test not in now_failing]
        # A failure that has left one id may turn up under another: a row that shifted, or a test that moved.
        spare = Counter(leaf(family(test)) for test in mended if self.held(test) in FAILING)
        for test, result in now_failing.items():
            if test in self.flaky or test in found.regressions:
                continue
            was = outcome(self.baseline, test)
            never_loaded = was == "unloadable" and self.before(test) in FAILING and leaf(test) not in self.edited
            if (was in FAILING and test in self.baseline) or never_loaded:
                found.already_failing.append(test)
            elif spare[leaf(family(test))] and self.before(test) != "passed":
                spare[leaf(family(test))] -= 1
                found.already_failing.append(test)
            else:
                found.failing[test] = result.message

    def find_proof(self, found: Comparison) -> None:
        for test, result in self.green.items():
            if result.outcome != "passed" or test in self.flaky:
                continue
            before, was = self.before(test), outcome(self.baseline, test)
            is_old = was == "passed" or (was == "absent" and leaf(test) in self.gone)
            is_edited = leaf(test) in self.edited
            if was == self.held(test) == "failed" and is_edited:
                # The test as it was still fails, so it was the test that gave way.
                if not self.is_declared(test):
                    found.changed_expectations.append(test)
                    continue
                found.excused.append(test)
            if not is_edited and self.lacked_service(test):
                continue
            if before == "failed":
                found.fail_to_pass.append(test)
            elif before == "unloadable" and (is_edited or not is_old or test in found.excused or test in self.stuck):
                found.fail_to_pass.append(test)
                found.unloadable_before.append(test)
            elif was == "absent":
                found.arrivals.append(test)
        files = [name for name in self.stuck if name not in self.green]
        found.fail_to_pass += files
        found.unloadable_before += files

    def lacked_service(self, test: str) -> bool:
        """Whether an old test could not reach a service or the network on the base, and so never failed there."""
        cause = culprit(self.baseline, test)
        return cause is not None and cause.outcome in FAILING and shortage(cause.message) in ("service", "network")

    def find_dropped(self, found: Comparison) -> None:
        running = [test for test, result in self.green.items() if result.outcome != "skipped"]
        fresh = grouped((test for test in running if test not in self.baseline), lambda test: leaf(family(test)))
        for test, result in self.baseline.items():
            is_stopped = outcome(self.green, test) in ("absent", "skipped")
            if not (is_stopped and result.outcome == self.held(test) == "passed") or test in self.flaky:
                continue
            if successors := fresh[leaf(family(test))]:
                if (successor := successors.pop()) in found.arrivals:
                    found.arrivals.remove(successor)
            elif self.is_declared(test):
                found.changed_expectations.append(test)
                found.excused.append(test)
            else:
                found.dropped.append(test)
