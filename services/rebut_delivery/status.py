"""The one status comment on a run's issue, a comment each time it waits, and a reply to each order that it refused."""

import hashlib
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from rebut_delivery.forges import registry
from rebut_delivery.forges.base import Post
from rebut_delivery.leaks import Leaks
from rebut_delivery.settings import DeliverySettings
from rebut_delivery.text import asking_text, refusal_text, status_text
from rebut_delivery.threads import MARKER
from rebut_schemas.run import Run

STAMP = re.compile(rf"{MARKER}status (\d+) (\d+) -->")


async def report_status(
    settings: DeliverySettings, exclusive: Callable[[str], AbstractAsyncContextManager[object]], run: Run
) -> None:
    """Writes or updates the comment on the issue, or on the pull request if the issue is elsewhere, as in Jira."""
    if run.mode == "review" or not run.source.forge:
        return
    async with registry.connect(settings, registry.place_of(settings, run.source)) as repository:
        urls = (run.issue.url, run.pull_request.url if run.pull_request else None)
        if not (thread := next(filter(None, (registry.thread_in(settings, repository, url) for url in urls)), None)):
            return
        # Reports overtake each other, and so may those of an issue's successive runs.
        stamp = int(run.started.timestamp() * 1000), run.sequence
        # Masked before it is escaped or cut short, either of which could hide a secret from the patterns.
        run = Leaks(settings.secrets()).mask_record(run)
        text = f"{MARKER}status {stamp[0]} {stamp[1]} -->\n{status_text(run, in_brief=True)}"
        me = await repository.me()
        async with exclusive(hashlib.sha256(repository.address(thread).lower().encode()).hexdigest()):
            ours = [comment for comment in await repository.comments(thread) if _is_ours(comment, me)]
            latest = stamp
            for comment in ours:
                if shown := STAMP.match(comment.text):
                    if (latest := (int(shown[1]), int(shown[2]))) < stamp:
                        await repository.edit_comment(thread, comment.id, text)
                    break
            else:
                await repository.add_comment(thread, text)
            for marker, words in _news(run, is_overtaken=latest > stamp).items():
                if not any(comment.text.startswith(marker) for comment in ours):
                    await repository.add_comment(thread, f"{marker}\n{words}")


def _news(run: Run, is_overtaken: bool) -> dict[str, str]:
    """By its marker, each thing that needs a comment of its own, because forges send no notification for an edit."""

    def marker(kind: str, name: str) -> str:
        return f"{MARKER}{kind} {hashlib.sha256(name.encode()).hexdigest()[:16]} -->"

    news = {marker("refused", each.command): refusal_text(each) for each in run.refusals if each.on_forge}
    if run.status == "waiting" and not is_overtaken:
        news[marker("waiting", f"{run.run} {run.asked and run.asked.timestamp()}")] = asking_text(run)
    return news


def _is_ours(comment: Post, me: str) -> bool:
    """Whether Rebut wrote the comment, since anyone can type the marker. Only a bot's login has brackets."""
    return comment.author.login.endswith(me) if me == "[bot]" else comment.author.login == me
