"""A pytest plugin that shortens a run of a few files. Nothing depends on its being loaded."""

from __future__ import annotations

import gc
import json
import os
import sys

import pytest

HERE = __file__.rpartition("/")[0]
FOCUS = json.loads(os.environ.pop("REBUT_FOCUS", "{}"))


def pytest_configure() -> None:
    """A pytest that the tests start is left as it is."""
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    rest = [folder for folder in os.environ.pop("PYTHONPATH", HERE).split(":") if folder != HERE]
    if rest:
        os.environ["PYTHONPATH"] = ":".join(rest)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    def is_needed(item: pytest.Item) -> bool:
        names = FOCUS.get(str(getattr(item, "path", "")))
        return not names or not isinstance(item, pytest.Function) or item.name.partition("[")[0] in names

    items[:] = filter(is_needed, items)


def pytest_collection_finish() -> None:
    """A short run spends a fifth of its time on sweeping and freeing what it has imported."""
    if hasattr(gc, "freeze"):
        gc.freeze()
