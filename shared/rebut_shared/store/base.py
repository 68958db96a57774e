"""Durable state: append-only logs, and one card for each log by which to find it.

A run is a log of steps, and a repository's priors are a log of revisions. Two writers that race for one sequence
number cannot both win, which is all the coordination that replicas need.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol


@dataclass(frozen=True)
class Card:
    """Sums up a log as of one sequence number. It can always be made again from the log."""

    log: str
    sequence: int
    created: datetime
    tags: list[str]
    body: str


class Store(Protocol):
    async def append(self, log: str, sequence: int, entry: str) -> bool:
        """Adds an entry. Returns False, with nothing written, if that sequence number is taken."""

    async def read(self, log: str, after: int = 0) -> list[str]:
        """The entries whose sequence number is above `after`, in order."""

    async def file(self, card: Card) -> None:
        """Replaces the log's card, unless the one on file is newer."""

    async def cards(self, tag: str | None = None, offset: int = 0, limit: int | None = None) -> list[Card]:
        """Lists the cards, or those with a tag, newest log first."""

    async def close(self) -> None: ...
