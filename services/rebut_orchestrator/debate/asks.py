"""What a stage can ask of the other services."""

from typing import NamedTuple

from rebut_schemas import results, work
from rebut_schemas.base import Service, Side
from rebut_schemas.replies import Task


class WorkKind(NamedTuple):
    request: type[work.Request]
    service: Service
    outcomes: tuple[type, ...]


KINDS = {
    "take-turn": WorkKind(work.TakeTurn, "specialist", (results.Replied,)),
    "list-seats": WorkKind(work.ListSeats, "specialist", (results.SeatsListed,)),
    "run-baseline": WorkKind(work.RunBaseline, "verifier", (results.BaselineRan, results.RecipeFailed)),
    "run-red": WorkKind(work.RunRed, "verifier", (results.RedRan,)),
    "check-proofs": WorkKind(work.CheckProofs, "verifier", (results.ProofsChecked,)),
    "verify-change": WorkKind(work.VerifyChange, "verifier", (results.ChangeVerified,)),
    "restore-change": WorkKind(work.RestoreChange, "verifier", (results.Restored,)),
    "restore-snapshot": WorkKind(work.RestoreSnapshot, "delivery", (results.Restored,)),
    "take-snapshot": WorkKind(work.TakeSnapshot, "delivery", (results.SnapshotTaken,)),
    "pack-history": WorkKind(work.PackHistory, "delivery", (results.HistoryPacked,)),
    "deliver": WorkKind(work.Deliver, "delivery", (results.Delivered, results.DeliveryHeld, results.BranchMoved)),
    "report-status": WorkKind(work.ReportStatus, "delivery", (results.Done,)),
    "resolve-references": WorkKind(work.ResolveReferences, "context", (results.ReferencesResolved,)),
    "recall-priors": WorkKind(work.RecallPriors, "priors", (results.PriorsRecalled,)),
    "learn-priors": WorkKind(work.LearnPriors, "priors", (results.Done,)),
}


def side_of(task: Task) -> Side:
    if task in ("mediate", "judge"):
        return "orchestrator"
    return "challenger" if task.startswith(("question-", "challenge-")) else "proposer"


class Ask(NamedTuple):
    request: type[work.Request]
    role: str | None = None
    task: Task | None = None
    optional: bool = False

    @property
    def kind(self) -> str:
        return str(self.request.model_fields["type"].default)


def turn(role: str, task: Task, optional: bool = False) -> Ask:
    return Ask(work.TakeTurn, role, task, optional)
