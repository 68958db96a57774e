"""Finds links in text, and tells whether one lies under a configured address. No I/O."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from pydantic import AnyHttpUrl, ValidationError

from rebut_context.settings import Site

# Stops at what ends a link in Markdown, HTML, Jira's markup and CJK prose, but keeps a balanced (part) of a path.
_CHAR = r"""[^\s<>"`|()\[\]{}\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f\u2018-\u201f]"""
LINK = re.compile(rf"https?://(?:{_CHAR}|\({_CHAR}{{0,200}}\)){{1,2000}}", re.IGNORECASE)
NOT_PROSE = re.compile(
    r"```.*?```|\{code[^}\n]{0,80}\}.*?\{code\}|`[^`\n]*`|!\[[^\]\n]{0,300}\]\([^)\n]{0,2000}\)|<img [^>]{0,2000}>",
    re.DOTALL,
)


def links_in(text: str, sites: Iterable[Site]) -> list[str]:
    """Finds a text's links. One in code or of an image is sample data, unless it is on a configured site."""
    prose = set(_all_links(NOT_PROSE.sub(" ", text)))
    return [link for link in _all_links(text) if link in prose or site_of(link, sites)]


def _all_links(text: str) -> list[str]:
    return [match.group().rstrip(".,;:!?'*") for match in LINK.finditer(text)]


def canonical(link: str) -> str | None:
    """Normalises a web address, dropping any credential or fragment. Only this form is matched or requested."""
    try:
        url = AnyHttpUrl(link)
    except ValidationError:
        return None
    port = "" if (url.scheme, url.port) in {("http", 80), ("https", 443)} else f":{url.port}"
    return f"{url.scheme}://{url.host}{port}{url.path}{f'?{url.query}' if url.query else ''}"


def is_under(link: str, root: str) -> bool:
    path = (canonical(link) or "").partition("?")[0]
    # A server may decode `%2F..%2F` or drop `;parameters`, and so end up outside the root.
    climbs = ".." in re.split(r"[/\\;]", unquote(path))
    return f"{path}/".startswith(f"{root}/") and not climbs


def site_of(link: str, sites: Iterable[Site]) -> Site | None:
    """Finds the site that a link lies under. The longest address wins: on Cloud, Confluence lies under Jira."""
    return max((site for site in sites if is_under(link, site.url)), key=lambda site: len(site.url), default=None)
