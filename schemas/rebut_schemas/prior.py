"""A lesson from earlier runs. It tells a role where to look, and has no say in any verdict."""

from pydantic import Field

from rebut_schemas.base import Document, Severity


class Prior(Document):
    id: str
    repo: str
    pattern: str
    """The kind of lesson, such as `repeated-failure-check`."""
    category: str
    """The kind of evidence behind it, such as `validation`."""
    topic: str
    severity: Severity
    count: int
    confidence: float = Field(ge=0, le=1)
    latest_task: str
    latest_run: str | None = None
    mitigation: str
    root_causes: list[str]
    roles: list[str]
    """Whom it concerns."""
