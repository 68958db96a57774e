import pytest

from rebut_schemas.workspace import Source
from tests.support.deliveries import FILES, Depot
from tests.support.repos import make_repo


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", FILES, branch="trunk")


@pytest.fixture
def depot(tmp_path, repo):
    return Depot(tmp_path, Source(location=str(repo)))
