"""The values that tests use, and which of them are distinctive enough to give a special case away."""

import re
import unicodedata
from functools import cached_property
from http import HTTPStatus

from rebut_verifier.change import syntax
from rebut_verifier.change.syntax import Value

FAMILIAR = {
    *HTTPStatus,
    *(180, 360, 365, 366, 999, 1440, 1970, 3600, 9999, 86400),
    *(443, 8080, 8443, "127.0.0.1", "0.0.0.0"),
}
TERM = re.compile(r"([A-Za-z]+-)?[A-Za-z]+[-_/]?[\d.]+[a-z]{0,2}([-_][A-Za-z\d]{1,3})*|[A-Z]+( [A-Z]+)+")
"""Names such as `sha256`, `ppc64le` and `utf-8-sig`, and keywords such as `ORDER BY`."""
LITERAL = re.compile(r"""(["'`])((?:\\.|(?!\1).)*)\1|(?<![\w.])(\d[\d_]*(?:\.\d+)?)""")
NEARBY_LINES = 8


def is_trivial(value: Value) -> bool:
    return len(value) < 2 if isinstance(value, str) else abs(value) in (0, 1, 2)


def is_arbitrary(value: Value) -> bool:
    """Whether a value looks like somebody's example, not like a boundary or a term."""
    if value in FAMILIAR:
        return False
    if isinstance(value, str):
        term = TERM.fullmatch(value)
        return len(value) >= 4 and not term and bool(re.search(r"\d|\w\W*\s\W*\w|\w@\w+\.|\w://\w", value))
    if isinstance(value, float) and not value.is_integer():
        return len(f"{abs(value):g}".strip("0.")) >= 4
    size = abs(int(value))
    return size > 100 and size % 100 != 0 and size.bit_count() != 1 and (size + 1).bit_count() != 1


def is_respelling(given: Value, answer: Value) -> bool:
    """Whether an answer is its input in another case or with other separators, which real code would work out."""
    first, second = (re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", str(each))).lower() for each in (given, answer))
    return given != answer and first == second and len(first) >= 8


class Examples:
    """The values in the tests and their data files, by line."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files

    @cached_property
    def places(self) -> dict[Value, list[tuple[str, int]]]:
        places: dict[Value, list[tuple[str, int]]] = {}
        for path, content in self.files.items():
            for row, line in enumerate(content.decode(errors="replace").splitlines(), 1):
                for _, string, digits in LITERAL.findall(line[:2000]):
                    if (value := syntax.number(digits) if digits else string) is not None:
                        places.setdefault(value, []).append((path, row))
        return places

    def expecting(self, function: str, answer: Value) -> str | None:
        """A line that calls a function, and holds this answer."""
        for path, row in self.places.get(answer, []):
            if f"{function}(" in self.files[path].decode(errors="replace").splitlines()[row - 1]:
                return f"{path}:{row}"
        return None

    def holding(self, values: list[Value]) -> str | None:
        """A place where all of these values stand together."""
        found = [self.places.get(value if isinstance(value, str) else abs(value), []) for value in values]
        for path, row in min(found, key=len, default=[]):
            if all(any(other == path and abs(at - row) <= NEARBY_LINES for other, at in each) for each in found):
                return f"{path}:{row}"
        return None
