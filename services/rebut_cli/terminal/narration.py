"""A run's events, told as remarks: who said or saw what."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rebut_schemas import events, results
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.replies import Judgement, Writeup
from rebut_schemas.run import Run
from rebut_shared.claims import grounds, standing, verdict
from rebut_shared.wording import count


class Remark(NamedTuple):
    mark: str
    who: str
    words: str
    style: str = "dim"


SIDE_MARKS = {"proposer": "▶", "challenger": "◀", "orchestrator": "◆"}

# Objections pass through other statuses too, which the remarks around them already tell.
OBJECTION_NEWS = {
    "admitted": ("✗", "verifier", "bad"),
    "dismissed": ("–", "verifier", "dim"),  # noqa: RUF001
    "contested": ("!", "rebut", "warn"),
    "upheld": ("✗", "rebut", "bad"),
    "accepted": ("✓", "verifier", "good"),
    "rejected": ("–", "rebut", "dim"),  # noqa: RUF001
    "compromised": ("✓", "rebut", "good"),
    "deferred": ("!", "rebut", "warn"),
}


def narrate(event: events.Event | events.UnknownEvent) -> Iterator[Remark]:
    if isinstance(event, events.UnknownEvent):
        return
    yield from _work(event) if isinstance(event, events.WorkFinished) else ()
    yield from _debate(event)
    yield from _course(event)


def narrate_live(run: Run, event: events.Event | events.UnknownEvent) -> Iterator[Remark]:
    """A review reports only what reproduced, and that is not known until it ends."""
    is_claim = not isinstance(event, events.WorkFinished) or event.work.role
    if not (run.mode == "review" and is_claim):
        yield from narrate(event)


def _work(event: events.WorkFinished) -> Iterator[Remark]:
    who, side = event.work.role or event.work.service, event.work.side or "orchestrator"
    match event.outcome:
        case results.Replied(reply=reply):
            words = reply.title if isinstance(reply, Writeup) else reply.summary
            decision = f"{reply.decision}: " if isinstance(reply, Judgement) else ""
            yield Remark(SIDE_MARKS[side], who, decision + words, side)
        case results.SnapshotTaken(warnings=warnings) | results.Delivered(warnings=warnings):
            yield from (Remark("!", "warning", warning, "warn") for warning in warnings)
        case results.BaselineRan(test_command=""):
            yield Remark("!", who, "The repository has no test runner, so a change cannot be verified.", "warn")
        case results.BaselineRan(passed=passed, failed=failed):
            yield Remark("●", who, f"On the base, {count(passed, 'test')} passed and {failed} failed.", "good")
        case results.RecipeFailed(cause=cause):
            yield Remark("!", who, f"The base's tests do not run. {cause}", "warn")
        case results.RedRan(failures=failures):
            yield Remark("●", who, f"Before the change, {count(len(failures), 'new test')} failed.", "good")
        case results.ReferencesResolved(references=references):
            unread = [reference for reference in references if reference.problem]
            yield from (Remark("!", who, f"Cannot read {each.title}: {each.problem}", "warn") for each in unread)
        case results.PriorsRecalled(priors=priors) if priors:
            yield Remark("·", who, f"Recalled {count(len(priors), 'prior')} from earlier runs.")
        case results.Failed(cause=cause) if event.work.role or event.work.errand:
            yield Remark("!", who, cause, "warn")


def _debate(event: events.Event) -> Iterator[Remark]:
    match event:
        case events.QuestionAsked(question=question):
            yield Remark("?", question.role, f"{question.id} {question.question}", "warn")
        case events.QuestionUpdated(question=question) if question.status in ("answered", "assumed"):
            yield Remark("✓", "rebut", f"{question.id} {question.status}: {question.answer}", "good")
        case events.ObjectionRaised(objection=objection):
            words = f"{objection.id} ({objection.severity}, {objection.clause}) {objection.claim}"
            yield Remark("!", objection.role, words, "warn")
        case events.ObjectionUpdated(objection=objection) if objection.status in OBJECTION_NEWS:
            mark, who, style = OBJECTION_NEWS[objection.status]
            ruled = objection.ruling.role if objection.ruling and objection.closed_by == "ruled" else None
            yield Remark(mark, ruled or who, _fate(objection), style)
        case events.CaveatRaised(caveat=caveat):
            yield Remark("?", caveat.role, f"{caveat.id} (caveat) {caveat.text}", "warn")
        case events.CaveatUpdated(caveat=caveat) if caveat.settled_by:
            yield Remark("✓", caveat.settled_by, f"{caveat.id} {caveat.status}: {caveat.finding}", "good")
        case events.GateFailed(problems=problems):
            yield Remark("✗", "rebut", f"Sent back: {' '.join(problems)}", "bad")
        case events.VerdictReached(evidence=evidence) if evidence.verdict == "unverified":
            yield Remark("!", "verifier", verdict(evidence), "warn")
        case events.VerdictReached(evidence=evidence):
            holds = evidence.verdict in ("proven", "preserved")
            yield Remark("✓" if holds else "✗", "verifier", verdict(evidence), "good" if holds else "bad")
        case events.SelfFixStopped(reason=reason):
            yield Remark("!", "rebut", f"Self-fixing stopped ({reason}). Challengers are asked for a redesign.", "warn")


def _course(event: events.Event) -> Iterator[Remark]:
    match event:
        case events.Routed():
            yield Remark("·", "rebut", f"Route: {event.complexity}. {event.reason}")
        case events.TestsFrozen():
            yield Remark("·", "rebut", "The tests are frozen.")
        case events.BuildReopened():
            yield Remark("·", "rebut", f"Back to Build ({event.reason}).")
        case events.GuidanceGiven(guidance=guidance) if guidance.kind != "steer":
            # An answer starts with its questions, which would leave no room for it.
            yield Remark("»", guidance.author, re.sub(r"\A(Question: .*\n)+", "", guidance.text), "bold")
        case events.CommandRefused(refusal=refusal):
            yield Remark("!", refusal.author, f"Refused: {refusal.reason}", "warn")
        case events.ApprovalGiven():
            yield Remark("✓", event.author, f"Approved the {event.subject}.", "good")
        case events.LossNoticed():
            yield Remark("!", "warning", event.note, "warn")
        case events.RunResumed():
            yield Remark("·", "rebut", "Resumed.")


def _fate(objection: ObjectionEntry) -> str:
    why = objection.outcome or (objection.result.detail if objection.result else "")
    basis = f" ({grounds(objection)})" if objection.closed_by in ("ruled", "cited") else ""
    return f"{objection.id} {standing(objection)}{basis}{': ' if why else '.'}{why}"
