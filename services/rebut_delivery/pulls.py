"""The one pull request of a run's branch."""

import asyncio

import structlog

from rebut_delivery.forges import registry
from rebut_delivery.forges.api import Refused
from rebut_delivery.forges.base import Pull, Repository, Thread
from rebut_delivery.settings import DeliverySettings
from rebut_schemas.evidence import Evidence
from rebut_schemas.run import PullRequest
from rebut_shared.claims import verdict
from rebut_shared.errors import RebutError
from rebut_shared.wording import clip

log = structlog.get_logger()
STATUS_CHARS = 140
"""GitHub refuses a longer description of a status."""


async def earlier_pull(
    settings: DeliverySettings, repository: Repository, delivered: PullRequest | None
) -> Pull | None:
    """The pull request that a follow-up adds to."""
    if not (thread := registry.thread_in(settings, repository, delivered.url if delivered else None)):
        return None
    if not (pull := await repository.pull(thread.number)).is_open:
        raise RebutError(f"{repository.address(thread)} is no longer open.", "Reopen it and resume, or open an issue.")
    return pull


async def propose(
    repository: Repository, pull: Pull | None, branch: str, base: str, title: str, text: str, evidence: Evidence
) -> str:
    """Opens the pull request or brings it up to date, and returns its address."""
    pull = pull or await _open(repository, branch, base, title, text)
    if pull.opening.text.strip() != text.strip():
        # Not its title: people change that, not least to mark a draft.
        await repository.edit_pull(pull.number, text)
    url = repository.address(Thread(pull.number, is_pull=True))
    if evidence.verdict == "unverified":
        return url
    try:
        await repository.mark_verified(evidence.head, clip(verdict(evidence).capitalize(), STATUS_CHARS), url)
    except Refused as refusal:
        log.warning("the pull request is open, but its commit has no status", cause=refusal.cause)
    return url


async def _open(repository: Repository, branch: str, base: str, title: str, text: str) -> Pull:
    """Finds or opens the branch's pull request. It retries, since a forge may not yet know of a new branch."""
    for pause in (0, 1, 3):
        await asyncio.sleep(pause)
        if found := await repository.pulls_from(branch):
            return found[0]
        try:
            return await repository.open_pull(branch, base, title, text)
        except Refused as refusal:
            cause = refusal.cause
    raise RebutError(
        f"{branch} was pushed, but its pull request was refused. {cause}",
        "Let the token open pull requests, then resume the run.",
    )
