"""Patterns over a repository's paths: those of `.gitignore`, and the other plain ways to spell a file or a folder."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator

MOST_CHOICES = 1000
SEPARATOR = re.compile(r"\\(?![ #!\]]|\[[^/\\]*\\\])")
"""A backslash as Windows writes it, and not as one of the escapes that names need."""
OUTSIDE = re.compile(r"!?(~/|[A-Za-z]:/|(.*/)?\.\.(/|$))")


class PathPatterns:
    """To be `wary` is to hold a path however its letters are cased, and a submodule or link as one would a folder."""

    def __init__(self, patterns: Iterable[str], wary: bool = False) -> None:
        self._wary = wary
        self._spec = GitIgnoreSpec.from_lines(line for each in patterns for line in _as_lines(self._folded(each)))

    def match(self, path: str) -> bool:
        path = self._folded(path)
        return self._spec.match_file(path) or (self._wary and self._holds_as_folder(path))

    def _holds_as_folder(self, path: str) -> bool:
        return self._spec.check_file(path).include is None and self._spec.match_file(f"{path}/")

    def _folded(self, text: str) -> str:
        return unicodedata.normalize("NFC", text.lower() if self._wary else text)


def spelt_out(glob: str) -> Iterator[str]:
    """Spells out the choices in braces. As in most tools but git, `**.py` reaches into folders."""
    if choice := re.search(r"\{([^{}]*)\}", glob[:200]):
        for each in choice[1].split(","):
            yield from spelt_out(glob[: choice.start()] + each.strip() + glob[choice.end() :])
    else:
        yield re.sub(r"\*\*(?=[^/])", "**/*", glob)


def _as_lines(pattern: str) -> Iterator[str]:
    pattern = SEPARATOR.sub("/", pattern.strip())
    sign, pattern = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    # Brackets and braces may be a pattern, or part of a name such as `app/[id]/page.tsx`.
    literal = re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", pattern)
    for glob in filter(None, dict.fromkeys([pattern, literal, *islice(spelt_out(pattern), MOST_CHOICES)])):
        steps = [step.strip() for step in glob.split("/")]
        path = "/".join(step for step in steps if step not in ("", "."))
        start, end = ("/" if step in ("", ".") else "" for step in (steps[0], steps[-1]))
        yield sign + (re.sub("^#", r"\\#", f"{start}{path}{end}") if path else "*")


def check_patterns(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        if pattern.strip() == "!" or OUTSIDE.match(SEPARATOR.sub("/", pattern.strip())):
            raise ValueError(f"{pattern!r} must be a path from the top of the repository, such as src/app.py")
        if re.search(r"\n|, ", re.sub(r"\{[^{}]*\}", "", pattern.strip())):
            raise ValueError(f"{pattern!r} holds several paths: give each its own quotes, or write ? for a comma")
        try:
            PathPatterns([pattern])
        except (ValueError, re.error):
            raise ValueError(f"{pattern!r} is not a pattern as in .gitignore") from None
    return patterns


Patterns = Annotated[list[str], AfterValidator(check_patterns)]
"""A setting that holds such patterns. One that could match nothing is refused."""
