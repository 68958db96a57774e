"""What the MCP tools return: the part of the evidence or of a run that a coding agent can act on."""

from typing import Literal, Self

from rebut_cli.terminal.follow import document
from rebut_cli.terminal.report import not_run, reproduced
from rebut_schemas.base import Model, Phase, Severity
from rebut_schemas.evidence import Evidence, Finding, Mutant, NotRun, TestFailure, UncoveredLines, Verdict
from rebut_schemas.objection import ObjectionEntry, Proof
from rebut_schemas.run import Run, Status, Stop
from rebut_shared.wording import cost
from rebut_verifier.report import cause

MOST_ITEMS = 20


class VerifyResult(Model):
    """Each list holds its first 20 items. The evidence file has them all."""

    verdict: Verdict
    """Only `proven` and `preserved` say that the change holds."""
    reasons: list[str]
    base: str
    fail_to_pass: list[str]
    failures: list[TestFailure]
    findings: list[Finding]
    """Each stands until it is mended, or a person waives it."""
    not_run: list[NotRun]
    uncovered_lines: list[UncoveredLines]
    survivors: list[Mutant]
    evidence_file: str | None = None

    @classmethod
    def of(cls, evidence: Evidence, file: str | None) -> Self:
        lists = ("reasons", "fail_to_pass", "findings", "not_run", "uncovered_lines", "survivors")
        failures = [TestFailure(test=each.test, message=cause(each.message)) for each in evidence.failures[:MOST_ITEMS]]
        shown = {name: getattr(evidence, name)[:MOST_ITEMS] for name in lists}
        return cls(verdict=evidence.verdict, base=evidence.base, failures=failures, evidence_file=file, **shown)


class ReviewObjection(Model):
    id: str
    severity: Severity
    claim: str
    proof: Proof | None
    seen: str
    """What came of the proof."""

    @classmethod
    def of(cls, entry: ObjectionEntry) -> Self:
        seen = entry.result.detail if entry.result else ""
        return cls(id=entry.id, severity=entry.severity, claim=entry.claim, proof=entry.proof, seen=seen)


class RunResult(Model):
    run: str
    title: str
    status: Status | Literal["interrupted"]
    """A finished review is `unchanged`. No process works on a run that is `interrupted`."""
    phase: Phase
    stop: Stop | None
    next_step: str
    cost: str
    evidence: VerifyResult | None
    objections: list[ReviewObjection]
    """Of a review: those whose proof reproduced, or whose quotation was found."""
    objections_not_run: list[ReviewObjection]
    branch: str | None
    pull_request: str | None
    """Its address, or the file that holds its text."""

    @classmethod
    def of(cls, run: Run, is_driven: bool) -> Self:
        is_interrupted, is_review = run.status == "running" and not is_driven, run.mode == "review"
        files, pull = document(run), run.pull_request
        return cls(
            run=run.run,
            title=run.title,
            status="interrupted" if is_interrupted else run.status,
            phase=run.phase,
            stop=run.stop,
            next_step=f"The person can go on with it: rebut resume {run.run}" if is_interrupted else next_step(run),
            cost=cost(run.usage),
            evidence=VerifyResult.of(run.evidence, files["evidenceFile"]) if run.evidence else None,
            objections=[*map(ReviewObjection.of, reproduced(run))] if is_review else [],
            objections_not_run=[*map(ReviewObjection.of, not_run(run))] if is_review else [],
            branch=pull.branch if pull else None,
            pull_request=(pull.url or files["pullRequestFile"]) if pull else None,
        )


def takes_an_agents_answer(run: Run) -> bool:
    """Only while the spec is written. Later the mediator or the juror asks, and the answer may let a fault through."""
    if not (run.status == "waiting" and run.stop and run.stop.kind == "question" and run.stopped_in == "spec"):
        return False
    return not (run.evidence and any(not found.waived for found in run.evidence.findings))


def next_step(run: Run) -> str:
    if run.status == "running":
        return "Call get_run to wait for it."
    if takes_an_agents_answer(run):
        return "Put stop.questions to the person, unless you know the answer. Then call answer_run."
    if run.status in ("waiting", "failed") and run.stop:
        return f"This is for the person to decide, and not for you. Tell them: {run.stop.reason} {run.stop.next_step}"
    return ""
