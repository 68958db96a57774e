import pytest

from rebut_repo.project import Config, Project
from rebut_repo.project.recipe import with_recipe
from rebut_repo.sandbox import SandboxSettings
from rebut_shared.errors import RebutError
from tests.support.repos import make_repo, make_workspaces


@pytest.mark.parametrize(
    "recipe",
    ["[grants]\nnetwork = true", "protected_paths = []", "[checks]", 'test_paths = ["*"]', "test =", "#" * 3001],
    ids=lambda recipe: recipe[:12],
)
def test_a_recipe_holds_only_commands_and_services(recipe):
    with pytest.raises(RebutError, match="recipe"):
        with_recipe(Config(), recipe)


def test_a_recipe_cannot_replace_the_commands_that_the_project_names():
    with pytest.raises(RebutError, match="names the commands"):
        with_recipe(Config(test="pytest"), 'test = "true {junit}"')


@pytest.mark.parametrize(("directory", "check", "dropped"), [(".", "ruff", []), ("tests", "../ruff", ["pytest"])])
async def test_a_recipe_keeps_the_detected_checks_and_the_bases_settings(tmp_path, directory, check, dropped):
    files = {
        "pyproject.toml": '[project]\nname = "a"\n[dependency-groups]\ndev = ["ruff"]\n[tool.ruff]\n',
        "tests/test_a.py": "def test_a(): ...\n",
        "rebut.toml": 'protected_paths = ["db/"]\n',
    }
    workspaces = make_workspaces(tmp_path)
    workspace = await workspaces.snapshot(make_repo(tmp_path / "repo", files), "main")
    workspace.recipe = f'directory = "{directory}"\nsetup = ""\ntest = "pytest -q"'
    project = await Project.load(workspaces, workspace, SandboxSettings.load())

    assert (project.test_command, project.dropped) == ("pytest -q", dropped)
    assert check in project.checks
    assert project.protects("db/a.sql")
