"""How challenges, proofs, responses, rulings and the verifier's findings move objections through the ledger."""

import re
from pathlib import PurePosixPath
from typing import Literal

from rebut_orchestrator.debate import ledger
from rebut_orchestrator.debate.ledger import Cause, move
from rebut_orchestrator.debate.names import means
from rebut_orchestrator.debate.policy import routing
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep
from rebut_schemas.evidence import DELIVERABLE, Evidence
from rebut_schemas.objection import (
    Objection,
    ObjectionEntry,
    Proof,
    ProofResult,
    QuotationProof,
    Response,
    Ruling,
    RulingEntry,
    TestProof,
)
from rebut_schemas.work import ProofOf

SEVERITIES = ("minor", "major", "critical")
RULINGS = {"upheld": Cause.UPHELD, "overruled": Cause.OVERRULED, "compromised": Cause.COMPROMISED}


def raise_objection(step: PendingStep, role: str, objection: Objection) -> None:
    """Enters an objection, and dismisses it if the ledger already holds its proof, whatever the wording."""
    state, proof = step.state, objection.proof
    if state.tests != "frozen" and state.phase == "build" and state.mode == "change":
        # Only the tests are before the Challengers. One more that fails can wait for the implementer, who is next.
        can_wait = isinstance(proof, TestProof) and objection.severity != "critical" and routing.is_light(state)
        is_next = state.kind == "changes-behaviour" and not (state.implemented or state.already_holds)
        objection = objection.model_copy(update={"target": "code" if can_wait and is_next else "tests"})
    elif objection.target == "text" and state.phase == "build":
        objection = objection.model_copy(update={"target": "code"})
    twin = next((entry for entry in state.objections if _is_twin(state, entry, objection)), None)
    if isinstance(proof, TestProof) and not twin:
        objection = objection.model_copy(update={"proof": _with_own_name(state, proof)})
    entry = ledger.enter(step, role, **dict(objection))
    if twin:
        move(step, entry, Cause.REPEATED, f"It repeats {twin.id} ({twin.status}) without new proof.")


def record_proofs(step: PendingStep, asked: list[ProofOf], results: list[ProofResult]) -> None:
    """Moves each objection by what became of its proof. A result for another commit, or none, counts as not run."""
    commit = step.state.commit
    by_id = {result.objection: result for result in results if result.commit in (commit, None)}
    for each in asked:
        entry = next(entry for entry in step.state.objections if entry.id == each.objection)
        missing = ProofResult(objection=entry.id, reproduced=False, ran=False, detail="The verifier gave no result.")
        result = by_id.get(entry.id, missing).model_copy(update={"commit": commit})
        if each.is_replay:
            _record_replay(step, entry, result)
        elif entry.status == "raised":
            _record_first_check(step, entry, result)
        elif result.outcome == "gone":
            move(step, entry, Cause.UNSUPPORTED, f"The rejection's {_in_words(each.proof, result)} {result.detail}")
        else:
            move(step, entry, Cause.CONTESTED, f"The rejection's {_in_words(each.proof, result)} {result.detail}")


def record_responses(step: PendingStep, target: str, responses: list[Response], revised: bool) -> None:
    """Moves the target's objections by the Proposer's answers. `revised` is a change that makes no commit."""
    by_id = {response.objection: response for response in responses}
    for entry in step.state.having("admitted", "upheld"):
        response = by_id.get(entry.id)
        if entry.target != target or (entry.status == "admitted" and not response):
            continue
        if entry.status == "upheld" or not response or response.stance == "accept":
            response = response or entry.response
            if revised or _may_be_mended(step.state, entry):
                move(step, entry, Cause.MENDED, "The Proposer says that it is mended.", response=response, replay=None)
            else:
                move(step, entry, Cause.UNSUPPORTED, "It was accepted, but nothing changed.", response=response)
        elif response.stance == "compromise":
            cause = Cause.SETTLED if entry.severity == "minor" else Cause.CONTESTED
            move(step, entry, cause, f"The Proposer says: {response.reason}", response=response)
        elif response.proof:
            move(step, entry, Cause.REBUTTED, "It is rejected, with a proof that is yet to be run.", response=response)
        else:
            move(step, entry, Cause.UNSUPPORTED, "It was rejected without proof.", response=response)


def record_rulings(
    step: PendingStep, role: Literal["mediator", "juror"], rulings: list[Ruling], among: list[ObjectionEntry]
) -> None:
    """Applies the rulings that the ledger permits. None lifts a test or command that no Proposer has contested."""
    by_id = {ruling.subject: ruling for ruling in rulings}
    for entry in among:
        ruling = by_id.get(entry.id)
        if not ruling or (cause := RULINGS[ruling.outcome]) not in ledger.MOVES[entry.status]:
            continue
        recorded = RulingEntry(**dict(ruling), role=role, commit=step.state.commit)
        if cause == Cause.UPHELD:
            move(step, entry, cause, ruling.reason, ruling=recorded)
        elif entry.status != "admitted" or not ledger.is_executable(entry):
            move(step, entry, cause, ruling.reason, ruling=recorded, closed_by="ruled")


