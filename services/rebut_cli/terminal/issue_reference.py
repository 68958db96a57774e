"""Tells an issue's text from a mere name for one, such as `12`, and finds the address that such a name stands for."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from rebut_repo.git import GitError, git_text
from rebut_shared.errors import RebutError

NUMBER = re.compile(r"(?:issue\s*|GH-|(?P<path>[\w.-]+(?:/[\w.-]+)+)(?=#))?#?(?P<number>\d{1,12})", re.I | re.ASCII)
ONLY_A_NAME = re.compile(r"(?=.*(?:\d|[./]\w))[\w./:#!~?=&%-]+|[#\d\s,]+", re.ASCII)
"""A tracker's key, a file that is not there, an address without its scheme, or several numbers."""
GIVE = "Give the issue's whole address, or its text."


def issue_address(words: str, repo: str) -> str | None:
    """The address of the issue that the words name in this folder or forge's repository. None if they are a text."""
    if not (named := NUMBER.fullmatch(words)):
        if ONLY_A_NAME.fullmatch(words):
            raise RebutError(f"{words} is no issue's text, and names no issue that Rebut can find.", GIVE)
        return None
    places = {place.lower(): place for remote in _remotes(repo) if (place := _on_a_forge(remote))}
    found = [place for key, place in places.items() if not named["path"] or key.endswith(f"/{named['path'].lower()}")]
    if not found:
        raise RebutError(
            f"{words} is an issue's number, but {repo} has no such remote on a forge that Rebut knows.", GIVE
        )
    addresses = [f"{place}/issues/{int(named['number'])}" for place in found]
    if addresses[1:]:
        raise RebutError(f"{words} could be {' or '.join(addresses)}.", "Give the address that you mean.")
    return addresses[0]


def _remotes(repo: str) -> list[str]:
    if "://" in repo:
        return [repo]
    with suppress(GitError):
        rows = asyncio.run(git_text(Path(repo), "remote", "--verbose")).splitlines()
        return [row.split()[1] for row in rows if "(fetch)" in row]
    return []


def _on_a_forge(remote: str) -> str | None:
    """A remote's web address, without the user and password that it may hold."""
    from rebut_delivery.settings import DeliverySettings

    with suppress(ValueError):
        url = urlsplit(remote if "://" in remote else f"ssh://{remote.replace(':', '/', 1)}")
        path = "/" + url.path.strip("/").removesuffix(".git")
        for forge in (urlsplit(account.url) for account in DeliverySettings.load().accounts().values() if account.url):
            if url.scheme.startswith("http"):
                if (url.hostname, url.port) == (forge.hostname, forge.port) and path.startswith(f"{forge.path}/"):
                    return forge._replace(path=path).geturl()
            elif url.hostname == forge.hostname:  # SSH has a port of its own, and no prefix
                return forge.geturl() + path
    return None
