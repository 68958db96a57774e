"""Turns a request for a run into a command, within what the operator lets a token reach."""

import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase

from fastapi import HTTPException

from rebut_schemas.api import NewRun
from rebut_schemas.commands import StartRun
from rebut_schemas.workspace import Forge, Source
from rebut_shared.blobs import Blobs
from rebut_shared.steering import start_run

# No user, escape, query or dot segment: what is matched here is what the delivery service will call.
ADDRESS = re.compile(r"https?://[\w.-]+(:\d+)?(/(?!\.\.?(/|$))[\w.~+-]+)+", re.ASCII)
THREAD = re.compile(r"(?P<repo>.+?)(/-)?/(issues|work_items|pulls?|merge_requests)/\d+")
JIRA_ISSUE = re.compile(r"https?://[\w.:-]+(/[\w-]+)?/browse/[A-Z][A-Z0-9_]*-\d+")


def lies_under(location: str, pattern: str) -> bool:
    """Matches segment by segment, so that a `*` in a host name cannot match part of a path."""
    wanted, given = pattern.rstrip("/").split("/"), location.split("/")
    return len(given) >= len(wanted) and all(map(fnmatchcase, given, wanted))


def reach(location: str, allowed: list[str]) -> str:
    """The plain form of a folder or an address, if a token may use it."""
    if location.startswith("/"):
        plain = os.path.realpath(location)
        folders = [os.path.realpath(os.path.expanduser(entry)) for entry in allowed if entry.startswith(("/", "~"))]  # noqa: PTH111
        within = any(lies_under(plain, folder) for folder in folders)
    elif ADDRESS.fullmatch(plain := location.rstrip("/").removesuffix(".git")):
        within = any(lies_under(plain.lower(), entry.lower()) for entry in allowed if "://" in entry)
    else:
        raise HTTPException(422, "A repository is an absolute path, or a web address with no user or query in it.")
    if not within:
        raise HTTPException(403, f"A token may not start runs on {location}. Add it to gateway.repositories.")
    return plain


def as_written(entry: str) -> str:
    """An allowed folder without the escapes that `rebut up` gave its name."""
    return re.sub(r"\[([*?[])\]", r"\1", entry)


def suggestions(allowed: list[str], used: list[str]) -> list[str]:
    """What a form may offer: the entries that can name one repository, and those used before that are still allowed."""
    whole = [entry for entry in allowed if "://" not in entry or entry.rstrip("/").count("/") > 3]
    plain = [os.path.expanduser(as_written(entry)) for entry in whole if not re.search(r"(?<!\[)[*?]", entry)]  # noqa: PTH111
    repos = set()
    for location in plain + used:
        with suppress(HTTPException):
            repos.add(reach(location, allowed))
    return sorted(repos)


def forge_of(address: str) -> Forge | None:
    if "/-/" in address or address.startswith("https://gitlab.com/"):
        return "gitlab"
    return "github" if address.startswith("https://github.com/") else None


def source_of(new: NewRun, issue_url: str | None, allowed: list[str]) -> Source:
    # The issue and the pull request are read and written with the operator's forge token too, so each is checked.
    threads = [new.head] if new.head and "://" in new.head else []
    if issue_url and not JIRA_ISSUE.fullmatch(issue_url):
        threads.append(issue_url)
    repos = [new.repo] if new.repo else []
    for thread in threads:
        if not (match := THREAD.fullmatch(thread)):
            raise HTTPException(422, f"{thread} is not the address of an issue or a pull request.")
        repos.append(match["repo"])
    locations = [reach(repo, allowed) for repo in repos]
    if not locations:
        raise HTTPException(422, "No repository is named. Give `repo`, or the `issueUrl` of an issue on a forge.")
    if locations[0].startswith("/"):
        return Source(location=locations[0], base=new.base, head=new.head)
    forge = new.forge or next(filter(None, map(forge_of, [*threads, locations[0]])), None)
    if forge is None:
        raise HTTPException(422, f"Cannot tell which forge hosts {locations[0]}. Give `forge`.")
    return Source(location=locations[0], forge=forge, base=new.base, head=new.head)


async def start_command(new: NewRun, allowed: list[str], blobs: Blobs) -> StartRun:
    text = new.text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    url = new.issue_url and new.issue_url.partition("#")[0].rstrip("/")
    if new.mode == "review" and not new.head:
        raise HTTPException(422, "There is nothing to review. Give `head`: a branch, or a pull request's address.")
    if new.mode == "change" and not text and not url:
        raise HTTPException(422, "There is nothing to do. Give `text` or `issueUrl`.")
    source = source_of(new, url, allowed)
    title = new.title.strip() or text.partition("\n")[0].lstrip("# ") or url or f"Review {new.head}"
    return await start_run(new, await blobs.issue(title, text, url), source, blobs)
