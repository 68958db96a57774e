"""Which of some lines the tests executed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

ANYONE = ""
"""Stands for a test where it is not known which one ran a line, or where the line ran while its file was loading."""


@dataclass
class Coverage:
    ran: dict[str, dict[int, set[str]]] = field(default_factory=dict)
    """By file and line, the tests or test files that executed it. A line of which nothing is known is left out."""
    doubts: dict[str, str] = field(default_factory=dict)
    """By file, why more of it may have run than was seen."""
    loaded: set[str] = field(default_factory=set)
    """The files that the tests were seen to load, or were built with."""

    @classmethod
    def merged(cls, parts: Iterable["Coverage"]) -> Self:
        whole = cls()
        for part in parts:
            whole.doubts |= part.doubts
            whole.loaded |= part.loaded
            for path, lines in part.ran.items():
                whole.ran.setdefault(path, {})
                for line, tests in lines.items():
                    whole.ran[path].setdefault(line, set()).update(tests)
        return whole
