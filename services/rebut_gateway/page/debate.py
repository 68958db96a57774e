"""Sorts a run's turns, questions and objections into the phases and rounds in which they happened."""

from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Literal, get_args

from rebut_gateway.page.review import open_objections
from rebut_schemas.activity import RoleLog
from rebut_schemas.base import Phase
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.run import Intervention, Run, TurnEntry
from rebut_schemas.spec import QuestionEntry


@dataclass
class Round:
    number: int
    """0 is the review of the tests."""
    in_pass: int
    turns: list[TurnEntry] = field(default_factory=list)
    questions: list[QuestionEntry] = field(default_factory=list)
    objections: list[ObjectionEntry] = field(default_factory=list)

    @property
    def title(self) -> str:
        title = f"Round {self.number}" if self.number else "Tests first"
        return title if self.in_pass == 1 else f"Pass {self.in_pass}, {title.lower()}"

    @property
    def claims(self) -> list[str]:
        return [objection.claim for entry in self.turns for objection in entry.turn.payload.objections]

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


def passes_of(run: Run, phase: Phase) -> list[list[TurnEntry]]:
    """Splits a phase's turns into passes: each part, follow-up or return from the juror counts rounds anew."""
    passes: list[list[TurnEntry]] = []
    for entry in run.turns:
        if entry.phase == phase:
            if not passes or entry.round < passes[-1][-1].round:
                passes.append([])
            passes[-1].append(entry)
    return passes


def rounds_of(run: Run, phase: Phase) -> list[Round]:
    rounds: list[Round] = []
    for count, turns in enumerate(passes_of(run, phase), 1):
        # What a Proposer presents before the first challenge belongs to the round that takes it up.
        kinds = [entry.turn.turn for entry in turns] + ["change"]
        reviewed = any(entry.round == 0 and entry.side == "challenger" for entry in turns)
        tests_end = kinds.index("change") if reviewed and phase == "build" else 0
        numbers = [entry.round or int(at >= tests_end) for at, entry in enumerate(turns)]
        for number, group in groupby(zip(numbers, turns, strict=True), key=itemgetter(0)):
            rounds.append(Round(number, count, [entry for _, entry in group]))

    def find(number: int, start: int = 0, claim: str = "") -> int:
        if not rounds:
            rounds.append(Round(number, 1))
        later = range(start, len(rounds))
        return min(later, key=lambda at: (claim not in rounds[at].claims, abs(rounds[at].number - number)))

    for question in run.questions if phase == "spec" else []:
        rounds[find(question.round)].questions.append(question)
    at = 0  # the ledger is in order, so no objection stands before the one ahead of it
    for objection in run.objections:
        if objection.phase == phase:
            at = find(objection.round, at, objection.claim)
            rounds[at].objections.append(objection)
    return rounds


def logs_at(run: Run, entry: TurnEntry | None) -> list[tuple[int, RoleLog]]:
    """The numbered logs of the work that led to a turn, or with None, of the work since the last one."""
    place = next((at for at, each in enumerate(run.turns) if each is entry), len(run.turns))
    return [(number, each) for number, each in enumerate(run.role_logs) if min(each.turn, len(run.turns)) == place]


def _beside(run: Run, act: Intervention) -> tuple[TurnEntry | None, str]:
    """A reply stands after the turn that it replies to, and guidance before the first turn that could hear it."""
    if act.kind in ("guidance", "feedback"):
        return (run.turns[act.turn] if act.turn < len(run.turns) else None), "before"
    earlier = run.turns[: act.turn]
    return (earlier[-1], "after") if earlier else (None, "before")


def people_at(run: Run, entry: TurnEntry | None, side: str) -> list[tuple[int, Intervention]]:
    """What people did `before` or `after` a turn, numbered. None is the turn that is yet to come."""
    placed = ((number, act, *_beside(run, act)) for number, act in enumerate(run.interventions))
    return [(number, act) for number, act, turn, where in placed if turn is entry and where == side]


def people_in(run: Run, phase: Phase) -> list[Intervention]:
    return [act for act in run.interventions if (turn := _beside(run, act)[0]) and turn.phase == phase]


def answered_by(run: Run, entry: QuestionEntry) -> int | None:
    """The number of the intervention in which a person answered a Challenger's question."""
    acts = enumerate(run.interventions)
    return next((number for number, act in acts if entry.question in act.questions and act.text == entry.answer), None)


def phases(run: Run) -> list[PhaseView]:
    names: tuple[Phase, ...] = get_args(Phase)
    views = [PhaseView(name, "ahead", rounds_of(run, name)) for name in names]
    reached = names.index(run.stopped_in if run.status == "failed" and run.stopped_in else run.phase)
    current = views[reached]
    for view in views[:reached]:
        view.state = "done" if view.rounds else "ahead"
    current.state = "done" if run.status == "delivered" or run.status == "unchanged" else run.status
    # Of a finished run, the debate over the code is the part that a reviewer comes for.
    (views[1] if current.state == "done" and views[1].rounds else current).unfolded = True
    for entry in open_objections(run):
        views[names.index(entry.phase)].unfolded = True
    return views
