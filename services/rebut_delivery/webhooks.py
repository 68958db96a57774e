"""From a forge's event to commands. Every id follows from what happened, so a repeated event changes nothing."""

import asyncio
import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

import structlog

from rebut_delivery.forges import registry
from rebut_delivery.forges.base import ChecksFailed, Commented, Event, Labelled, Repository, Reviewed, Thread
from rebut_delivery.leaks import Leaks
from rebut_delivery.settings import DeliverySettings
from rebut_delivery.threads import compose, is_writer, visible
from rebut_schemas.budget import Budget
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, Command, FollowUp, ResumeRun, StartRun, Webhook
from rebut_schemas.issue import Reference
from rebut_schemas.queries import ListRuns, RunPage
from rebut_schemas.run import RunSummary
from rebut_schemas.workspace import Forge, Source
from rebut_shared.blobs import Blobs
from rebut_shared.bus import Bus
from rebut_shared.wording import clip

log = structlog.get_logger()

FindRuns = Callable[[str], Awaitable[list[RunSummary]]]
"""The runs of an issue or a pull request, by its address, newest first."""

COMMAND = re.compile(
    r"\s*/rebut(?!\S)\s*(?:(?P<verb>answer|(?:approve|cancel|resume)(?=[.!]?[ \t]*(?:\r?\n|$)|\s+\w+=))\b[:.!]?)?"
    r"(?P<words>.*)",
    re.DOTALL | re.IGNORECASE,
)
TO = re.compile(r"to=(\d{1,6})\b[:.,]?\s*", re.IGNORECASE)
BUDGET = re.compile(r"\b(tokens|dollars|minutes)=(\d{1,7}(?:\.\d+)?|(?<=tokens=)\d{1,11})(?!\S)")
MAX_CHARS = 60_000
PAUSES = (0.5, 1, 2, 4, 8)
"""Seconds between looks for the run that a comment steers: the event that starts it may still be on its way."""
STALE_AFTER = timedelta(minutes=5)
"""A comment this much older than a run was meant for an earlier one."""


async def handle_webhook(bus: Bus, settings: DeliverySettings, webhook: Webhook) -> None:
    async def find(url: str) -> list[RunSummary]:
        return (await bus.ask("orchestrator", ListRuns(url=url), RunPage)).runs

    for command in await commands_for(settings, bus.blobs, webhook, find, PAUSES):
        await bus.tell("delivery", command)


async def commands_for(
    settings: DeliverySettings, blobs: Blobs, webhook: Webhook, find: FindRuns, pauses: Sequence[float] = ()
) -> list[Command]:
    """The commands that an event asks for. There are none if it is not for Rebut, or is not allowed."""
    try:
        found = registry.FORGES[webhook.forge].read_event(webhook.event, json.loads(webhook.body))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        log.warning("ignored an event that cannot be read", name=webhook.event, cause=repr(error)[:200])
        return []
    if not found:
        return []
    url, event = found
    is_listed = any(fnmatchcase(url.lower(), glob.lower().rstrip("/")) for glob in settings.delivery.repositories)
    if not is_listed or not (place := registry.locate(settings, url, webhook.forge)):
        log.warning("ignored an event from outside delivery.repositories", repository=url)
        return []
    async with registry.connect(settings, place) as repository:
        return await EventHandler(settings, blobs, webhook.forge, repository, find, pauses).commands(event)


