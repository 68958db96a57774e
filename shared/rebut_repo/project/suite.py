"""One body of tests: where it runs, how it is set up, and what runs it."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from rebut_repo.languages.base import Runner
from rebut_repo.languages.toolchains import Toolchain


class Suite(NamedTuple):
    name: str
    directory: str
    setup: str
    test: str
    """Empty where none was given or detected."""
    runner: Runner
    detected: str
    """Where the commands came from."""
    root: str
    """Where set-up runs: its directory or, for a member of a workspace, the workspace's."""
    checks: Mapping[str, str] = {}
    """Those that were detected with it."""
    toolchain: Toolchain | None = None
    """Where the project wants another than that on the PATH."""
    root_checks: Mapping[str, str] = {}
    """Those of its workspace."""
    is_guess: bool = False
    """Whether Rebut found it by itself, so that the project may never have meant it to run here."""

    def holds(self, path: str) -> bool:
        return PurePosixPath(path).is_relative_to(self.directory)

    @property
    def depth(self) -> int:
        return len(PurePosixPath(self.directory).parts)
