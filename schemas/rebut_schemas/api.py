"""The bodies of requests to the HTTP API. Replies are a `Run`, a `RunPage`, a `PriorPage` or a `Problem`."""

from typing import Annotated, Literal, Self

from pydantic import Base64Bytes, ConfigDict, Field, model_validator

from rebut_schemas.base import Model, Name
from rebut_schemas.budget import Budget
from rebut_schemas.commands import Overrides, StopNumber, Words
from rebut_schemas.spec import Spec
from rebut_schemas.workspace import Forge

Line = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00-\x20-][^\x00-\x1f]*$")]
"""A path, an address or a ref. It cannot be mistaken for a program's option."""


class Body(Model):
    model_config = ConfigDict(defer_build=False)  # FastAPI warns about each deferred body

    @model_validator(mode="after")
    def refuse_broken_text(self) -> Self:
        """JSON can spell half of a surrogate pair, which no message or store can hold."""
        try:
            self.model_dump_json()
        except ValueError:
            raise ValueError("the text is not valid Unicode") from None
        return self


class NewAttachment(Model):
    name: Line
    text: str = ""
    image: Base64Bytes | None = None
    """In place of `text`: a PNG, JPEG, GIF or WebP file, in base64."""


class NewRun(Body):
    """Give `repo` and `text`, or the `issueUrl` of an issue on a forge. A review needs `repo` and `head`."""

    run: Name | None = None
    """A name of your own makes the request safe to repeat: a second one gets 409."""
    mode: Literal["change", "review"] = "change"
    repo: Line | None = None
    """An absolute path on the delivery service's machine, or a repository's web address."""
    forge: Forge | None = None
    """Needed where the address does not tell."""
    base: Line | None = None
    head: Line | None = None
    title: str = ""
    """By default the text's first line."""
    text: str = ""
    issue_url: Line | None = None
    """An issue on a forge or in Jira. With no `text`, it is read from there."""
    links: list[Line] = Field([], max_length=100)
    attachments: list[NewAttachment] = Field([], max_length=100)
    overrides: Overrides = Overrides()


class Signed(Body):
    name: Annotated[str, Field(max_length=60, pattern=r"^[^\x00-\x1f]*$")] = ""
    """Yours, for the run's record. Nothing checks it, so it is stored as `NAME (via token)`."""

    @property
    def author(self) -> str:
        return f"{self.name.strip()} (via token)" if self.name.strip() else "user"


class NewAnswer(Signed):
    text: Words
    to: StopNumber | None = None
    """The `stop.number` that you read, or 0 for guidance. Needed once the run has asked anything before."""


class NewApproval(Signed):
    spec: Spec | None = None
    """The spec with your edits. If it has been revised, they need `to` or `revision`."""
    to: StopNumber | None = None
    """The `stop.number` that you read. A run's second approval needs this, `revision` or `hazards`."""
    revision: int | None = None
    """The revision of the spec that you read, from 1. If the run waits at anything else, nothing is approved."""
    hazards: list[str] | None = None
    """The ids of the hazards that you read. If the run waits at anything else, nothing is approved."""


class NewBudget(Body):
    more: Budget = Budget()


class NewFollowUp(Body):
    text: Words
    """What should change. Its first line becomes the commit's subject."""
    more: Budget = Budget()
    """Added to what is left of the run's budget."""


class Problem(Model):
    detail: str
    """The cause, and the next step."""
