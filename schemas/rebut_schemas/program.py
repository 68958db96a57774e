"""What a `command:PATH` program reads on standard input, and writes on standard output."""

from typing import Literal

from pydantic import Field, JsonValue

from rebut_schemas.base import Document, Model, Name, Side
from rebut_schemas.budget import Allowance
from rebut_schemas.replies import Task
from rebut_schemas.work import Brief


class ProgramRequest(Document):
    run: Name
    role: Name
    side: Side
    task: Task | Literal["probe"]
    """`probe` comes from `rebut doctor`, which takes any JSON object for an answer."""
    turn: int
    """1 for this role's first turn in the run."""
    writes: Literal["nothing", "tests", "source", "anything"]
    prompt: str
    """The whole task in words, ready for a model."""
    reply_schema: dict[str, JsonValue]
    materials: str
    """A folder with `change.diff`, `documents/` and `skills/`."""
    allowance: Allowance
    """What is left of the turn's."""
    faults: list[str] = []
    """What was wrong with the earlier answers in this turn, oldest first."""
    brief: Brief | None = None
    """The facts that the prompt was rendered from. A probe has none."""


class ProgramUsage(Model):
    calls: int = Field(1, ge=1)
    input_tokens: int = Field(0, ge=0, le=10**12)
    """Cached ones included."""
    cached_tokens: int = Field(0, ge=0, le=10**12)
    output_tokens: int = Field(0, ge=0, le=10**12)
    dollars: float | None = Field(None, ge=0, le=10**9)


class ProgramAnswer(Document):
    """These optional fields stand beside those of the reply, in one object."""

    usage: ProgramUsage | None = None
