"""What one run teaches, read from its record by code.

A lesson's identity never rests on a model's words, so that a repeat merges however it is worded.
"""

import hashlib
from collections.abc import Iterator

from rebut_schemas.base import Model, Phase, Severity
from rebut_schemas.objection import ObjectionEntry, QuotationProof
from rebut_schemas.run import Run
from rebut_shared.wording import clip, one_line

LINE_CHARS = 200
WHOLE_REPOSITORY = "repository"
VERIFIED = "verified"

BORNE_OUT = {"accepted", "upheld", "compromised", "deferred"}
CATEGORIES = {"code": "implementation", "tests": "validation", "text": "delivery"}
AUTHORS = {"code": ["implementer", "test-engineer"], "tests": ["test-engineer"], "text": ["technical-writer"]}
PROPOSERS: dict[Phase, list[str]] = {
    "spec": ["requirements-synthesizer"],
    "build": ["test-engineer", "implementer"],
    "delivery": ["technical-writer"],
}
ROOT_CAUSES = {
    "acceptance-reviewer": "missed-requirement",
    "test-coverage-reviewer": "test-gaps",
    "security-analyst": "trust-boundary",
    "performance-reviewer": "cost-at-scale",
    "maintainability-reviewer": "local-conventions",
    "evidence-verifier": "unsupported-claim",
    "readiness-reviewer": "not-ready",
}


class Lesson(Model):
    origin: str
    """What in the run taught it. It stays the same each time that the run ends."""
    pattern: str
    category: str
    topic: str
    severity: Severity
    mitigation: str
    root_causes: list[str]
    roles: list[str]
    needs: list[str]
    """What a later run must have covered for its silence to count against the lesson."""

    @property
    def prior(self) -> str:
        """The id of the prior that it merges into."""
        return hashlib.sha256(f"{self.pattern}\n{self.category}\n{self.topic}".encode()).hexdigest()[:10]


def lessons_of(run: Run) -> list[Lesson]:
    return [*_objections(run), *_evidence(run), *_oscillations(run), *_questions(run), *_failure(run)]


def coverage_of(run: Run) -> set[str]:
    """Lists the roles, paths and steps of a run: the chances that this run had to bear a prior out."""
    covered = {f"role:{opinion.name}" for entry in run.turns for opinion in entry.turn.specialist_inputs}
    covered |= {f"path:{path}" for path in _paths(run)}
    if run.evidence:
        covered.add(VERIFIED)
    if run.status == "delivered":
        covered.add("delivered")
    return covered


def _objections(run: Run) -> Iterator[Lesson]:
    for objection in run.objections:
        if objection.status not in BORNE_OUT:
            continue
        if objection.dispute:
            yield _dispute(run, objection)
        elif objection.proof:
            yield _objection(run, objection)
        elif not run.evidence or all(finding.id != objection.finding for finding in run.evidence.findings):
            yield _mended_finding(run, objection)


def _objection(run: Run, objection: ObjectionEntry) -> Lesson:
    if objection.target == "text":
        topic, needs = "pull-request", []
    else:
        # A test proof's own path is a name that a model made up, so only a quotation says where the fault lay.
        topic = objection.proof.path if isinstance(objection.proof, QuotationProof) else _main_path(run)
        needs = _touching(topic)
    causes = [ROOT_CAUSES.get(objection.role, f"{CATEGORIES[objection.target]}-fault")]
    return Lesson(
        origin=f"objection:{objection.id}",
        pattern=f"{objection.role}-objection",
        category=CATEGORIES[objection.target],
        topic=topic,
        severity=objection.severity,
        mitigation=f"Check for a fault like the last one that was proved here: {_quote(objection.claim)}",
        root_causes=[*causes, "left-open"] if objection.status == "deferred" else causes,
        roles=[*AUTHORS[objection.target], objection.role],
        needs=[f"role:{objection.role}", *needs],
    )


def _dispute(run: Run, objection: ObjectionEntry) -> Lesson:
    assert objection.dispute
    old = objection.dispute.kind == "expectation-must-change"
    advice = "Name in the spec the old tests that must change" if old else "Check each new test against the spec"
    return Lesson(
        origin=f"objection:{objection.id}",
        pattern=objection.dispute.kind,
        category="validation",
        topic=_main_path(run),
        severity="minor",
        mitigation=f"{advice}. Last time: {_quote(objection.dispute.reason)}",
        root_causes=["undeclared-expectation" if old else "wrong-test"],
        roles=["requirements-synthesizer", "risk-reviewer"] if old else ["test-engineer", "test-coverage-reviewer"],
        needs=[VERIFIED, *_touching(_main_path(run))],
    )


