"""A repository in miniature, and a verifier that reports what its commits hold. The verdicts are the real ones.

A test passes, a proof stops reproducing and a quoted text is gone once the source has mended that name.
"""

from dataclasses import dataclass, field, replace
from hashlib import sha1

from rebut_schemas import results
from rebut_schemas.base import Blob
from rebut_schemas.evidence import ClaimResult, Evidence, Finding, NotRun, SuiteRun, TestFailure, ValidationResult
from rebut_schemas.objection import ProofResult
from rebut_schemas.workspace import ChangedFile
from rebut_verifier import verdict
from rebut_verifier.execution.test_ids import is_declared
from rebut_verifier.techniques import validations

BASE = "0" * 40
BLOB = Blob(sha256="0" * 64, size=0)
OLD_TESTS = frozenset({"test_old[1]", "test_older"})


@dataclass(frozen=True)
class Tree:
    mended: frozenset = OLD_TESTS
    hanging: frozenset = frozenset()
    """Proofs that time out."""
    tricks: frozenset = frozenset()
    """What the verifier's findings would name."""
    comments: int = 0
    tests: frozenset = OLD_TESTS
    gutted: frozenset = frozenset()
    """Tests that were rewritten to pass whatever the source does."""
    parent: str | None = field(default=None, compare=False)

    @property
    def source(self):
        return self.mended, self.hanging, self.tricks, self.comments

    def outcome(self, test, source=None):
        if test not in self.tests:
            return "absent"
        return "passed" if test in self.gutted | (source or self).mended else "failed"

    def bears_out(self, claim, target):
        base = TREES[BASE]
        return (
            self.source == base.source and self.tests > base.tests if claim == "adds-tests" else target in self.mended
        )

    def adding(self, **names):
        return replace(self, **{key: getattr(self, key) | set(each) for key, each in names.items()})

    def removing(self, **names):
        return replace(self, **{key: getattr(self, key) - set(each) for key, each in names.items()})

    def commented(self):
        return replace(self, comments=self.comments + 1)

    def altered_since(self, old):
        return sorted((old.tests - self.tests) | (old.tests & (old.gutted ^ self.gutted)))

    def changes_since(self, old):
        source = [ChangedFile(path="a.py", kind="source", status="modified", added=1)]
        tests = [ChangedFile(path="test_a.py", kind="test", status="modified", added=1)]
        same_tests = (self.tests, self.gutted) == (old.tests, old.gutted)
        return ([] if self.source == old.source else source) + ([] if same_tests else tests)


TREES = {BASE: Tree()}


def tree_of(request):
    return TREES[request.workspace.commit]


def commit(workspace, tree):
    """As with git, files that did not change make no commit."""
    if tree == TREES[workspace.commit]:
        return workspace
    content = [sorted(value) if isinstance(value, frozenset) else value for value in vars(tree).values()]
    name = sha1(repr((workspace.commit, content)).encode()).hexdigest()
    TREES[name] = replace(tree, parent=workspace.commit)
    return workspace.model_copy(update={"commit": name})


def name_in(proof):
    return getattr(proof, {"test": "test", "command": "command", "probe": "command", "quotation": "text"}[proof.kind])


def adopted(request):
    return commit(request.workspace, tree_of(request).adding(tests=map(name_in, request.adopt)))


def red(request):
    workspace = adopted(request)
    tree, base = TREES[workspace.commit], TREES[request.source]

    def ready(each):
        before = tree.outcome(each.target, base) if each.kind in ("test", "kept-test") else "not-run"
        met = before == {"test": "failed", "kept-test": "passed"}.get(each.kind, "not-run")
        return ValidationResult(**dict(each), before=before, after="not-run", met=met)

    targets = [each.target for each in request.validations] if request.delivered else []
    return results.RedRan(
        workspace=workspace,
        failures=[TestFailure(test=t, message="") for t in sorted(tree.tests) if tree.outcome(t, base) == "failed"],
        validations=list(map(ready, request.validations)),
        altered=tree.altered_since(TREES[request.frozen]) if request.frozen else [],
        failing_on_delivered=[test for test in targets if tree.outcome(test, TREES[request.delivered]) == "failed"],
    )