def record_findings(step: PendingStep, evidence: Evidence) -> None:
    """Enters the findings that need a ruling, and closes those that their technique ran and did not find."""
    standing = {finding.id: finding for finding in evidence.findings if finding.rulable and not finding.waived}
    for entry in step.state.having(*ledger.OPEN, "accepted"):
        if not entry.finding:
            continue
        if entry.finding in standing:
            if entry.status == "mending":
                move(step, entry, Cause.SEEN, "The verifier still finds it.")
            elif entry.status == "accepted":
                move(step, entry, Cause.UPHELD if ledger.is_upheld(entry) else Cause.RENEWED, "It has come back.")
        elif _has_run(evidence, step.state.found_by.get(entry.finding, "")):
            move(step, entry, Cause.GONE, "The verifier no longer finds it.", closed_by="executed")
        elif entry.status == "accepted" or evidence.verdict in DELIVERABLE:
            move(step, entry, Cause.UNDECIDED, "What found it could not be run again.")
    known = {entry.finding for entry in step.state.objections}
    for finding in standing.values():
        if finding.id not in known:
            place = f"{finding.path}:{finding.line}" if finding.line else finding.path
            fields = {"claim": f"{place}: {finding.detail}", "clause": finding.kind, "finding": finding.id}
            ledger.enter(step, "verifier", target="code", status="contested", **fields)


def _record_first_check(step: PendingStep, entry: ObjectionEntry, result: ProofResult) -> None:
    outcome = f"Its {_in_words(entry.proof, result)}"
    match result.outcome:
        case "reproduced":
            move(step, entry, Cause.SEEN, outcome, result=result)
        case "gone":
            move(step, entry, Cause.GONE, f"{outcome} {result.detail}", result=result, closed_by=_basis(entry))
        case "not-run":
            move(step, entry, Cause.UNDECIDED, f"{outcome} {result.detail}", result=result)


def _record_replay(step: PendingStep, entry: ObjectionEntry, result: ProofResult) -> None:
    proof, evidence = entry.proof, step.state.evidence
    if isinstance(proof, TestProof) and evidence and any(means(proof.test, test) for test in evidence.flaky):
        result = result.model_copy(update={"ran": False, "reproduced": False, "detail": "Its test is flaky."})
    if result.outcome == "not-run":
        move(step, entry, Cause.UNDECIDED, f"Its proof could not be run again. {result.detail}", replay=result)
    elif result.outcome == "gone":
        assert proof
        words = {
            "test": "Its test passes.",
            "command": "It does not reproduce.",
            "probe": "Its probe gives the same as on the base.",
            "quotation": "The cited text is gone.",
        }
        move(step, entry, Cause.GONE, words[proof.kind], replay=result, closed_by=_basis(entry))
    elif isinstance(proof, QuotationProof):
        move(step, entry, Cause.UNDECIDED, "It is said to be mended, and the cited text still stands.", replay=result)
    else:
        # The tests have taken a failing one in, so it is now the implementer's to mend.
        target = "code" if isinstance(proof, TestProof) else entry.target
        outcome = "It has come back." if entry.status == "accepted" else "It still reproduces."
        move(step, entry, Cause.SEEN, outcome, replay=result, response=None, target=target)


def _basis(entry: ObjectionEntry) -> str:
    return "executed" if ledger.is_executable(entry) else "cited"


def _in_words(proof: Proof | None, result: ProofResult) -> str:
    if result.outcome == "not-run":
        return "proof could not be run."
    if isinstance(proof, QuotationProof):
        return "cited text is there." if result.reproduced else "cited text is not there."
    return "proof reproduced." if result.reproduced else "proof did not reproduce."


def _may_be_mended(state: State, entry: ObjectionEntry) -> bool:
    """Whether anything has changed since the fault was last seen. To accept a missing test is to add it."""
    seen = entry.replay or entry.result
    if entry.target == "text" or not seen:
        return entry.commit != state.commit
    adds_test = entry.target == "tests" and isinstance(entry.proof, TestProof)
    return adds_test or not seen.ran or seen.commit != state.commit


def _has_run(evidence: Evidence, technique: str) -> bool:
    if technique:
        return evidence.techniques.get(technique, "not-run") != "not-run"
    return all(outcome != "not-run" for name, outcome in evidence.techniques.items() if name != "mutation")


def _is_twin(state: State, entry: ObjectionEntry, objection: Objection) -> bool:
    """Whether the entry makes the same point at least as gravely, and is open or was settled on this very commit."""

    def gist(proof: Proof | None) -> object:
        match proof:
            case TestProof():
                return proof.content.split()
            case QuotationProof():
                return proof.path, proof.text.split()
        return proof

    is_current = entry.status in ledger.OPEN or entry.commit == state.commit
    is_as_grave = SEVERITIES.index(entry.severity) >= SEVERITIES.index(objection.severity)
    has_same_subject = (entry.target == "text") == (objection.target == "text")
    # The same lines can be at fault in more than one way.
    has_same_point = not isinstance(entry.proof, QuotationProof) or entry.clause == objection.clause
    is_alike = is_as_grave and has_same_subject and has_same_point and gist(entry.proof) == gist(objection.proof)
    return is_current and is_alike


def _with_own_name(state: State, proof: TestProof) -> TestProof:
    """Renames a proof whose file or test is taken, as Challengers do not see each other. It still looks like a test."""
    rivals = [entry.proof for entry in state.having(*ledger.OPEN, "accepted") if isinstance(entry.proof, TestProof)]
    rivals, own = [rival for rival in rivals if rival.path == proof.path], proof.test.rpartition("::")[2]
    if not any(not proof.after or rival.test.rpartition("::")[2] == own for rival in rivals):
        return proof
    if proof.after:
        ending = f"_{len(state.objections) + 1}"
        content = re.sub(rf"(?<!\w){re.escape(own)}(?!\w)", lambda found: found[0] + ending, proof.content)
        return proof.model_copy(update={"test": proof.test + ending, "content": content})
    path, mark = PurePosixPath(proof.path), f"o{len(state.objections) + 1}_"
    name = path.name.replace("test_", f"test_{mark}", 1) if path.name.startswith("test_") else mark + path.name
    return proof.model_copy(update={"path": str(path.parent / name)})
