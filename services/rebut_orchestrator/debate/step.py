"""A step in the making, and the shape of a stage's rule."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from rebut_orchestrator.debate.asks import Ask
from rebut_orchestrator.debate.state import State, apply
from rebut_orchestrator.debate.transitions import Stage
from rebut_schemas.base import Phase
from rebut_schemas.events import Event, GuidanceGiven, RunEnded, RunEscalated
from rebut_schemas.results import Replied
from rebut_schemas.run import Guidance, Stop

Kind = TypeVar("Kind")


@dataclass
class PendingStep:
    """The events decided so far, and the state that they lead to."""

    state: State
    events: list[Event] = field(default_factory=list)

    def emit(self, event: Event) -> None:
        self.events.append(event)
        self.state = apply(self.state, event)

    def outcome(self, kind: type[Kind]) -> Kind:
        return next(outcome for outcome in self.state.outcomes.values() if isinstance(outcome, kind))

    def replies(self, kind: type[Kind]) -> dict[str, Kind]:
        """The stage's replies by role, in an order that does not depend on who finished first."""
        return {
            role: outcome.reply
            for role, outcome in sorted(self.state.outcomes.items())
            if isinstance(outcome, Replied) and isinstance(outcome.reply, kind)
        }

    def reply(self, kind: type[Kind]) -> Kind:
        return next(iter(self.replies(kind).values()))

    def guide(self, author: str, kind: Literal["answer", "guidance", "steer"], text: str) -> None:
        if text:
            self.emit(GuidanceGiven(guidance=Guidance(author=author, kind=kind, text=text)))

    def escalate(self, stop: Stop) -> None:
        self.emit(RunEscalated(stop=stop))

    def ask_person(self, reason: str, questions: list[str]) -> None:
        self.wait(Stop(kind="question", reason=reason, questions=questions), "Reply with: {answer}")

    def wait(self, stop: Stop, next_step: str) -> None:
        """Stops for a person's word. In `next_step`, `{answer}` and `{approve}` are commands that name this stop."""
        number = len(self.state.waits) + 1
        named = f"{self.state.run} --to {number}"
        next_step = next_step.format(answer=f'rebut answer {named} "..."', approve=f"rebut approve {named}")
        self.escalate(stop.model_copy(update={"number": number, "next_step": next_step}))

    def end(self, status: Literal["unchanged", "failed", "cancelled"], stop: Stop) -> None:
        self.emit(RunEnded(status=status, stop=stop))

    def fail(self, reason: str, next_step: str = "") -> None:
        run = self.state.run
        kept = f", and `rebut show {run} --diff` has the work so far" if self.state.diff else ""
        again = f"`rebut resume {run}` tries again from here{kept}."
        self.end("failed", Stop(kind="failure", reason=reason, next_step=f"{next_step} {again}".strip()))


@dataclass(frozen=True)
class StageRule:
    phase: Phase
    asks: Callable[[State], list[Ask]]
    """What must come back before the stage is over. All of it is asked for at once."""
    then: Callable[[PendingStep], Stage]
    """Draws the conclusions, and names the next stage. If it stops the run, that is where the run will go on."""
    opens_round: bool = False
    excuses: Callable[[State], list[str]] = lambda _: []
    """The roles that sit the stage out, as it begins."""
