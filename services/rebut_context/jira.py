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
from rebut_shared.wording import count

KEY = re.compile(r"[A-Za-z][A-Za-z0-9_]*-[0-9]+")
MOST_COMMENTS = 500
PUBLIC_MARKS = {"sd.public.comment": ("internal", "false"), "sd.allow.public.comment": ("allow", "true")}
"""The properties in which a service desk keeps a comment's audience, each with the field and value for everyone."""


class Named(Model):
    name: str = ""
    display_name: str = "someone"


class Property(Model):
    key: str
    value: object = None

    @property
    def says_public(self) -> bool:
        field, public = PUBLIC_MARKS[self.key]
        return isinstance(self.value, dict) and str(self.value.get(field)).lower() == public


class JiraProject(Model):
    project_type_key: str | None = None


class Comment(Model):
    author: Named = Named()
    body: str = ""
    visibility: object = None
    jsd_public: bool | None = None
    """Only Cloud sends it."""
    properties: list[Property] | None = None
    """Sent only on request, and never with the issue."""

    def is_public(self, project: JiraProject) -> bool | None:
        """Whether all who see the issue see the comment. None if Jira does not tell."""
        if self.visibility:
            return False
        marks = [each.says_public for each in self.properties or [] if each.key in PUBLIC_MARKS]
        if self.jsd_public is not None:
            marks.append(self.jsd_public)
        if marks:
            return all(marks)
        is_told = project.project_type_key is not None or self.properties is not None
        return True if is_told and project.project_type_key != "service_desk" else None


class Comments(Model):
    comments: list[Comment] = []
    total: int = 0


class Fields(Model):
    summary: str
    description: str | None = None
    issuetype: Named | None = None
    status: Named | None = None
    comment: Comments = Comments()
    project: JiraProject = JiraProject()
    security: Named | None = None


class Ticket(Model):
    key: str
    fields: Fields


class RemoteLink(Model):
    url: str = Field(validation_alias=AliasPath("object", "url"))


async def read_jira(web: Web, site: Jira, url: str, *, with_links: bool = False) -> Page:
    path = f"/rest/api/2/issue/{_key(url)}"
    ticket = await web.api(site, path, Ticket, {"fields": ",".join(Fields.model_fields)})
    fields = ticket.fields
    if fields.security and not site.read_restricted:
        raise RebutError(
            "It has a security level, and a pull request could publish what it says.",
            "Give what may be shared as text or a file, or set `context.jira.read_restricted`.",
        )
    facts = ", ".join(fact.name for fact in (fields.issuetype, fields.status) if fact)
    parts = [fields.summary, (fields.description or "").strip(), f"({facts})" if facts else ""]
    comments = await _comments(web, site, path, fields.comment)
    audiences = [comment.is_public(fields.project) for comment in comments]
    parts += [
        f"Comment by {comment.author.display_name}:\n{comment.body.strip()}"
        for comment, is_public in zip(comments, audiences, strict=True)
        if is_public
    ]
    if untold := audiences.count(None):
        parts.append(f"(Left out, since Jira does not say who may see them: {count(untold, 'comment')}.)")
    if fields.comment.total > len(comments):
        parts.append(f"({fields.comment.total - len(comments)} more comments were not read.)")
    links = []
    if with_links:
        with suppress(RebutError):  # a site may have issue linking turned off
            remote = await web.api(site, f"{path}/remotelink", RootModel[list[RemoteLink]])
            links = [link.url for link in remote.root]
    return Page(f"{ticket.key}: {fields.summary}", "\n\n".join(filter(None, parts)).replace("\r\n", "\n"), links)


async def _comments(web: Web, site: Jira, path: str, embedded: Comments) -> list[Comment]:
    """The issue's comments, asked for again unless it brought them all, and each with its audience."""
    if len(embedded.comments) >= embedded.total and all(each.jsd_public is not None for each in embedded.comments):
        return embedded.comments
    comments: list[Comment] = []
    while len(comments) < min(embedded.total, MOST_COMMENTS):
        query = {"startAt": str(len(comments)), "maxResults": "100", "expand": "properties"}
        page = await web.api(site, f"{path}/comment", Comments, query)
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
