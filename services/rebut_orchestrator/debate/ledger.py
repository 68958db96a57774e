"""The ledger of objections. Code alone moves an objection from one status to the next:

    raised ──▶ admitted ──▶ mending ──▶ accepted
      │           │            ▲ │
      ▼           ▼            │ ▼
    dismissed  contested ──▶ upheld
                  │
                  ▼
       rejected, compromised

One that is still open when its phase is over either blocks the run or is deferred to the pull request's risks.
"""

from pathlib import PurePosixPath

from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep
from rebut_schemas.events import ObjectionRaised, ObjectionUpdated
from rebut_schemas.evidence import Evidence
from rebut_schemas.objection import (
    CommandProof,
    Objection,
    ObjectionEntry,
    ObjectionStatus,
    Proof,
    ProofResult,
    QuotationProof,
    Response,
    Ruling,
    TestProof,
)
from rebut_schemas.work import ProofOf

OPEN = ("raised", "admitted", "contested", "upheld", "mending")
RULED: dict[str, ObjectionStatus] = {"upheld": "upheld", "overruled": "rejected", "compromised": "compromised"}


def move(step: PendingStep, entry: ObjectionEntry, status: ObjectionStatus, outcome: str, **changes: object) -> None:
    step.emit(ObjectionUpdated(objection=entry.model_copy(update={"status": status, "outcome": outcome, **changes})))


def enter(step: PendingStep, role: str, **fields: object) -> ObjectionEntry:
    state = step.state
    known = {"id": f"O{len(state.objections) + 1}", "role": role, "phase": state.phase, "round": state.round}
    entry = ObjectionEntry.model_validate(known | fields)
    step.emit(ObjectionRaised(objection=entry))
    return entry


def raise_objection(step: PendingStep, role: str, objection: Objection) -> None:
    """One whose proof the ledger already holds is dismissed, whatever its wording."""
    state, proof = step.state, objection.proof
    twin = next((entry for entry in state.objections if _is_twin(state, entry, objection)), None)
    if isinstance(proof, TestProof) and not twin:
        objection = objection.model_copy(update={"proof": _with_own_path(state, proof)})
    if state.tests != "frozen" and state.phase == "build" and state.mode == "change":
        objection = objection.model_copy(update={"target": "tests"})  # there is no code to object to yet
    elif objection.target == "text" and state.phase == "build":
        objection = objection.model_copy(update={"target": "code"})
    entry = enter(step, role, **dict(objection))
    if twin:
        move(step, entry, "dismissed", f"It repeats {twin.id} ({twin.status}) without new proof.")


def unchecked(state: State) -> list[ProofOf]:
    """The proofs of new objections, and those of rejections."""
    proofs: list[tuple[str, Proof | None]] = [(entry.id, entry.proof) for entry in state.having("raised")]
    proofs += [(entry.id, entry.response.proof) for entry in state.having("admitted") if entry.response]
    return [ProofOf(objection=objection, proof=proof) for objection, proof in proofs if proof]


def record_proofs(step: PendingStep, results: list[ProofResult]) -> None:
    by_id = {result.objection: result for result in results}
    for asked in unchecked(step.state):
        entry = next(entry for entry in step.state.objections if entry.id == asked.objection)
        result = by_id.get(entry.id) or ProofResult(objection=entry.id, reproduced=False, detail="It was not run.")
        if entry.status == "raised" and result.reproduced:
            move(step, entry, "admitted", "Its proof reproduced.", result=result)
        elif entry.status == "raised":
            move(step, entry, "dismissed", f"Its proof did not reproduce. {result.detail}", result=result)
        elif result.reproduced:
            move(step, entry, "contested", f"The rejection's proof reproduced. {result.detail}")
        else:
            move(step, entry, "upheld", f"The rejection's proof did not reproduce. {result.detail}")


def record_responses(step: PendingStep, target: str, responses: list[Response], changed: bool) -> None:
    """`changed` says whether the Proposer really altered anything in this turn."""
    by_id = {response.objection: response for response in responses}
    for entry in step.state.having("admitted", "upheld"):
        response = by_id.get(entry.id)
        if entry.target != target or (entry.status == "admitted" and not response):
            continue
        if entry.status == "upheld" or not response or response.stance == "accept":
            _concede(step, entry, response, changed)
        elif response.stance == "compromise":
            status: ObjectionStatus = "compromised" if entry.severity == "minor" else "contested"
            move(step, entry, status, response.reason, response=response)
        elif response.proof:
            move(step, entry, "admitted", "It is rejected, with a proof that is yet to be run.", response=response)
        else:
            move(step, entry, "upheld", "It was rejected without proof.", response=response)