def _mended_finding(run: Run, objection: ObjectionEntry) -> Lesson:
    """Rebuilds a finding that has left the evidence. Its objection has its kind as the clause, and its path."""
    path = next((path for path in _paths(run) if objection.claim.startswith(f"{path}:")), _main_path(run))
    return _finding(objection.finding or objection.id, objection.clause, path, objection.claim)


def _finding(origin: str, kind: str, path: str, detail: str) -> Lesson:
    return Lesson(
        origin=f"finding:{origin}",
        pattern="verifier-finding",
        category="verification",
        topic=path,
        severity="major",
        mitigation=f"Avoid what the verifier last found here: {_quote(detail)}",
        root_causes=[kind],
        roles=["implementer", "test-engineer", "test-coverage-reviewer"],
        needs=[VERIFIED, *_touching(path)],
    )


def _evidence(run: Run) -> Iterator[Lesson]:
    if not run.evidence:
        return
    for finding in run.evidence.findings:
        if not finding.waived:
            yield _finding(finding.id, finding.kind, finding.path or WHOLE_REPOSITORY, finding.detail)
    for test in run.evidence.flaky:
        yield Lesson(
            origin=f"flaky:{test}",
            pattern="flaky-test",
            category="validation",
            topic=test,
            severity="minor",
            mitigation="This test has both passed and failed on one commit. Rest no claim on it alone",
            root_causes=["nondeterminism"],
            roles=["test-engineer", "implementer", "test-coverage-reviewer"],
            needs=[VERIFIED],
        )


def _oscillations(run: Run) -> Iterator[Lesson]:
    if run.oscillations:
        yield Lesson(
            origin="oscillation",
            pattern="repeated-failure-check",
            category="validation",
            topic=_main_path(run),
            severity="major",
            mitigation=f"Find one design for all the tests. Fixes kept returning to {_quote(run.oscillations[-1])}",
            root_causes=["competing-constraints"],
            roles=["implementer", "test-engineer", "acceptance-reviewer"],
            needs=[VERIFIED, *_touching(_main_path(run))],
        )


def _questions(run: Run) -> Iterator[Lesson]:
    """Finds the questions that needed a person, whose answer is recorded together with them."""
    answers = "\n".join(guidance.text for guidance in run.guidance if guidance.kind == "answer")
    for entry in run.questions:
        if entry.status == "needs-person" or entry.question in answers:
            yield _question(run, entry.question, entry.answer, entry.severity, entry.role)
    asked = {entry.question for entry in run.questions}
    for question in dict.fromkeys(question for spec in run.specs for question in spec.open_questions):
        if question in answers and question not in asked:
            yield _question(run, question, "", "major", "requirements-synthesizer")


def _question(run: Run, question: str, answer: str, severity: Severity, role: str) -> Lesson:
    answered = f" The answer was {_quote(answer)}" if answer else ""
    return Lesson(
        origin=f"question:{excerpt(question)}",
        pattern="needed-a-person",
        category="spec",
        topic=_main_path(run),
        severity=severity,
        mitigation=f"See whether the issue settles the like of {_quote(question)}{answered}",
        root_causes=["unstated-decision"],
        roles=["requirements-synthesizer", role],
        needs=[f"role:{role}", *_touching(_main_path(run))],
    )


def _failure(run: Run) -> Iterator[Lesson]:
    if run.status == "failed" and run.stop and run.stop.kind == "failure":
        yield Lesson(
            origin=f"failure:{run.phase}",
            pattern="failed-run",
            category=run.phase,
            topic=_main_path(run),
            severity="major",
            mitigation=f"Rule out early what ended the last such run: {_quote(run.stop.reason)}",
            root_causes=[f"{run.phase}-did-not-converge"],
            roles=PROPOSERS[run.phase],
            needs=["delivered", *_touching(_main_path(run))],
        )


def _paths(run: Run) -> list[str]:
    """The files that the run concerned, with the source file that changed most at the front."""
    changes = run.evidence.changes if run.evidence else []
    ranked = sorted(changes, key=lambda file: (file.kind != "source", -file.added - file.removed, file.path))
    return [file.path for file in ranked] or (run.spec.paths if run.spec else [])


def _main_path(run: Run) -> str:
    return next(iter(_paths(run)), WHOLE_REPOSITORY)


def _touching(topic: str) -> list[str]:
    return [] if topic == WHOLE_REPOSITORY else [f"path:{topic}"]


def _quote(text: str) -> str:
    return '"' + excerpt(text).replace('"', "'") + '"'


def excerpt(text: str) -> str:
    """Cuts an untrusted text to the one line that a later prompt gets of it."""
    return clip(one_line(text), LINE_CHARS)
