"""What every technique is given, and what it gives back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from rebut_schemas.evidence import (
    CheckResult,
    ClaimResult,
    Declarations,
    Definition,
    Evidence,
    Finding,
    Mutant,
    NotRun,
    ProbeResult,
    TechniqueOutcome,
    TestFailure,
    UncoveredLines,
    ValidationResult,
)
from rebut_verifier import verdict
from rebut_verifier.change.edits import Change
from rebut_verifier.execution.executor import Executor
from rebut_verifier.execution.four_runs import FourRuns
from rebut_verifier.settings import VerifierOptions


@dataclass(frozen=True)
class Verification:
    executor: Executor
    change: Change
    runs: FourRuns
    options: VerifierOptions
    evidence: Evidence
    """What the comparison and the earlier techniques have found. A technique only reads it."""


@dataclass(frozen=True)
class Contribution:
    """Each field is added to the evidence's field of the same name."""

    failures: list[TestFailure] = field(default_factory=list)
    """These refute the change."""
    findings: list[Finding] = field(default_factory=list)
    """These leave it unproven, unless they are waived."""
    blocked_by: list[NotRun] = field(default_factory=list)
    """What could not be run, and leaves it unproven."""
    not_run: list[NotRun] = field(default_factory=list)
    """What could not be run, and does not bear on the verdict."""
    excused: list[str] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    validations: list[ValidationResult] = field(default_factory=list)
    claims: list[ClaimResult] = field(default_factory=list)
    probes: list[ProbeResult] = field(default_factory=list)
    renamed: list[str] = field(default_factory=list)
    uncovered_lines: list[UncoveredLines] = field(default_factory=list)
    only_tests_call: list[Definition] = field(default_factory=list)
    survivors: list[Mutant] = field(default_factory=list)
    toolchains: list[str] = field(default_factory=list)
    mutants_tried: int = 0
    mutants_not_judged: int = 0

    @property
    def outcome(self) -> TechniqueOutcome:
        is_met = all(each.met for each in self.validations) and all(each.met for each in self.claims)
        if self.failures or self.findings or self.survivors or self.uncovered_lines or not is_met:
            return "failed"
        return "not-run" if self.blocked_by or self.not_run else "passed"


def gravest(found: list[Contribution]) -> Contribution:
    """Of a technique's contributions for several suites, the one that weighs most against the change."""
    return max(found, key=lambda one: (len(one.failures), len(one.findings), len(one.blocked_by), len(one.not_run)))


def always(verification: Verification) -> bool:
    return True


def has_results(verification: Verification) -> bool:
    """Whether the new and the old tests gave results on the new source. If not, the verdict is bad already."""
    return verification.runs.outcomes.hold is not None


def tests_are_over(verification: Verification) -> bool:
    """Whether the tests gave results, or there are none to wait for."""
    return has_results(verification) or not verification.executor.project.test_command


def is_unrefuted(verification: Verification) -> bool:
    return tests_are_over(verification) and not verdict.refutations(verification.evidence)


def has_proof(verification: Verification) -> bool:
    """Whether the change has the fail-to-pass tests that it needs."""
    evidence = verification.evidence
    return has_results(verification) and bool(evidence.fail_to_pass or not evidence.declarations.needs_failing_test)


def is_good(verification: Verification) -> bool:
    return verdict.decide(verification.evidence)[0] in verdict.GOOD


@dataclass(frozen=True)
class Technique:
    name: str
    apply: Callable[[Verification], Awaitable[Contribution]]
    applies: Callable[[Verification], bool] = has_results
    """Where this is false, the technique is not run."""
    is_asked: Callable[[Declarations], object] = lambda _: True
    """Where this is false, the technique has nothing to judge, and the evidence does not mention it."""
    start: Callable[[FourRuns], Awaitable[object]] | None = None
    """Work that needs no result of the tests, and is done beside them. `Executor.once` keeps it for `apply`."""
