import os
import subprocess

import pytest

from rebut_shared import binaries
from rebut_shared.errors import RebutError
from tests.support.repos import write_files


@pytest.fixture
def bare_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(binaries, "SBIN", ())
    return tmp_path / "bin"


def test_a_program_on_the_path_is_used(bare_path, tmp_path):
    write_files(bare_path, {"bwrap": "#!/bin/sh\n"})
    assert binaries.find_program("bwrap", tmp_path) == bare_path / "bwrap"


def test_without_apt_the_error_names_the_install_commands(bare_path, tmp_path):
    with pytest.raises(RebutError, match=r"nats-server is not installed.*brew install nats-server"):
        binaries.find_program("nats-server", tmp_path)


@pytest.mark.toolchains
def test_the_distributions_package_is_unpacked_once_even_with_empty_lists(tmp_path, monkeypatch, capsys):
    (tmp_path / "lists").mkdir()
    (tmp_path / "apt.conf").write_text(f'Dir::State::Lists "{tmp_path}/lists"; Dir::Cache "{tmp_path}";')
    monkeypatch.setitem(os.environ, "APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setattr(binaries.shutil, "which", lambda name, path: None)

    program = binaries.find_program("bwrap", tmp_path)

    assert subprocess.check_output([program, "--version"]).startswith(b"bubblewrap")
    assert binaries.find_program("bwrap", tmp_path) == program
    assert capsys.readouterr().err.count("was unpacked") == 1
