"""`--adds-tests`: the source is as it was, and new tests catch mutants that the old ones let through."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from rebut_repo.project import Manner, inline_tests
from rebut_schemas.evidence import ClaimResult, NotRun
from rebut_shared.errors import RebutError
from rebut_shared.tasks import side_by_side
from rebut_shared.wording import count, listed
from rebut_verifier.change import statements, syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.change.faults import Fault, faults
from rebut_verifier.change.subjects import names_in_new_tests, subjects
from rebut_verifier.execution.executor import TERSE
from rebut_verifier.execution.four_runs import FourRuns
from rebut_verifier.execution.messages import error_in
from rebut_verifier.execution.reach import Reach
from rebut_verifier.execution.suite_result import FAILING
from rebut_verifier.execution.test_ids import Results, aligned, leaf, outcome
from rebut_verifier.techniques.base import Contribution, Verification
from rebut_verifier.techniques.findings.hollow import reads_source
from rebut_verifier.techniques.mutation import GRACE_SECONDS, SLOWDOWN

ENOUGH = 3
MOST_OF_A_RANK = 15
CRASH = re.compile(
    r"^(?![\w.]*Assert|Error: expect)[\w.]*(Error|Exception)\b|^panic: |is not (a function|defined|iterable)"
    r"|Cannot (read|set|destructure) propert",
    re.MULTILINE,
)
"""A test that asserts nothing also fails if the code under it dies."""


class Unmet(RebutError):
    """The claim was looked into, and is false."""


@dataclass
class Hunt:
    runs: FourRuns
    tests: list[str]
    """The new ones."""
    new: Reach
    old: Reach
    tried: int = 0
    unjudged: int = 0

    def ranked(self, edits: list[Edit]) -> Iterator[Fault]:
        """Faults in code that the new tests may run: first where the old ones do not, then in what they name."""
        names = names_in_new_tests(self.runs.split.change)

        def rank(fault: Fault) -> int | None:
            [statement] = fault.statements
            new, old = (reach.seen(fault.mutant.path, statement) for reach in (self.new, self.old))
            if new == set() and fault.mutant.path not in self.new.suite.coverage.doubts:
                return None
            if not (function := syntax.enclosing(statement, syntax.FUNCTIONS)):
                return 3
            return 0 if new and not old else 1 if syntax.text(function.child_by_field_name("name")) in names else 2

        for wanted in range(4):
            yield from islice(faults(edits, False, lambda fault: rank(fault) == wanted), MOST_OF_A_RANK)  # noqa: B023

    async def run_new(self, tests: list[str], fault: Fault | None) -> Results:
        executor, green = self.runs.executor, self.runs.done["green"]
        suite = await executor.execute(
            self.runs.trees["green"].workspace,
            self.runs.selection(tests),
            altered={fault.mutant.path: fault.content} if fault else None,
            timeout=SLOWDOWN * self.new.suite.seconds + GRACE_SECONDS if fault else None,
        )
        self.unjudged += suite.timed_out or suite.crashed
        return aligned(suite.results, green.results)

    async def catchers(self, fault: Fault) -> list[str]:
        """The new tests whose assertions fail on the fault, if the old tests all pass with it."""
        self.tried += 1
        results = await self.run_new(self.tests, fault)
        failed = (results[test] for test in self.tests if outcome(results, test) == "failed")
        tests = [result.id for result in failed if not CRASH.search(error_in(result.message))]
        if not tests or not await self.passes_old_tests(fault):
            return []
        rounds = range(self.runs.reruns.rounds(1 / self.tried))
        controls = await side_by_side(*(self.run_new(tests, None) for _ in rounds))
        if flaky := [test for test in tests if any(outcome(each, test) in FAILING for each in controls)]:
            raise Unmet(f"Run alone on the unaltered source, these new tests do not always pass: {listed(flaky)}.")
        repeats = await side_by_side(*(self.run_new(tests, fault) for _ in rounds))
        expected = [(results, "passed") for results in controls] + [(results, "failed") for results in repeats]
        return [test for test in tests if all(outcome(results, test) == wanted for results, wanted in expected)]

    async def passes_old_tests(self, fault: Fault) -> bool:
        """Those that reach the fault go first, but only the whole suite can let it through."""
        old, path, hold = self.old.suite, fault.mutant.path, self.runs.trees["hold"].workspace
        executor = self.runs.executor
        steady = {result.id for result in old.having("passed")} - self.runs.reruns.flaky
        content = fault.content
        if inline_tests.may_hold(path):
            content = inline_tests.graft(path, content, await executor.workspaces.read(hold, path))
        reaching = steady.intersection(self.old.tests(path, fault.statements) or ())
        for tests in filter(None, [reaching if reaching < steady else None, steady]):
            only = None if tests == steady else [old.results[test] for test in sorted(tests)]
            timeout = SLOWDOWN * old.seconds + GRACE_SECONDS
            suite = await executor.execute(hold, only, altered={path: content}, timeout=timeout, manner=TERSE)
            self.unjudged += not suite.finished
            results = aligned(suite.results, old.results)
            if any(outcome(results, test) != "passed" for test in tests):
                return False
        return True


async def apply(verification: Verification) -> Contribution:
    return await verification.executor.once(("adds-tests", verification.evidence.tree), lambda: judge(verification))


async def judge(verification: Verification) -> Contribution:
    try:
        return Contribution(claims=[await prove(verification)])
    except Unmet as error:
        return Contribution(claims=[ClaimResult(kind="adds-tests", met=False, detail=error.cause)])
    except RebutError as error:
        return Contribution(blocked_by=[NotRun(what="the mutants for the new tests", why=error.cause)])


async def prove(verification: Verification) -> ClaimResult:
    runs, options, start = verification.runs, verification.options, time.monotonic()
    if altered := [edit.path for edit in verification.change.of("source") if not is_same_code(edit)]:
        raise Unmet(f"The change alters source, too: {listed(altered)}.")
    edits = await subjects(runs.split)
    hunt = await prepare(runs, new_tests(runs, edits), edits)
    caught: dict[Fault, list[str]] = {}
    for fault in hunt.ranked(edits):
        spent = time.monotonic() - start
        if len(caught) >= ENOUGH or (caught and spent > options.mutation_seconds):
            break
        if not caught and spent > options.claim_seconds:
            raise RebutError(f"None of {hunt.tried} showed anything in {options.claim_seconds:g} s (claim_seconds).")
        if tests := await hunt.catchers(fault):
            caught[fault] = tests
    if not caught and hunt.unjudged * 2 >= hunt.tried:
        raise RebutError("Too few gave a result." if hunt.tried else "None could be made in source that they run.")
    if not caught:
        raise Unmet(f"Of {count(hunt.tried, 'mutant')}, none both passes the old tests and fails a new assertion.")
    places = "; ".join(f"{fault.mutant.description} ({fault.mutant.path}:{fault.mutant.line})" for fault in caught)
    detail = f"No source changes, and the new tests catch {count(caught, 'mutant')} that the old ones pass: {places}."
    tests = sorted({test for its in caught.values() for test in its})
    return ClaimResult(kind="adds-tests", met=True, detail=detail, tests=tests)


def is_same_code(edit: Edit) -> bool:
    """A doctest is a test, although it lies in the source."""
    return bool(edit.old and edit.new and syntax.shape(edit.old) == syntax.shape(edit.new))


def new_tests(runs: FourRuns, edits: list[Edit]) -> list[str]:
    """The new and edited tests that pass, but for those that would notice a mutant only by reading its text."""
    outcomes, source = runs.outcomes, Change(edits, {})
    declared = (test for edit in runs.split.change.of("test") for test in syntax.declared_tests(edit.new))
    readers = {name for name, node in declared if reads_source(node, source)}
    passing = [test for test, result in outcomes.green.items() if result.outcome == "passed"]
    tests = [test for test in passing if leaf(test) in outcomes.edited or test not in outcomes.baseline]
    tests = tests or [test for test in passing if outcomes.green[test].file in runs.split.test_modules]
    if not (tests := [test for test in tests if leaf(test) not in readers and test not in runs.reruns.flaky]):
        raise Unmet("There is no new test that runs the code and passes.")
    return tests


async def prepare(runs: FourRuns, tests: list[str], edits: list[Edit]) -> Hunt:
    """Sees which of the source the new tests run, and which the old ones do."""
    manner = Manner(terse=True, watched=statements.watched(edits))
    new, old = await side_by_side(
        runs.executor.execute(runs.trees["green"].workspace, runs.selection(tests), manner=manner),
        runs.executor.execute(runs.trees["hold"].workspace, manner=manner),
    )
    if not new.finished:
        raise RebutError(new.ending)
    if {result.id for result in runs.done["baseline"].having("passed")} - {each.id for each in old.having("passed")}:
        old = runs.done["baseline"]  # All that passed has to go on passing, and that is known without a meter.
    return Hunt(runs, tests, Reach(new), Reach(old))