@dataclass
class EventHandler:
    """Turns the events of one repository into commands."""

    settings: DeliverySettings
    blobs: Blobs
    forge: Forge
    repository: Repository
    find: FindRuns
    pauses: Sequence[float]

    async def commands(self, event: Event) -> list[Command]:
        label = self.settings.delivery.label
        match event:
            case Labelled() if label.casefold() in map(str.casefold, event.labels) and await self._allowed(event):
                at = await self.repository.labelling(event, label)
                return await self._start(event, at) if at else []
            # Our own comments begin with a marker, so none of them is ever a command, whatever it quotes.
            case Commented() if (typed := COMMAND.match(event.comment.text)) and await self._allowed(event):
                return await self._on_comment(event, (typed["verb"] or "").lower(), self._clean(typed["words"]))
            case Reviewed() if (run := await self._latest(event.thread)) and await self._allowed(event):
                return await self._on_review(event, run)
            case ChecksFailed():
                return await self._on_failed_checks(event)
        return []

    async def _allowed(self, event: Labelled | Commented | Reviewed) -> bool:
        if not (allowed := await is_writer(self.repository, event.sender)):
            log.warning("ignored someone without write access", user=event.sender.login, on=self.repository.url)
        return allowed

    async def _latest(self, thread: Thread) -> RunSummary | None:
        return next((run for run in await self.find(self.repository.address(thread)) if run.mode == "change"), None)

    async def _start(self, event: Labelled | Commented, at: datetime) -> list[Command]:
        """Starts a run. Its id names the issue and the run before, so repeated triggers ask for the same one."""
        latest = await self._latest(event.thread)
        if latest and (latest.status in ("running", "waiting") or at <= latest.updated):
            return []
        run = f"issue-{event.thread.number}-{_digest(self.repository.address(event.thread), latest and latest.run)[:8]}"
        leaks = Leaks(self.settings.secrets())
        issue = await compose(self.repository, self.blobs, leaks, event.thread, event.opening, until=event.at)
        source = Source(location=self.repository.url, forge=self.forge)
        return [StartRun(id=f"start-{run}", run=run, author=event.sender.login, written=at, issue=issue, source=source)]

    async def _on_comment(self, event: Commented, verb: str, words: str) -> list[Command]:
        run = await self._latest(event.thread)
        is_live = run is not None and run.status in ("running", "waiting")
        if not verb and not event.thread.is_pull and not is_live:
            return await self._start(event, event.at)
        for pause in self.pauses:
            if not run:
                await asyncio.sleep(pause)
                run = await self._latest(event.thread)
        if not run or event.at < run.started - STALE_AFTER:
            return []
        name, author = _digest(self.repository.address(event.thread), "comment", event.comment.id), event.sender.login
        to = None
        if verb and (named := TO.match(words)):
            to, words = int(named[1]), words[named.end() :]
        if verb == "approve":
            return [ApproveRun(id=name, run=run.run, author=author, written=event.at, to=to)]
        if verb == "cancel":
            return [CancelRun(id=name, run=run.run, author=author, written=event.at)]
        if verb == "resume":
            return [ResumeRun(id=name, run=run.run, author=author, written=event.at, more=_budget(words))]
        if not words:
            return []
        if not verb and event.thread.is_pull:
            is_open = (await self.repository.pull(event.thread.number)).is_open
            return [FollowUp(id=name, run=run.run, author=author, text=words)] if is_open else []
        # Only `/rebut answer` answers a question: a second `/rebut please` must not pass for one.
        return [AnswerRun(id=name, run=run.run, author=author, written=event.at, text=words, to=to)] if verb else []

    async def _on_review(self, event: Reviewed, run: RunSummary) -> list[Command]:
        """Sends all the sender's reviews, since not every forge's event names one. A run takes each only once."""
        if not (await self.repository.pull(event.thread.number)).is_open:
            return []
        address = self.repository.address(event.thread)
        return [
            FollowUp(id=_digest(address, "review", review.id), run=run.run, author=event.sender.login, text=words)
            for review in await self.repository.reviews(event.thread.number)
            if review.author.id == event.sender.id and (words := self._clean(review.text))
        ]

    async def _on_failed_checks(self, event: ChecksFailed) -> list[Command]:
        for pull in await self.repository.pulls_tested(event):
            run, commit = await self._latest(Thread(pull.number, is_pull=True)), pull.commit
            if run and (failed := await self.repository.failed_checks(event.commit)):
                logs = [await self._log(commit, name, text) for name, text in list(failed.items())[:10]]
                names = "\n".join(f"- {log.title} (reference {log.id})" for log in logs)
                text = f"CI failed on commit {commit[:12]}. Read the logs, and mend what this change broke.\n{names}"
                return [FollowUp(id=f"ci-{commit}", run=run.run, author="CI", text=text, references=logs)]
        return []

    async def _log(self, commit: str, name: str, text: str) -> Reference:
        content = await self.blobs.put(Leaks(self.settings.secrets()).mask(text).encode())
        return Reference(
            id=f"ci-{_digest(commit, name)[:8]}", kind="log", title=self._clean(name)[:200], content=content
        )

    def _clean(self, words: str) -> str:
        return clip(Leaks(self.settings.secrets()).mask(visible(words)), MAX_CHARS)


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _budget(words: str) -> Budget:
    more = {name: float(amount) for name, amount in BUDGET.findall(words)}
    tokens, minutes = more.get("tokens"), more.get("minutes")
    return Budget(tokens=int(tokens) if tokens else None, dollars=more.get("dollars"), seconds=minutes and minutes * 60)
