"""What a role says that it did not check or is unsure of, and how each such doubt ends."""

from typing import Literal

from rebut_schemas.base import Commit, Model


class Settlement(Model):
    caveat: str
    """Its id."""
    finding: str
    """What you ran or read, and what that showed."""


class Caveat(Model):
    """A doubt in the ledger. One that is still open when the change ships is listed in the pull request."""

    id: str
    """N1, N2, ..."""
    role: str
    text: str
    status: Literal["open", "checked", "answered", "listed"] = "open"
    """A role has `checked` it if Rebut saw that role run something on the change, and otherwise only `answered` it."""
    settled_by: str = ""
    finding: str = ""
    """In that role's words."""
    commit: Commit | None = None
    """The commit that it was settled on."""
