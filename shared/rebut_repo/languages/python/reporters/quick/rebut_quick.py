"""A pytest plugin for runs of a few tests, which spend a fifth of their time on sweeping and freeing their imports."""

import gc
import os
import sys

HERE = __file__.rpartition("/")[0]


def pytest_configure() -> None:
    """A pytest that the tests start is left as it is."""
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    if rest := [folder for folder in os.environ.pop("PYTHONPATH", HERE).split(":") if folder != HERE]:
        os.environ["PYTHONPATH"] = ":".join(rest)


def pytest_collection_finish() -> None:
    if hasattr(gc, "freeze"):
        gc.freeze()
