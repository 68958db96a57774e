"""Turns a request for a local run into its first command, reading the issue from its forge where need be."""

from pathlib import Path

from rebut_repo.git import resolve
from rebut_schemas.api import NewRun
from rebut_schemas.commands import StartRun
from rebut_schemas.issue import Issue
from rebut_schemas.workspace import Source
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError
from rebut_shared.steering import start_run


async def start_command(new: NewRun, blobs: Blobs) -> StartRun:
    issue, source = await _read_thread(new, blobs)
    if new.repo:
        source = _source(new, new.repo)
    if not source:
        raise RebutError(f"{issue.url} does not say which repository it is about.", "Give --repo.")
    source.base = new.base or source.base
    if not source.forge:  # the delivery service would say the same, but leave a failed run behind
        for ref in filter(None, [source.base or "HEAD", source.head]):
            await resolve(Path(source.location), ref)
    return await start_run(new, issue, source, blobs)


async def _read_thread(new: NewRun, blobs: Blobs) -> tuple[Issue, Source | None]:
    url = new.issue_url or (new.head if new.head and "://" in new.head else None)
    if not url:
        return await blobs.issue(new.title, new.text), None
    from rebut_context.links import site_of
    from rebut_context.settings import ContextSettings
    from rebut_delivery.intake import read_thread
    from rebut_delivery.settings import DeliverySettings

    if thread := await read_thread(DeliverySettings.load(), url, blobs, is_pull=not new.issue_url):
        return await blobs.issue(new.title, new.text, url) if new.text else thread[0], thread[1]
    jira = ContextSettings.load().context.jira
    if new.issue_url and jira and site_of(url, [jira]):
        return Issue(title=url, text="", url=url), None
    raise RebutError(
        f"{url} is not {'an issue' if new.issue_url else 'a pull request'} on a site that Rebut knows.",
        "Check it, or set the site's `url` under [github], [gitlab], [gitea] or [context.jira] in the settings.",
    )


def _source(new: NewRun, repo: str) -> Source:
    if "://" not in repo:
        return Source(location=repo, head=new.head)
    from rebut_delivery.settings import DeliverySettings

    for forge, account in DeliverySettings.load().accounts().items():
        if account.url and repo.startswith(f"{account.url}/"):
            return Source(location=repo, forge=forge, head=new.head)
    raise RebutError(
        f"{repo} is not on a forge that Rebut knows.",
        "Give a folder, or the forge's `url` under [github], [gitlab] or [gitea] in the operator's file.",
    )
