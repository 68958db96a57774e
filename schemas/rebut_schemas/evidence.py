"""What the verifier executed and saw. No model writes any of this."""

from typing import Literal

from rebut_schemas.base import Blob, Commit, Document, Model
from rebut_schemas.workspace import ChangedFile

Verdict = Literal["proven", "preserved", "unverified", "unproven", "refuted"]
DELIVERABLE: tuple[Verdict, ...] = ("proven", "preserved", "unverified")
Claim = Literal["adds-tests", "steadies", "faster"]
Outcome = Literal["passed", "failed", "unloadable", "skipped", "flaky", "absent", "not-run"]
TechniqueOutcome = Literal["passed", "failed", "not-run"]


class NotRun(Model):
    """A suite, test, check, changed file or technique that could not be run. It is no evidence, for or against."""

    what: str
    why: str


class Validation(Model):
    """How one Definition of Done item is to be checked."""

    criterion: str
    """The item's id."""
    kind: Literal["test", "kept-test", "check", "quotation", "flaky-test", "benchmark"]
    """A `test` fails before the change and passes after it. A `kept-test` passes both times. A `check` is one of
    the repository's named checks. A `quotation` is text that a file must hold after the change."""
    target: str
    """The test's name (with its file or class, where the name is not unique), the check's name, or the file's path."""
    text: str = ""
    """For a quotation, the exact text."""


class ValidationResult(Validation):
    before: Outcome
    after: Outcome
    met: bool
    detail: str = ""


class Finding(Model):
    id: str
    """Stays the same while the fault does, wherever its line moves."""
    kind: str
    path: str
    line: int | None = None
    detail: str
    rulable: bool = False
    """A suspicion that a ruling may lift, as opposed to a failed gate."""
    waived: bool = False
    technique: str = ""
    """The entry of `techniques` that made it. If that one did not run, the finding's absence shows nothing."""


class TestFailure(Model):
    __test__ = False

    test: str
    message: str


class Mutant(Model):
    """A deliberate fault in the change that no test noticed."""

    path: str
    line: int
    description: str


class UncoveredLines(Model):
    """Changed lines of source that no passing test executed."""

    path: str
    lines: list[int]


class Definition(Model):
    path: str
    line: int
    name: str


class CheckResult(Model):
    """One of the repository's extra checks, such as lint or types."""

    name: str
    command: str
    before: Outcome
    after: Outcome
    output: Blob | None = None


class SuiteRun(Model):
    name: str
    """`baseline`, `red`, `green`, `hold`, or a rerun of one of them."""
    source: Commit
    tests: Commit
    command: str
    files: list[str] = []
    """The test files to which it was limited. With none, the whole suite ran."""
    passed: int
    failed: int
    skipped: int
    exit_code: int | None = None
    """None if the command was stopped, or never started."""
    seconds: float
    output: Blob | None = None
    cached: bool = False


class Observation(Model):
    """How a probe ended, each time that it was run on one commit."""

    exit_code: int
    output: str


class ProbeResult(Model):
    """One command, run on the base and on the head."""

    command: str
    before: Observation
    after: Observation
    differs: bool
    """By the whole output, which the observations may shorten."""


class Speedup(Model):
    """The base's time over the head's: the median of the pairs of runs, and its 99.8% interval."""

    ratio: float
    low: float
    high: float
    pairs: int


class ClaimResult(Model):
    """What came of executing a claim other than that a test goes from fail to pass."""

    kind: Claim
    target: str = ""
    """The glob of `steadies`, or the command of `faster`."""
    met: bool
    detail: str
    tests: list[str] = []
    """The tests that were shown to be steadied, or to catch what no old test does."""
    speedup: Speedup | None = None


class Declarations(Model):
    """What the change's author says about it. Reviewers are shown all of it."""

    expect_change: list[str] = []
    """Globs over the old tests that may change or go."""
    expect_change_ids: list[str] = []
    """The same, as exact ids."""
    preserves_behaviour: bool = False
    untestable: bool = False
    """No test can show the change. Its verdict is then `unverified` at best."""
    adds_tests: bool = False
    steadies: list[str] = []
    """Globs over tests that fail at random on the base, and no longer do."""
    faster: str = ""
    """A benchmark's command."""
    probes: list[str] = []
    """Commands whose output on both sides is recorded."""
    waived_findings: list[str] = []
    validations: list[Validation] = []

    @property
    def claims(self) -> list[tuple[Claim, str]]:
        """Each with its target."""
        targets: dict[Claim, list[str]] = {
            "adds-tests": [""] if self.adds_tests else [],
            "steadies": self.steadies,
            "faster": [self.faster] if self.faster else [],
        }
        return [(claim, target) for claim in targets for target in targets[claim]]

    @property
    def needs_failing_test(self) -> bool:
        return not (self.preserves_behaviour or self.untestable or self.claims)


class Evidence(Document):
    verdict: Verdict
    reasons: list[str] = []
    interim: bool = False
    """Of a long suite, only the tests concerned were run. Nothing is delivered on such evidence."""
    base: Commit
    head: Commit
    tree: Commit
    """The head's tree. A delivered branch has the same one, however it was squashed or signed."""
    declarations: Declarations = Declarations()
    changes: list[ChangedFile] = []
    fail_to_pass: list[str] = []
    unloadable_before: list[str] = []
    """Those of `failToPass` that failed on the base only because they could not load: weaker evidence."""
    claims: list[ClaimResult] = []
    probes: list[ProbeResult] = []
    """Those that gave steady results. The others are in `notRun`."""
    renamed: list[str] = []
    """Old tests that passed, in which only names of the source's were updated, and that pass again."""
    regressions: list[str] = []
    already_failing: list[str] = []
    flaky: list[str] = []
    flaky_only_before: list[str] = []
    """Those of them that failed at random without the change, and passed in every run with it."""
    changed_expectations: list[str] = []
    excused: list[str] = []
    """The exact ids of the tests that would have been judged otherwise, had no change been declared for them."""
    not_run: list[NotRun] = []
    blocked_by: list[NotRun] = []
    """Those of `notRun` without which the verdict cannot be good."""
    techniques: dict[str, TechniqueOutcome] = {}
    """How each of the verifier's techniques ended."""
    failures: list[TestFailure] = []
    """What stands against the change, with the runner's messages."""
    findings: list[Finding] = []
    validations: list[ValidationResult] = []
    checks: list[CheckResult] = []
    uncovered_lines: list[UncoveredLines] = []
    only_tests_call: list[Definition] = []
    """New functions that tests call, and that no other code and no documentation names."""
    mutants_tried: int = 0
    """Those that were judged: either a test failed, or all that reach it passed."""
    mutants_not_judged: int = 0
    """Those for which the time ran out, or whose run gave no result."""
    survivors: list[Mutant] = []
    runs: list[SuiteRun] = []
    sandbox: str = "bubblewrap"
    grants: list[str] = []
    """What the operator let into the sandbox: variables by name, mounts, a package index, ports, hosts, the network."""
    services: list[str] = []
    """What was started afresh beside each run."""
    detected: str = ""
    """Where the commands came from."""
    recipe: str = ""
    """The model-written TOML that they came from, if any. A new check of this evidence uses it again."""
    toolchains: list[str] = []
    """Each interpreter or compiler that was used, with its version."""
    unaffected_suites: list[str] = []
    """The suites that were left out, because the change cannot affect them."""
    broken_claims: list[str] = []
    """When an evidence file is checked again: what it says that no longer holds."""
