import pytest

from tests.support.cli import Rebut
from tests.support.tiny import tiny_repo


@pytest.fixture
def rebut(tmp_path):
    return Rebut(tmp_path, REBUT_VERIFIER__MUTATION_SECONDS="0")


@pytest.fixture
def repo(tmp_path):
    return tiny_repo(tmp_path / "repo")


@pytest.fixture
def background(rebut):
    """Starts commands, and kills those that a test leaves running."""
    started = []

    def start(*args, **options):
        started.append(rebut.start(*args, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
