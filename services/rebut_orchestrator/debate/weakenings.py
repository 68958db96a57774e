"""The two ways to a lighter gate: a weakening that code finds, and the implementer's dispute. Both take a ruling."""

from rebut_orchestrator.debate import gate, ledger
from rebut_orchestrator.debate.ledger import Cause, move
from rebut_orchestrator.debate.names import means
from rebut_orchestrator.debate.step import PendingStep
from rebut_schemas.events import SpecRevised
from rebut_schemas.evidence import Evidence
from rebut_schemas.objection import Dispute, ObjectionEntry, TestProof, Weakening, WeakeningKind
from rebut_shared.wording import listed

CLAIMS: dict[WeakeningKind, str] = {
    "replaced-tests": "Tests that were frozen have been changed or given up: {}.",
    "changed-expectations": "Tests that the repository already had no longer hold as they were written: {}.",
    "preserved-behaviour": "Source changes ({}), and no test shows new behaviour. If there is any, it needs tests.",
    "untestable": "Code changes ({}), and it is said that no test could show that. If one can, it is needed.",
    "already-holds": "The code is said to do what the issue asks already, on the strength of: {}.",
}


def record_weakenings(step: PendingStep) -> None:
    """Keeps one open objection for each kind of weakening that lacks a ruling, and closes it once that is undone."""
    for kind, ids in gate.weakenings(step.state).items():
        weakening = Weakening(kind=kind, ids=ids)
        fields = {"claim": CLAIMS[kind].format(listed(ids, 10)), "weakening": weakening}
        entry = next((each for each in step.state.having(*ledger.OPEN) if _kind(each) == kind), None)
        if entry and entry.weakening and set(entry.weakening.ids).isdisjoint(ids):
            move(step, entry, Cause.GONE, "The verifier no longer finds it.", closed_by="executed")
            entry = None
        if not ids:
            continue
        entry = entry or next(
            (e for e in step.state.having("rejected", "compromised") if e.weakening == weakening), None
        )
        if not entry:
            ledger.enter(step, "verifier", clause=kind, target="tests", status="contested", **fields)
        elif entry.status == "mending":
            move(step, entry, Cause.SEEN, "The verifier still finds it.")
        elif entry.status not in ledger.OPEN or (entry.status == "contested" and entry.weakening != weakening):
            move(step, entry, Cause.RENEWED, "The change has moved on, so it needs a new ruling.", **fields)


def raise_dispute(step: PendingStep, dispute: Dispute) -> None:
    claim = f"{', '.join(dispute.tests)}: {dispute.reason}"
    ledger.enter(step, "implementer", claim=claim, clause=dispute.kind, target="tests", dispute=dispute)


def record_disputes(step: PendingStep, evidence: Evidence) -> None:
    """Narrows each new dispute to the ids that the verifier saw fail, and closes upheld ones once all passes."""
    unmet = [result.target for result in evidence.validations if not result.met]
    failing = [*evidence.regressions, *(failure.test for failure in evidence.failures)]
    failing += [target for target in unmet if not any(means(target, test) for test in failing)]
    for entry in step.state.having("raised"):
        if not (dispute := entry.dispute):
            continue
        if tests := sorted({test for test in failing if any(means(name, test) for name in dispute.tests)}):
            exact = dispute.model_copy(update={"tests": tests})
            move(
                step,
                entry,
                Cause.UNDECIDED,
                "Its tests fail or prove nothing, and only a ruling can say why.",
                dispute=exact,
            )
        else:
            move(step, entry, Cause.GONE, "None of the tests that it names fails.", closed_by="executed")
    for entry in step.state.having("upheld", "mending"):
        if gate.verdict_holds(step.state) and not (entry.proof or entry.finding or entry.weakening):
            move(step, entry, Cause.GONE, "The tests were amended as ruled, and they now pass.", closed_by="ruled")


def carry_out(step: PendingStep, entry: ObjectionEntry) -> None:
    """Does what else follows from upholding an objection that code raised."""
    spec = step.state.spec
    assert spec
    assert entry.ruling
    revisions: dict[WeakeningKind | None, dict[str, object]] = {
        "preserved-behaviour": {"kind": "changes-behaviour"},
        "untestable": {"kind": "changes-behaviour"},
        "changed-expectations": {"expected_changes": []},
    }
    if (revised := spec.model_copy(update=revisions.get(_kind(entry)))) != spec:
        step.emit(SpecRevised(spec=revised, author=entry.ruling.role))
    disputed = entry.dispute.tests if entry.dispute else []
    for other in step.state.having("upheld", "mending", "accepted"):
        if isinstance(other.proof, TestProof) and any(_is_test_of(other.proof, test) for test in disputed):
            ruling = entry.ruling.model_copy(update={"subject": other.id, "outcome": "overruled"})
            outcome = f"Its test was ruled wrong. {ruling.reason}"
            move(step, other, Cause.WRONG_TEST, outcome, ruling=ruling, closed_by="ruled")


def _is_test_of(proof: TestProof, test: str) -> bool:
    """Whether an id is the proof's test, and not a namesake in another file. Not every runner's ids name a file."""
    owner = test.partition("::")[0]
    is_elsewhere = owner != proof.path and owner.endswith("." + proof.path.rpartition(".")[2])
    return means(proof.test, test) and not is_elsewhere


def _kind(entry: ObjectionEntry) -> WeakeningKind | None:
    return entry.weakening.kind if entry.weakening else None
