"""The ledger of objections: every status, and what moves an objection on. The manual's diagram is drawn from `MOVES`.

Nothing but `move` changes a status, and it notes the commit each time. No word of a Proposer leads to `accepted`, and
`accepted` is not final: the proof is checked again on every later commit that could be delivered.
"""

from enum import StrEnum

from rebut_orchestrator.debate.policy import routing
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep
from rebut_orchestrator.debate.transitions import IllegalMove
from rebut_schemas.events import ObjectionRaised, ObjectionUpdated
from rebut_schemas.objection import CommandProof, ObjectionEntry, ObjectionStatus, ProbeProof, TestProof


class Cause(StrEnum):
    # What the verifier saw
    SEEN = "seen"
    GONE = "not seen"
    UNDECIDED = "no run can tell"
    # What a Proposer replied
    MENDED = "said to be mended"
    REBUTTED = "rejected with proof"
    CONTESTED = "contested"
    UNSUPPORTED = "empty answer"
    SETTLED = "minor compromise"
    # What the mediator or the juror ruled
    UPHELD = "upheld"
    OVERRULED = "overruled"
    COMPROMISED = "compromise ruled"
    WRONG_TEST = "its test ruled wrong"
    # What the rules say
    REPEATED = "a repeat"
    RENEWED = "new commit"
    LEFT_OPEN = "left open"


RULED: dict[Cause, ObjectionStatus] = {
    Cause.UPHELD: "upheld",
    Cause.OVERRULED: "rejected",
    Cause.COMPROMISED: "compromised",
    Cause.LEFT_OPEN: "deferred",
}

MOVES: dict[ObjectionStatus, dict[Cause, ObjectionStatus]] = {
    "raised": {
        Cause.SEEN: "admitted",
        Cause.GONE: "dismissed",
        Cause.REPEATED: "dismissed",
        Cause.UNDECIDED: "contested",
    },
    "admitted": {
        **RULED,
        Cause.MENDED: "mending",
        Cause.REBUTTED: "admitted",
        Cause.CONTESTED: "contested",
        Cause.UNSUPPORTED: "upheld",
        Cause.SETTLED: "compromised",
    },
    "contested": {**RULED, Cause.GONE: "accepted", Cause.UNDECIDED: "mending", Cause.RENEWED: "contested"},
    "upheld": {
        Cause.MENDED: "mending",
        Cause.UNSUPPORTED: "upheld",
        Cause.GONE: "accepted",
        Cause.UNDECIDED: "mending",
        Cause.WRONG_TEST: "rejected",
        Cause.LEFT_OPEN: "deferred",
    },
    "mending": {
        **RULED,
        Cause.OVERRULED: "accepted",
        Cause.GONE: "accepted",
        Cause.SEEN: "upheld",
        Cause.UNDECIDED: "mending",
        Cause.WRONG_TEST: "rejected",
    },
    "accepted": {
        Cause.GONE: "accepted",
        Cause.SEEN: "admitted",
        Cause.UNDECIDED: "mending",
        Cause.UPHELD: "upheld",
        Cause.RENEWED: "contested",
        Cause.WRONG_TEST: "rejected",
    },
    "rejected": {Cause.RENEWED: "contested"},
    "compromised": {Cause.RENEWED: "contested"},
    "dismissed": {},
    "deferred": {},
}

OPEN = ("raised", "admitted", "contested", "upheld", "mending")


def move(step: PendingStep, entry: ObjectionEntry, cause: Cause, outcome: str, **changes: object) -> None:
    if cause not in MOVES[entry.status]:
        raise IllegalMove(f"{entry.id} is {entry.status}, and cannot be moved by: {cause}.")
    fields = {"status": MOVES[entry.status][cause], "outcome": outcome, "commit": step.state.commit, "closed_by": None}
    step.emit(ObjectionUpdated(objection=entry.model_copy(update=fields | changes)))


def enter(step: PendingStep, role: str, **fields: object) -> ObjectionEntry:
    state = step.state
    known = {"id": f"O{len(state.objections) + 1}", "phase": state.phase, "round": state.round, "commit": state.commit}
    entry = ObjectionEntry.model_validate({"role": role, "severity": "major"} | known | fields)
    step.emit(ObjectionRaised(objection=entry))
    return entry


def defer(step: PendingStep, entries: list[ObjectionEntry], why: str) -> None:
    for entry in entries:
        move(step, entry, Cause.LEFT_OPEN, why)


def is_executable(entry: ObjectionEntry) -> bool:
    return isinstance(entry.proof, TestProof | CommandProof | ProbeProof)


def is_upheld(entry: ObjectionEntry) -> bool:
    """Whether its latest ruling, if it had one, upheld it."""
    return bool(entry.ruling and entry.ruling.outcome == "upheld")


def in_play(state: State) -> list[ObjectionEntry]:
    """The open objections that this phase must settle. Build leaves text, and mends that no run shows, to the juror."""
    return [
        entry
        for entry in state.having(*OPEN)
        if state.phase == "delivery" or (entry.target != "text" and entry.status != "mending")
    ]


def blocking(state: State) -> list[ObjectionEntry]:
    return [entry for entry in in_play(state) if entry.severity != "minor"]


def negotiable(state: State) -> list[ObjectionEntry]:
    """What `resolve` may leave as a risk.

    That is nothing critical, nothing major that was upheld or that code raised, and no major test or command that
    stands uncontested.
    """

    def is_arguable(entry: ObjectionEntry) -> bool:
        if entry.severity == "critical" or not entry.proof or entry.status == "upheld" or is_upheld(entry):
            return False
        is_reworded = entry.status == "mending" and entry.target == "text"
        return entry.status == "contested" or is_reworded or not is_executable(entry)

    return [entry for entry in in_play(state) if entry.severity == "minor" or is_arguable(entry)]


def awaits_challenge(state: State, entry: ObjectionEntry) -> bool:
    """Whether it is a weakening that the Challengers have yet to see."""
    return bool(entry.weakening and entry.id not in state.challenged and routing.test_reviewers(state))


def before_mediator(state: State) -> list[ObjectionEntry]:
    return [entry for entry in in_play(state) if entry.status == "contested" and not awaits_challenge(state, entry)]


def before_juror(state: State) -> list[ObjectionEntry]:
    """All that is open, and what was accepted only because a quoted text is gone."""
    return [*state.having(*OPEN), *(entry for entry in state.having("accepted") if entry.closed_by == "cited")]
