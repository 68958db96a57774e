"""The images that an issue shows: where they are, and which of them a model can be sent."""

import html
import re

from rebut_shared.errors import RebutError

MOST_IMAGES = 10
MOST_BYTES = 3_750_000
"""In base64 this is 5 MB, the most that every provider takes."""

SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
SOURCE = r"""\ssrc\s*=\s*["']?(?P<source>[^\s"'<>]{1,2000})"""
SHOWN = re.compile(
    r"!\[[^\]\n]{0,300}\]\(\s*<?(?P<target>(?:[^\s()<>]|\([^\s()]{0,200}\)){1,2000})"
    rf"|<img(?:\s[^<>]{{0,2000}}?)?{SOURCE}",
    re.IGNORECASE,
)


def shown_in(text: str) -> list[str]:
    """The address of each image of a text in Markdown, as it is written. One in code is sample data."""
    found = (match["target"] or html.unescape(match["source"]) for match in SHOWN.finditer(CODE.sub(" ", text)))
    return list(dict.fromkeys(found))


def media_type(data: bytes) -> str | None:
    """By its first bytes, since names and servers often say something else."""
    return next((name for name, start in SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def check(data: bytes) -> bytes:
    if not media_type(data):
        raise RebutError("It is not a PNG, JPEG, GIF or WebP image.", "Save it as one, and give it with --context.")
    if len(data) > MOST_BYTES:
        raise RebutError(f"It is an image of over {MOST_BYTES / 1e6:g} MB.", "Scale it down, or crop it.")
    return data
