"""Sorts a run's turns, questions and objections into the phases and rounds in which they happened."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from rebut_schemas.base import Phase
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.run import Run, TurnEntry
from rebut_schemas.spec import QuestionEntry


@dataclass
class Round:
    number: int
    """0 is the review of the tests."""
    turns: list[TurnEntry] = field(default_factory=list)
    questions: list[QuestionEntry] = field(default_factory=list)
    objections: list[ObjectionEntry] = field(default_factory=list)

    @property
    def challenged(self) -> int:
        """How many turns stand before the round's questions and objections."""
        sides = [entry.side for entry in self.turns]
        return sides.index("challenger") + 1 if "challenger" in sides else len(sides)


@dataclass
class PhaseView:
    name: Phase
    state: Literal["done", "running", "waiting", "failed", "cancelled", "ahead"]
    rounds: list[Round]
    unfolded: bool = False


def rounds_of(run: Run, phase: Phase) -> list[Round]:
    turns = [entry for entry in run.turns if entry.phase == phase]
    # What a Proposer presents before the first challenge belongs to the round that takes it up.
    early = [index for index, entry in enumerate(turns) if entry.round == 0 and entry.side != "proposer"]
    review_ends = early[-1] if early else -1
    rounds: dict[int, Round] = {}

    def numbered(number: int) -> Round:
        return rounds.setdefault(number, Round(number))

    for index, entry in enumerate(turns):
        in_review = index <= review_ends or (bool(early) and entry.turn.turn == "tests")
        numbered(entry.round or int(not in_review)).turns.append(entry)
    for question in run.questions if phase == "spec" else []:
        numbered(question.round or 1).questions.append(question)
    for objection in run.objections:
        if objection.phase == phase:
            numbered(objection.round or int(not early)).objections.append(objection)
    return [rounds[number] for number in sorted(rounds)]


def phases(run: Run) -> list[PhaseView]:
    names: tuple[Phase, ...] = get_args(Phase)
    views = [PhaseView(name, "ahead", rounds_of(run, name)) for name in names]
    current = views[names.index(run.phase)]
    for view in views[: names.index(run.phase)]:
        view.state = "done"
    current.state = "done" if run.status == "delivered" or run.status == "unchanged" else run.status
    # Of a finished run, the debate over the code is the part that a reviewer comes for.
    (views[1] if current.state == "done" and views[1].rounds else current).unfolded = True
    return views
