"""Reads one link from the configured site that it lies under. Importing this loads the HTTP client."""

import asyncio
from http.cookiejar import CookieJar, DefaultCookiePolicy
from urllib.parse import unquote, urlsplit

import httpx

from rebut_context.confluence import read_confluence
from rebut_context.jira import read_jira
from rebut_context.settings import Confluence, Context, Jira, Site
from rebut_context.text import Page, read_document
from rebut_context.web import Web
from rebut_shared.errors import Outage

DOCUMENTS = "text/markdown, text/plain;q=0.9, text/html;q=0.8, */*;q=0.1"


async def read_link(settings: Context, site: Site, url: str, *, with_links: bool = False) -> Page:
    # Cookies ignore ports and paths, so one site's session could reach another.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    try:
        async with httpx.AsyncClient(timeout=None, cookies=no_cookies) as client, asyncio.timeout(settings.timeout):
            web = Web(client, list(settings.documents.values()))
            if isinstance(site, Jira):
                return await read_jira(web, site, url, with_links=with_links)
            if isinstance(site, Confluence):
                return await read_confluence(web, site, url)
            found = await web.get(site, url, DOCUMENTS)
    except TimeoutError:
        raise Outage(
            f"{site.root} did not answer within {settings.timeout:g} s.", "Try again, or raise `context.timeout`."
        ) from None
    name = unquote(urlsplit(url).path.rstrip("/").rpartition("/")[2]) or url
    html = found.media_type in ("text/html", "application/xhtml+xml")
    return await asyncio.to_thread(read_document, name, found.data, html=html, charset=found.charset)
