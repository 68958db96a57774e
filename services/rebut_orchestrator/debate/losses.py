"""What a run does about a blob that is gone: the cheapest thing that has not been tried."""

from rebut_orchestrator.debate.asks import Ask
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep
from rebut_schemas import work
from rebut_schemas.base import Blob
from rebut_schemas.events import LossNoticed, Remedy

LOSSES = 20
"""How many a run makes good before it waits for a person to look at the store."""

NOTES: dict[Remedy, str] = {
    "restore-snapshot": "The stored copy of the base was lost, and is made again from the repository.",
    "restore-change": "The stored copy of the change was lost. The verifier is asked for its own.",
    "redo": "No copy of the latest change is left, so the run goes back to the turn that made it.",
    "resolve-references": "A stored document was lost, and is read again from its source.",
    "drop": "A stored document was lost and cannot be read again, so the run goes on without it.",
    "repeat": "A stored message was lost, and is sent again.",
}
ASKS: dict[Remedy, Ask] = {
    "restore-snapshot": Ask(work.RestoreSnapshot),
    "restore-change": Ask(work.RestoreChange),
    "resolve-references": Ask(work.ResolveReferences),
}


def missing(state: State) -> Blob | None:
    """The blob for want of which the stage failed, unless too many have gone."""
    blobs = [failure.missing for failure in state.failures if failure.missing]
    return min(blobs, key=lambda blob: blob.sha256) if blobs and len(state.losses) < LOSSES else None


def make_good(step: PendingStep, blob: Blob) -> list[Ask]:
    """Says what was lost. Returns what must come back before the stage asks again for what failed."""
    remedy = _remedy(step.state, blob)
    step.emit(LossNoticed(blob=blob, remedy=remedy, note=NOTES[remedy]))
    return [ASKS[remedy]] if remedy in ASKS else []


def _remedy(state: State, blob: Blob) -> Remedy:
    is_again, workspace = blob in state.losses, state.workspace
    if blob in [state.issue.whole, *(reference.content for reference in state.references)]:
        return "drop" if is_again or state.pull_request else "resolve-references"
    if workspace and blob == workspace.change:
        return "redo" if is_again else "restore-change"
    # The record does not list the content of submodules and Git LFS files, only its index.
    if workspace and (workspace.linked or blob in [*workspace.snapshot, *workspace.overlay]):
        return "restore-snapshot"
    return "repeat"
