"""Reads a Jira issue. Version 2 of the API serves Cloud and Data Center alike, with text as wiki markup."""

import re
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from pydantic import AliasPath, Field, RootModel

from rebut_context.settings import Jira
from rebut_context.text import Page
from rebut_context.web import Web
from rebut_schemas.base import Model
from rebut_shared.errors import RebutError

KEY = re.compile(r"[A-Za-z][A-Za-z0-9_]*-[0-9]+")
MOST_COMMENTS = 500


class Named(Model):
    name: str = ""
    display_name: str = "someone"


class Comment(Model):
    author: Named = Named()
    body: str = ""
    visibility: object = None
    jsd_public: bool = True


class Comments(Model):
    comments: list[Comment] = []
    total: int = 0


class Fields(Model):
    summary: str
    description: str | None = None
    issuetype: Named | None = None
    status: Named | None = None
    comment: Comments = Comments()


class Ticket(Model):
    key: str
    fields: Fields


class RemoteLink(Model):
    url: str = Field(validation_alias=AliasPath("object", "url"))


async def read_jira(web: Web, site: Jira, url: str, *, with_links: bool = False) -> Page:
    path = f"/rest/api/2/issue/{_key(url)}"
    ticket = await web.api(site, path, Ticket, {"fields": ",".join(Fields.model_fields)})
    fields = ticket.fields
    facts = ", ".join(fact.name for fact in (fields.issuetype, fields.status) if fact)
    parts = [fields.summary, (fields.description or "").strip(), f"({facts})" if facts else ""]
    comments = await _comments(web, site, path, fields.comment)
    # A comment that Jira shows only to some must not end up in a pull request.
    parts += [
        f"Comment by {comment.author.display_name}:\n{comment.body.strip()}"
        for comment in comments
        if comment.jsd_public and not comment.visibility
    ]
    if fields.comment.total > len(comments):
        parts.append(f"({fields.comment.total - len(comments)} more comments were not read.)")
    links = []
    if with_links:
        with suppress(RebutError):  # a site may have issue linking turned off
            remote = await web.api(site, f"{path}/remotelink", RootModel[list[RemoteLink]])
            links = [link.url for link in remote.root]
    return Page(f"{ticket.key}: {fields.summary}", "\n\n".join(filter(None, parts)).replace("\r\n", "\n"), links)


async def _comments(web: Web, site: Jira, path: str, embedded: Comments) -> list[Comment]:
    if len(embedded.comments) >= embedded.total:
        return embedded.comments
    comments: list[Comment] = []
    while len(comments) < min(embedded.total, MOST_COMMENTS):
        page = await web.api(site, f"{path}/comment", Comments, {"startAt": str(len(comments)), "maxResults": "100"})
        if not page.comments:
            break
        comments += page.comments
    return comments


def _key(url: str) -> str:
    """Finds an issue's key in `/browse/KEY`, a project's or a queue's `.../KEY`, or a board's `?selectedIssue=KEY`."""
    parts = urlsplit(url)
    for word in [*parse_qs(parts.query).get("selectedIssue", []), parts.path.rstrip("/").rpartition("/")[2]]:
        if KEY.fullmatch(word):
            return word.upper()
    raise RebutError("It names no single Jira issue.", "Link to one, as in /browse/SHOP-12.")
