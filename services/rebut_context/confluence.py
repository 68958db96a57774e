"""Reads a Confluence page: version 2 of the API on Cloud, version 1 on Data Center."""

import asyncio
import base64
import html
import re
from urllib.parse import parse_qs, unquote_plus, urlsplit

from pydantic import AliasPath, Field

from rebut_context.settings import Confluence
from rebut_context.text import Page, as_markdown, parse_html
from rebut_context.web import Web
from rebut_schemas.base import Model
from rebut_shared.errors import RebutError

CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
AS_HTML = {"ac:plain-text-body": "pre", "ac:task-list": "ul", "ac:task": "li", "ac:structured-macro": "div"}


class Content(Model):
    title: str
    storage: str = Field(validation_alias=AliasPath("body", "storage", "value"))


class Hit(Model):
    id: int


class Hits(Model):
    results: list[Hit]


class Lineage(Model):
    ancestors: list[Hit]


class Restriction(Model):
    users: list[object] = Field(validation_alias=AliasPath("restrictions", "user", "results"))
    groups: list[object] = Field(validation_alias=AliasPath("restrictions", "group", "results"))


async def read_confluence(web: Web, site: Confluence, url: str) -> Page:
    page = await _page_id(web, site, url)
    if site.cloud:
        content = await web.api(site, f"/api/v2/pages/{page}", Content, {"body-format": "storage"})
    else:
        content = await web.api(site, f"/rest/api/content/{page}", Content, {"expand": "body.storage"})
    if not site.read_restricted:
        await _refuse_restricted(web, site, page)
    text = await asyncio.to_thread(_from_storage, content.storage)
    return Page(content.title, f"# {content.title}\n\n{text}")


async def _refuse_restricted(web: Web, site: Confluence, page: int) -> None:
    """Refuses a page unless it is known that all who see its space see it."""
    otherwise = "Give what may be shared as a file, or set `context.confluence.read_restricted`."
    try:
        is_restricted = await _is_restricted(web, site, page)
    except RebutError as error:
        raise type(error)(f"Cannot tell who may see it. {error.cause}", f"{error.next_step} {otherwise}") from None
    if is_restricted:
        raise RebutError("Only some may see it, and a pull request could publish what it says.", otherwise)


async def _is_restricted(web: Web, site: Confluence, page: int) -> bool:
    """A view restriction holds for all that lies below, but the API shows it only where it was set."""
    if site.cloud:
        above = (await web.api(site, f"/api/v2/pages/{page}/ancestors", Hits, {"limit": "250"})).results
    else:
        above = (await web.api(site, f"/rest/api/content/{page}", Lineage, {"expand": "ancestors"})).ancestors
    for content in (page, *(each.id for each in above)):
        path = f"/rest/api/content/{content}/restriction/byOperation/read"
        found = await web.api(site, path, Restriction, {"expand": "restrictions.user,restrictions.group"})
        if found.users or found.groups:
            return True
    return False


async def _page_id(web: Web, site: Confluence, url: str) -> int:
    parts = urlsplit(url)
    query = {name: values[0] for name, values in parse_qs(parts.query).items()}
    by_query = re.fullmatch(r"([0-9]{1,19})", query.get("pageId") or query.get("homepageId") or "")
    if found := by_query or re.search(r"/pages/(?:edit(?:-v2)?/)?([0-9]{1,19})(?:/|$)", parts.path):
        return int(found[1])
    if found := re.search(r"/display/([^/]+)/(.+?)/?$", parts.path):
        return await _by_title(web, site, unquote_plus(found[1]), unquote_plus(found[2]))
    if "spaceKey" in query and "title" in query:
        return await _by_title(web, site, query["spaceKey"], query["title"])
    if found := re.search(r"/x/([A-Za-z0-9_-]{1,11})/?$", parts.path):
        # A tiny link is the id's little-endian bytes in Base64, without the zeros at the end.
        return int.from_bytes(base64.b64decode(found[1].ljust(11, "A") + "=", altchars=b"_-"), "little")
    raise RebutError("It names no single Confluence page.", "Use the page's own link.")


async def _by_title(web: Web, site: Confluence, space: str, title: str) -> int:
    if not site.cloud:
        hits = await web.api(site, "/rest/api/content", Hits, {"spaceKey": space, "title": title})
    elif (hits := await web.api(site, "/api/v2/spaces", Hits, {"keys": space})).results:
        hits = await web.api(site, "/api/v2/pages", Hits, {"space-id": str(hits.results[0].id), "title": title})
    if not hits.results:
        raise RebutError("No page has that title in that space.", "Check the link, and that the token may see it.")
    return hits.results[0].id


def _from_storage(storage: str) -> str:
    """Converts the storage format to Markdown. It is HTML with code in CDATA, and `ac:` and `ri:` elements."""
    soup = parse_html(CDATA.sub(lambda found: html.escape(found[1]), storage))
    for element in soup.find_all(["ac:task-id", "ac:task-uuid", "ac:placeholder", "ac:adf-fallback"]):
        element.extract()
    for element in soup.find_all(["ac:parameter", "ac:task-status"]):
        shown = element.name == "ac:task-status" or element.get("ac:name") in ("title", "key")
        element.replace_with(f"[{element.get_text()}] " if shown else "")
    for element in soup.find_all(["ri:page", "ri:attachment", "time"]):
        name = element.get("ri:content-title") or element.get("ri:filename") or element.get("datetime")
        element.insert_before(f"[{name}]" if name else "")
    for element in soup.find_all(list(AS_HTML)):
        element.name = AS_HTML[element.name]
    return as_markdown(soup)
