"""Turns a document's bytes into the text that a role reads."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rebut_shared import images
from rebut_shared.errors import RebutError

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

MOST_BYTES = 5 * 2**20


@dataclass(frozen=True)
class Page:
    title: str
    text: str
    links: list[str] = field(default_factory=list)
    """Links that belong to it without standing in its text."""
    image: bytes | None = None


def too_large() -> RebutError:
    return RebutError(f"It is larger than {MOST_BYTES // 2**20} MiB.", "Give the part that matters as a file.")


def read_document(name: str, data: bytes, *, html: bool, charset: str | None = None) -> Page:
    if len(data) > MOST_BYTES:
        raise too_large()
    if images.media_type(data):
        return Page(name, "", image=images.check(data))
    unsupported = RebutError("It is not Markdown, HTML or text in UTF-8.", "Save it as one of those.")
    try:
        text = data.decode(charset or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise unsupported from None
    if "\0" in text or text.startswith("%PDF-"):
        raise unsupported
    text = text.replace("\r\n", "\n")
    if html:
        soup = parse_html(text)
        name = (soup.title and soup.title.get_text(strip=True)) or name
        text = as_markdown(soup)
    if not text.strip():
        raise RebutError("It holds no text.", "If it is a page that scripts draw, export it and give the file.")
    return Page(name, text)


def parse_html(markup: str) -> "BeautifulSoup":
    from bs4 import BeautifulSoup

    return BeautifulSoup(f"<div>{markup}</div>", "html.parser")


def as_markdown(soup: "BeautifulSoup") -> str:
    from markdownify import MarkdownConverter

    # What a person who opens the page cannot see must not instruct a model.
    unseen = 'title, script, style, template, [hidden], [style*="display:none"], [style*="display: none"]'
    for element in soup.select(unseen):
        element.extract()
    converter = MarkdownConverter(
        heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False, strip=["img"]
    )
    try:
        return converter.convert_soup(soup).strip()
    except RecursionError:
        raise RebutError("Its HTML is nested too deeply.", "Save it as Markdown or text.") from None
