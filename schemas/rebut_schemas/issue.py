"""What a run is asked to do, and the documents behind it. All of it is untrusted text."""

from typing import Literal

from rebut_schemas.base import Blob, Model

ISSUE_CHARS = 24_000
"""How much of an issue goes into every prompt. The whole of a longer one is a reference."""


class Attachment(Model):
    """A file that the user gave as context."""

    name: str
    content: Blob


class Reference(Model):
    """A document that roles may read with a tool. Only its title is in their prompts, unless it is an image."""

    id: str
    kind: Literal["issue", "jira", "confluence", "document", "log", "image"]
    title: str
    url: str | None = None
    content: Blob | None = None
    """Plain text in UTF-8, or an image's file."""
    problem: str | None = None
    """Why it could not be read."""


class Issue(Model):
    title: str
    text: str
    """At most ISSUE_CHARS characters."""
    whole: Blob | None = None
    """The uncut text, where `text` is only its start."""
    url: str | None = None
    """The issue's address on a forge or in Jira. With no text, the context service reads it from Jira."""
    images: list[Reference] = []
    """Those that were uploaded to its forge, each with its address in the text as its title."""
