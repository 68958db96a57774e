"""One body of tests: where it runs, how it is set up, and what runs it."""

from typing import NamedTuple

from rebut_repo.languages.base import JUNIT, Runner
from rebut_repo.project.config import CONFIG_FILE
from rebut_shared.errors import RebutError

HOW_TO_CONFIGURE = f"""Commit a {CONFIG_FILE} with lines like these:

    setup = "make deps"               # installs the dependencies; only this has the network
    test = "make test REPORT={JUNIT}"  # any command that writes JUnit XML to {JUNIT}
    directory = "services/api"        # only if the project is not at the top of the repository
"""


class Suite(NamedTuple):
    directory: str
    setup: str
    test: str
    """Empty where none was given or detected."""
    runner: Runner
    detected: str
    """Where the commands came from."""

    def require_tests(self) -> None:
        if not self.test:
            raise RebutError("Rebut found no tests that it knows how to run.", HOW_TO_CONFIGURE)
