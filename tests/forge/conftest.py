import pytest

from rebut_delivery.forges import api
from tests.support.deliveries import FILES, Depot
from tests.support.forges.gitea import RealGitea, gitea_server
from tests.support.forges.github import FakeGitHub
from tests.support.forges.gitlab import FakeGitLab


@pytest.fixture(scope="session")
def gitea():
    with gitea_server() as server:
        yield server


@pytest.fixture(params=["github", "gitlab", "gitea"])
def host(request, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "PAUSES", (0, 0, 0))
    fake = {"github": FakeGitHub, "gitlab": FakeGitLab}.get(request.param)
    with fake(tmp_path) if fake else RealGitea(*request.getfixturevalue("gitea")) as host:
        host.push(FILES)
        yield host


@pytest.fixture
def depot(host, tmp_path):
    return Depot(tmp_path, host.source, **host.settings)
