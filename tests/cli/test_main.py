"""The entry point, and the pages that describe it."""

import re
from pathlib import Path

from rebut_cli.main import COMMANDS
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_specialist.settings import SpecialistSettings

DOCS = Path(__file__).parents[2] / "docs"


def test_every_command_loads_and_is_in_the_manual(rebut):
    done, manual = rebut.run("--help"), (DOCS / "commands.md").read_text()
    assert done.returncode == 0, done.stderr
    for name in COMMANDS:
        assert re.search(rf"^\W*{name}  ", done.stdout, re.MULTILINE)
        assert f"`{name}`" in manual


def test_the_operators_file_in_the_manual_loads_as_windows_saves_it(tmp_path, monkeypatch):
    [example] = re.findall(r"```toml\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)
    (tmp_path / "config.toml").write_text(example, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("REBUT_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("REBUT_RUN__BUDGET__DOLLARS", "7")
    options = OrchestratorSettings.load().run
    assert (options.approve_spec, options.budget.dollars, options.phase_budgets["spec"].dollars) == (True, 7, 1)
    assert SpecialistSettings.load(model="openai:flag").model == "openai:flag"
