"""Addresses that a person gives for a run, and whether our credentials are good for them."""

from rebut_delivery.forges import registry
from rebut_delivery.forges.api import Refused
from rebut_delivery.forges.base import Pull, Repository, User
from rebut_delivery.leaks import Leaks
from rebut_delivery.settings import DeliverySettings
from rebut_delivery.threads import compose
from rebut_schemas.issue import Issue
from rebut_schemas.workspace import Source
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError


async def read_thread(settings: DeliverySettings, url: str, blobs: Blobs, is_pull: bool) -> tuple[Issue, Source] | None:
    """An issue or a pull request as a run's input. None if the address is not on one of the operator's forges."""
    if not (place := registry.locate(settings, url)):
        return None
    if not place.thread or place.thread.is_pull != is_pull:
        if is_pull:
            raise RebutError(f"{url} is not a pull request.", "Give a pull request's address, or a branch.")
        raise RebutError(f"{url} is not an issue.", "Give an issue's address, or use `rebut review` on a pull request.")
    async with registry.connect(settings, place) as repository:
        if is_pull:
            pull = await repository.pull(place.thread.number)
            opening, base, head = pull.opening, pull.base, repository.address(place.thread)
        else:
            repository.require_credential()
            repository.path = (await repository.project()).path
            opening, base, head = await repository.issue(place.thread.number), None, None
        issue = await compose(repository, blobs, Leaks(settings.secrets()), place.thread, opening)
        return issue, Source(location=repository.url, forge=place.forge, base=base, head=head)


async def read_own_issue(settings: DeliverySettings, repository: Repository, url: str, blobs: Blobs) -> Issue | None:
    """Reads an issue only from the run's own repository: the token may see others that the run's starter may not."""
    if thread := registry.thread_in(settings, repository, url):
        found = await read_thread(settings, url, blobs, thread.is_pull)
        return found[0] if found else None
    if registry.locate(settings, url):
        raise RebutError(f"{url} is not an issue of {repository.url}.", "Give the issue's text instead.")
    return None


async def read_own_pull(settings: DeliverySettings, repository: Repository, url: str) -> Pull:
    if not (thread := registry.thread_in(settings, repository, url)) or not thread.is_pull:
        raise RebutError(f"{url} is not a pull request of {repository.url}.", "Check the address.")
    return await repository.pull(thread.number)


async def check_rights(settings: DeliverySettings, repo_url: str | None = None) -> list[str]:
    """One line for each credential, and for each repository that is named here or in the allow-list."""
    urls = [repo_url] if repo_url else [url for url in settings.delivery.repositories if not set("*?[") & set(url)]
    lines = []
    for forge, account in settings.accounts().items():
        if account.url and account.has_credential:
            async with registry.connect(settings, registry.Place(forge, "", None)) as repository:
                lines.append(f"{account.url} takes the credential of {await repository.me()}")
    for url in urls:
        if not (place := registry.locate(settings, url)):
            raise RebutError(
                f"{url} is on no forge that Rebut knows.", "Set `url` under [github], [gitlab] or [gitea]."
            )
        lines.append(await _check_repository(settings, place))
    return lines


async def _check_repository(settings: DeliverySettings, place: registry.Place) -> str:
    async with registry.connect(settings, place) as repository:
        repository.require_credential()
        project = await repository.project()
        # What an App or a workflow may do is not in the repository's `permissions`.
        if not project.can_push and not (await repository.me()).endswith("[bot]"):
            raise RebutError(f"The token may not push to {repository.url}.", "Give its account write access.")
        try:
            await repository.can_write(User(0, place.path.split("/")[0]))
        except Refused:
            raise RebutError(
                f"The token may not ask who can write to {repository.url}, so nobody could start a run there.",
                "On Gitea and Forgejo, make its account an administrator of the repository.",
            ) from None
        return f"{repository.url} can be worked on"
