"""The forges, and which of them an address belongs to."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from rebut_delivery.forges.base import Repository, Thread
from rebut_delivery.forges.gitea import Gitea
from rebut_delivery.forges.github import GitHub
from rebut_delivery.forges.gitlab import GitLab
from rebut_delivery.settings import DeliverySettings
from rebut_schemas.workspace import Forge, Source
from rebut_shared.errors import RebutError

FORGES: dict[Forge, type[Repository]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}

SEGMENT = r"(?!(?:\.\.?|-)(?:/|$))[\w.-]+?"
ADDRESS = re.compile(
    rf"(?P<path>{SEGMENT}(?:/{SEGMENT})+?)(?:\.git)?"
    r"(?:(?:/-)?/(?P<kind>issues|work_items|pulls?|merge_requests)/(?P<number>\d{1,12})(?:/[\w/]*)?)?/?(?:[?#].*)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Place:
    forge: Forge
    path: str
    thread: Thread | None


def locate(settings: DeliverySettings, url: str, forge: Forge | None = None) -> Place | None:
    """Parses an address. None unless it lies under one of the operator's forges."""
    for name, account in settings.accounts().items():
        prefix = f"{account.url}/"
        if forge not in (None, name) or not account.url or not url.lower().startswith(prefix.lower()):
            continue
        if (found := ADDRESS.fullmatch(url[len(prefix) :])) and (name == "gitlab" or found["path"].count("/") == 1):
            is_pull = found["kind"] not in ("issues", "work_items")
            return Place(name, found["path"], Thread(int(found["number"]), is_pull) if found["kind"] else None)
    return None


def place_of(settings: DeliverySettings, source: Source) -> Place:
    if place := locate(settings, source.location, source.forge):
        return place
    raise RebutError(
        f"The repository is not on the {source.forge} server that Rebut is set up for.",
        f"Check its address, or set REBUT_{str(source.forge).upper()}__URL.",
    )


def thread_in(settings: DeliverySettings, repository: Repository, url: str | None) -> Thread | None:
    """The issue or pull request at that address, if it is one of this repository's."""
    place = locate(settings, url) if url and url.lower().startswith(f"{repository.url.lower()}/") else None
    return place.thread if place and place.path.lower() == repository.path.lower() else None


@asynccontextmanager
async def connect(settings: DeliverySettings, place: Place) -> AsyncIterator[Repository]:
    # On a redirect to another origin, as for a CI job's log, httpx leaves the Authorization header out.
    async with httpx.AsyncClient(timeout=30, follow_redirects=True, headers={"User-Agent": "rebut"}) as client:
        yield FORGES[place.forge](client, settings.accounts()[place.forge], place.path)
