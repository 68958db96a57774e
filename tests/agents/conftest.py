"""The real programs run only from `.tools`, with an empty home folder, where there is no network but loopback."""

import os
import shutil
import socket
from pathlib import Path

import pytest

from tests.agents.install import agents_folder, search_path
from tests.specialist.conftest import Stage
from tests.support.models import ModelServer


@pytest.fixture(autouse=True)
def confined(tmp_path, monkeypatch):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("These tests need a network namespace with only loopback. Run `make test-agents`.")
    monkeypatch.setenv("PATH", search_path())
    assert all(Path(shutil.which(name)).parent == agents_folder() for name in ("claude", "codex", "opencode"))
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "empty"))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server(monkeypatch):
    with ModelServer(None) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def stage(tmp_path, server):
    return Stage(tmp_path, server)
