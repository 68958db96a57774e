"""The real programs run only from `.tools`, with an empty home folder, where there is no network but loopback."""

import os
import socket

import pytest

from tests.agents.install import agents_folder
from tests.specialist.conftest import Stage
from tests.support.streams import StreamingServer


@pytest.fixture(autouse=True)
def confined(tmp_path, monkeypatch):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("These tests need a network namespace with only loopback. Run `make test-agents`.")
    programs = agents_folder()
    assert all((programs / name).exists() for name in ("claude", "codex", "opencode"))
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server(monkeypatch):
    with StreamingServer(None) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def stage(tmp_path, server):
    return Stage(tmp_path, server)
