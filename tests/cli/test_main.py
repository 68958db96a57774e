"""The entry point, and the pages that describe it."""

import re
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rebut_cli.commands import COMMANDS
from rebut_cli.main import application
from rebut_cli.settings import CliSettings
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_shared.errors import RebutError
from rebut_specialist.settings import SpecialistSettings

DOCS = Path(__file__).parents[2] / "docs"


def test_every_command_loads_and_is_in_the_manual(rebut):
    done, manual = rebut.run("--help"), (DOCS / "commands.md").read_text()
    assert done.returncode == 0, done.stderr
    for name in COMMANDS:
        assert re.search(rf"^\W*{name}  ", done.stdout, re.MULTILINE)
        assert f"`{name}`" in manual
    assert not [row for row in done.stdout.splitlines() if row.endswith("...") and "Usage" not in row]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_flags_as_flags(name):
    shown = CliRunner().invoke(application([name]), [name, "--help"]).output
    assert re.search(r"^  --help +Show", shown, re.MULTILINE)
    assert "bool" not in shown.lower()


def test_the_version_is_printed():
    assert re.fullmatch(r"rebut \d+\.\d+\.\d+\n", CliRunner().invoke(application(["list"]), ["--version"]).output)


def test_the_operators_file_in_the_manual_loads_as_windows_saves_it(tmp_path, monkeypatch):
    [example] = re.findall(r"```toml\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)
    (tmp_path / "config.toml").write_text(example.replace("billing", "請求"), encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("REBUT_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("REBUT_RUN__BUDGET__DOLLARS", "7")
    options = OrchestratorSettings.load().run
    assert (options.approve_spec, options.budget.dollars, options.phase_budgets["spec"].dollars) == (True, 7, 1)
    assert options.sensitive_paths == ["請求/**"]
    assert SpecialistSettings.load(model="openai:flag").model == "openai:flag"


def test_paths_in_the_settings_are_made_absolute(tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_text('record = "~/replies.yaml"')
    monkeypatch.chdir(tmp_path)
    given = {"HOME": str(tmp_path), "REBUT_CONFIG": "~/config.toml", "REBUT_HOME": "state", "REBUT_CACHE": "~/cache"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    settings = SpecialistSettings.load()
    assert (settings.home, settings.cache) == (tmp_path / "state", tmp_path / "cache")
    assert settings.record == tmp_path / "replies.yaml"


@pytest.mark.parametrize(("content", "message"), [(None, "unset REBUT_CONFIG"), ("a = 1".encode("utf-16"), "as UTF-8")])
def test_an_operators_file_that_cannot_be_read_is_refused_by_cause(tmp_path, monkeypatch, content, message):
    if content:
        (tmp_path / "config.toml").write_bytes(content)
    monkeypatch.setenv("REBUT_CONFIG", str(tmp_path / "config.toml"))
    with pytest.raises(RebutError, match=message):
        SpecialistSettings.load()


@pytest.mark.parametrize(
    ("kind", "name", "value", "message"),
    [
        (CliSettings, "REBUT_SERVER", "localhost:8420", "must start with http"),
        (CliSettings, "REBUT_SERVER", "http://localhost/sign-in?token=x", "no user or query"),
        (OrchestratorSettings, "REBUT_RUN__SENSITIVE_PATHS", "billing", "as JSON"),
    ],
)
def test_a_bad_variable_is_told_its_right_form(monkeypatch, kind, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(RebutError, match=message):
        kind.load()


@pytest.mark.parametrize(
    ("given", "arguments"),
    [
        ([], ["demo"]),
        (["ISSUE=https://forge.invalid/1"], ["run", "--", "https://forge.invalid/1"]),
        (
            ["REPO=my shop", "ISSUE=-1 is $(x) `y` 'z'", "MODEL=openai:m"],
            ["run", "--repo", "my shop", "--model", "openai:m", "--", "-1 is $(x) `y` 'z'"],
        ),
    ],
)
def test_make_run_passes_on_the_words_as_typed_and_the_keyboard(tmp_path, given, arguments):
    (tmp_path / "rebut").write_text('#!/bin/sh\nprintf "%s\\n" "$@"; cat\n')
    (tmp_path / "rebut").chmod(0o755)
    command = ["make", "-s", "-o", ".venv/.ready", "run", f"BIN={tmp_path}", *given]
    done = subprocess.run(command, cwd=DOCS.parent, input="an answer", capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [*arguments, "an answer"]
