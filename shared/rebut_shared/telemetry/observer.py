"""The seam for metrics and traces. It costs nothing until `rebut serve` fills it."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from rebut_schemas.results import Result
from rebut_schemas.work import Request


class Observer:
    """What the bus reports as it works. This one ignores it all."""

    @contextmanager
    def handling(self, queue: str, message: BaseModel) -> Iterator[None]:
        yield

    def finished(self, request: Request, result: Result) -> None:
        """A request was carried out, rather than answered from its stored result."""

    def published(self, message: BaseModel) -> None:
        """A stream took a message that it had not seen."""

    def gave_up(self, queue: str) -> None:
        """A message became a dead letter."""