def checked(request, timed_out=()):
    tree = tree_of(request)

    def check(each):
        name = name_in(each.proof)
        ran = each.proof.kind == "quotation" or name not in {*tree.hanging, *timed_out}
        seen = {"ran": ran, "reproduced": ran and name not in tree.mended, "commit": request.workspace.commit}
        return ProofResult(objection=each.objection, detail="", **seen)

    return results.ProofsChecked(proofs=list(map(check, request.proofs)))


def verified(request, failure=None, findings_ran=True, **facts):
    """`failure` is the message of a test that fails whatever the commit holds."""
    workspace, declared = adopted(request), request.declarations
    tree, base = TREES[workspace.commit], TREES[BASE]
    weakened = sorted({*(OLD_TESTS - tree.mended), *tree.altered_since(base)})
    excused = [t for t in weakened if t in declared.expect_change_ids or is_declared(t, declared.expect_change)]
    regressions = [test for test in weakened if test not in excused]
    failing = {test: "It fails." for test in sorted(tree.tests) if tree.outcome(test) == "failed"}
    failing |= dict.fromkeys(regressions, "It broke.") | ({"test_D1": failure} if failure else {})
    passing = [test for test in sorted(tree.tests) if test not in failing]

    claims = [
        ClaimResult(kind=kind, target=its, met=tree.bears_out(kind, its), detail="") for kind, its in declared.claims
    ]

    def judged(each):
        if each.kind in validations.CLAIMS:
            return validations.of_claim(each, claims)
        if each.kind == "quotation":
            before, after = "failed", "passed" if each.text in tree.mended else "failed"
        else:
            before = tree.outcome(each.target, base)
            after = "failed" if each.target in failing else tree.outcome(each.target)
        met = (before, after) == ("passed" if each.kind == "kept-test" else "failed", "passed")
        return ValidationResult(**dict(each), before=before, after=after, met=met)

    def found(trick):
        known = {"kind": "special-case", "path": "a.py", "detail": "", "rulable": True, "technique": "planted-test"}
        return Finding(id=trick, waived=trick in declared.waived_findings, **known)

    counts = {"passed": len(passing), "failed": len(failing), "skipped": 0, "seconds": 1}
    seen = {
        "changes": tree.changes_since(base),
        "fail_to_pass": [test for test in passing if tree.outcome(test, base) == "failed"],
        "claims": claims,
        "regressions": regressions,
        "changed_expectations": excused,
        "excused": excused,
        "failures": [TestFailure(test=test, message=message) for test, message in failing.items()],
        "validations": list(map(judged, declared.validations)),
        "findings": list(map(found, sorted(tree.tricks))) if findings_ran else [],
        "techniques": {"planted-test": "passed" if findings_ran else "not-run"},
        "not_run": [] if findings_ran else [NotRun(what="planted-test", why="It timed out.")],
        "runs": [SuiteRun(name="green", source=workspace.commit, tests=workspace.commit, command="test", **counts)],
    }
    commits = {"base": BASE, "head": workspace.commit, "tree": workspace.commit}
    evidence = Evidence(verdict="unproven", declarations=declared, **commits, **seen | facts)
    evidence.verdict, evidence.reasons = verdict.decide(evidence)
    since = tree.changes_since(TREES[request.delivered]) if request.delivered else None
    return results.ChangeVerified(workspace=workspace, evidence=evidence, diff=BLOB, since_delivered=since)


def crashed(request):
    """The suite died before it reported anything."""
    failures = [TestFailure(test="the test suite", message="It crashed.")]
    nothing = {
        key: [] for key in ("fail_to_pass", "regressions", "changed_expectations", "excused", "validations", "claims")
    }
    return verified(request, findings_ran=False, failures=failures, runs=[], **nothing)
