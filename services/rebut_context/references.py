"""Turns a run's attachments and links into references. One that cannot be read says why, and stops nothing."""

import asyncio
from collections.abc import Awaitable
from typing import Literal

import structlog

from rebut_context.links import canonical, links_in, site_of
from rebut_context.settings import Confluence, Context, Jira
from rebut_context.text import MOST_BYTES, Page, read_document, too_large
from rebut_schemas.issue import Attachment, Issue, Reference
from rebut_schemas.results import ReferencesResolved
from rebut_schemas.work import ResolveReferences
from rebut_shared import images
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError
from rebut_shared.masking import mask
from rebut_shared.wording import one_line

MOST_LINKS = 25
AT_ONCE = 5
TITLE_CHARS = 200

Kind = Literal["jira", "confluence", "document"]
KINDS: dict[type, Kind] = {Jira: "jira", Confluence: "confluence"}


class Resolver:
    def __init__(self, settings: Context, blobs: Blobs) -> None:
        self._settings = settings
        self._blobs = blobs
        self._readers = asyncio.Semaphore(AT_ONCE)

    async def resolve(self, request: ResolveReferences) -> ReferencesResolved:
        issue, links, from_jira = request.issue, request.links, None
        if issue.url and not issue.text:
            page = await self._read_input(issue.url)
            issue = from_jira = await self._blobs.issue(page.title, page.text, issue.url)
            links = [*links, *page.links]
        text = (await self._blobs.get(issue.whole)).decode() if issue.whole else issue.text
        links = self._links(issue, text, links)
        references = await asyncio.gather(
            *(self._refer("document", file.name, None, self._read_file(file)) for file in request.attachments),
            *(self._refer(self._kind(url), url, canonical(url), self._read_link(url)) for url in links[:MOST_LINKS]),
        )
        references = [
            *references,
            *(each.model_copy() for each in issue.images),
            *self._out_of_reach(issue, images.shown_in(text)),
        ]
        for surplus in [each for each in references if each.kind == "image" and each.content][images.MOST_IMAGES :]:
            surplus.content, surplus.problem = None, f"A run takes at most {images.MOST_IMAGES} images."
        if rest := links[MOST_LINKS:]:
            problem = f"A run reads at most {MOST_LINKS} links. Give those that matter with --context."
            references.append(Reference(id="", kind="document", title=f"{len(rest)} more links", problem=problem))
        for number, reference in enumerate(references, 1):
            reference.id = f"ref-{number}"
            reference.title = one_line(reference.title)[:TITLE_CHARS]
        return ReferencesResolved(references=references, issue=from_jira)

    def _links(self, issue: Issue, text: str, given: list[str]) -> list[str]:
        """Lists the links to read: those given, then the issue's readable ones, so that no stray crowds them out."""
        sites = self._settings.sites
        found = sorted(links_in(text, sites), key=lambda link: site_of(link, sites) is None)
        links = [canonical(link) or link for link in given] + list(filter(None, map(canonical, found)))
        known = {canonical(link) for link in (issue.url or "", *(image.title for image in issue.images))}
        return [link for link in dict.fromkeys(links) if link not in known]

    def _out_of_reach(self, issue: Issue, shown: list[str]) -> list[Reference]:
        """The issue's images that are neither uploads to its forge nor on a configured site. None is fetched."""
        uploads = {image.title for image in issue.images}
        others = [link for link in shown if link not in uploads and not site_of(link, self._settings.sites)]
        problem = "It is neither an upload to the issue's forge nor on a configured site. Give it with --context."
        return [Reference(id="", kind="image", title=link, problem=problem) for link in others[:MOST_LINKS]]

    def _kind(self, link: str) -> Kind:
        return KINDS.get(type(site_of(link, self._settings.sites)), "document")

    async def _refer(self, kind: Kind, title: str, url: str | None, reading: Awaitable[Page]) -> Reference:
        reference = Reference(id="", kind=kind, title=title, url=url)
        try:
            async with self._readers:
                page = await reading
            reference.title, reference.kind = page.title, "image" if page.image else kind
            reference.content = await self._blobs.put(page.image or mask(page.text).encode())
        except RebutError as error:
            reference.problem = str(error)
        except Exception as error:  # the parsers are given whatever a site sends
            structlog.get_logger().exception("reference could not be parsed", url=reference.url)
            reference.problem = f"It could not be parsed ({type(error).__name__}). Give it as Markdown or text."
        return reference

    async def _read_input(self, url: str) -> Page:
        if self._kind(url) != "jira":
            raise RebutError(
                f"{url} is not an issue on a configured forge or Jira site.",
                "For Jira, set `url` and `token` under [context.jira].",
            )
        try:
            return await self._read_link(url, with_links=True)
        except RebutError as error:
            raise type(error)(f"Cannot read the issue {url}. {error.cause}", error.next_step) from None

    async def _read_link(self, link: str, *, with_links: bool = False) -> Page:
        url = canonical(link)
        if url is None:
            raise RebutError("It is not a web address.", "Give a link that starts with https://, or a file.")
        site = site_of(url, self._settings.sites)
        if site is None:
            raise RebutError("It is not on a configured site.", "Add the site under [context], or give it as a file.")
        from rebut_context.sites import read_link

        return await read_link(self._settings, site, url, with_links=with_links)

    async def _read_file(self, file: Attachment) -> Page:
        if file.content.size > MOST_BYTES:
            raise too_large()
        html = file.name.lower().endswith((".html", ".htm", ".xhtml"))
        page = await asyncio.to_thread(read_document, file.name, await self._blobs.get(file.content), html=html)
        return Page(file.name, page.text, image=page.image)
