"""Which files only say or show something, so that no test can tell whether a change to them is right."""

import re
from collections.abc import Sequence

from rebut_schemas.workspace import ChangedFile

LOOKS = re.compile(r".*\.(css|s[ac]ss|less|styl|svg|png|jpe?g|gif|webp|avif|ico|woff2?|[ot]tf)", re.IGNORECASE)
PROSE = re.compile(r".*\.(mdx?|markdown|rst|adoc|html?)", re.IGNORECASE)


def is_presentation(path: str) -> bool:
    return bool(LOOKS.fullmatch(path) or PROSE.fullmatch(path))


def code_among(changes: Sequence[ChangedFile]) -> list[str]:
    """The changed source that a test could run."""
    return [file.path for file in changes if file.kind == "source" and not is_presentation(file.path)]


def is_only_presentation(changes: Sequence[ChangedFile]) -> bool:
    """Whether all that changes beside the tests is styles, images and prose, and something does."""
    product = [file for file in changes if file.kind != "test"]
    return bool(product) and all(file.kind == "docs" or is_presentation(file.path) for file in product)