def record_rulings(step: PendingStep, rulings: list[Ruling], among: list[ObjectionEntry]) -> None:
    by_id = {ruling.subject: ruling for ruling in rulings}
    for entry in among:
        if ruling := by_id.get(entry.id):
            move(step, entry, RULED[ruling.outcome], ruling.reason)


def record_evidence(step: PendingStep, evidence: Evidence, results: list[ProofResult]) -> None:
    """Settles what the verifier has seen mended, and enters its findings that need a ruling."""
    standing = {finding.id: finding for finding in evidence.findings if finding.rulable and not finding.waived}
    passing = {result.criterion for result in evidence.validations if result.met}
    gone = {result.objection for result in results if not result.reproduced}
    for entry in step.state.having(*OPEN):
        if entry.finding and entry.finding not in standing:
            move(step, entry, "accepted", "The verifier no longer finds it.")
        elif entry.status != "mending":
            continue
        elif isinstance(entry.proof, TestProof):
            if entry.id in passing:
                move(step, entry, "accepted", "Its test now passes, and has joined the frozen ones.")
        elif entry.finding or (isinstance(entry.proof, CommandProof) and entry.id not in gone):
            move(step, entry, "upheld", "It still reproduces.")
        else:
            move(step, entry, "accepted", "It no longer reproduces." if entry.id in gone else "It was mended.")
    judged = {entry.finding for entry in step.state.objections if entry.status != "accepted"}
    for finding in standing.values():
        if finding.id not in judged:
            claim = f"{finding.path}{f':{finding.line}' if finding.line else ''}: {finding.detail}"
            put_to_mediator(step, "verifier", claim, finding.kind, target="code", finding=finding.id)


def put_to_mediator(step: PendingStep, role: str, claim: str, clause: str, **fields: object) -> None:
    enter(step, role, claim=claim, clause=clause, severity="major", status="contested", **fields)


def blocking(state: State) -> list[ObjectionEntry]:
    return [entry for entry in state.having(*OPEN) if entry.severity != "minor"]


def defer(step: PendingStep, entries: list[ObjectionEntry], why: str) -> None:
    for entry in entries:
        move(step, entry, "deferred", why)


def negotiable(state: State) -> list[ObjectionEntry]:
    """What `resolve` may leave as a risk: nothing critical, nothing that was upheld, nothing that code raised."""
    unruled = [entry for entry in state.having("admitted", "contested") if entry.proof and entry.severity == "major"]
    return unruled + [entry for entry in state.having("admitted", "contested", "upheld") if entry.severity == "minor"]


def _concede(step: PendingStep, entry: ObjectionEntry, response: Response | None, changed: bool) -> None:
    response = response or entry.response
    if entry.target == "text":
        move(step, entry, "accepted", "The text was revised.", response=response)
    elif changed or isinstance(entry.proof, TestProof | CommandProof):
        move(step, entry, "mending", "The Proposer says that it is mended.", response=response)
    else:
        move(step, entry, "upheld", "It was accepted, but no file changed.", response=response)


def _is_twin(state: State, entry: ObjectionEntry, objection: Objection) -> bool:
    def gist(proof: Proof | None) -> object:
        match proof:
            case TestProof():
                return proof.content.split()
            case QuotationProof():  # the same lines can be at fault in more than one way
                return proof.path, proof.text.split()
        return proof

    if entry.status == "dismissed" and entry.round != state.round:
        return False  # the code has changed since, so running the proof again is the cheaper judge
    same_point = not isinstance(entry.proof, QuotationProof) or entry.clause == objection.clause
    return same_point and gist(entry.proof) == gist(objection.proof)


def _with_own_path(state: State, proof: TestProof) -> TestProof:
    """Challengers do not see each other, so two may choose one name. The new one must still look like a test."""
    rivals = [entry.proof for entry in state.having(*OPEN) if isinstance(entry.proof, TestProof)]
    if all(rival.path != proof.path for rival in rivals):
        return proof
    path, mark = PurePosixPath(proof.path), f"o{len(state.objections) + 1}_"
    name = path.name.replace("test_", f"test_{mark}", 1) if path.name.startswith("test_") else mark + path.name
    return proof.model_copy(update={"path": str(path.parent / name)})
