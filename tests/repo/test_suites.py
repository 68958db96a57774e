"""Which suites a repository has, and which of them a change can reach."""

import json

import pytest

from rebut_repo.languages.base import Survey
from rebut_repo.project import Project
from rebut_repo.project.config import parse_config
from rebut_repo.project.detection import find_suites
from rebut_repo.project.reach import affected
from rebut_repo.sandbox import SandboxSettings
from rebut_shared.errors import RebutError
from tests.support.repos import make_repo, make_workspaces

PYTHON = {"pyproject.toml": "[project]\nname = 'shop'\n", "shop.py": "", "test_shop.py": "def test_it(): ..."}
GO = {"go.mod": "module a", "a_test.go": ""}


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def node(name="web", **fields):
    return {"package.json": json.dumps({"name": name, "scripts": {"test": "node --test"}, **fields}), "a.test.js": ""}


WORKSPACE = {
    "package.json": '{"workspaces": ["./packages/*"], "scripts": {"test": "turbo test"}}',
    **under("packages/money", node("@shop/cents")),
    **under("packages/cart", node("@shop/cart", dependencies={"@shop/cents": "*"})),
    **under("packages/site", node("@shop/site") | {"index.js": "import '../cart/index.js'"}),
    **under("packages/logo", node("@shop/logo")),
}


async def suites(files, config=""):
    async def read(names):
        return {name: files[name].encode() for name in names if name in files}

    return await find_suites(parse_config(config.encode()), Survey(files, read, {}.get))


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (under("api", PYTHON) | under("web", node()), ["api", "web"]),
        (PYTHON | under("web", node()), ["pytest", "web"]),
        (PYTHON | node(), ["pytest", "node:test"]),
        (PYTHON | under("plugins/one", PYTHON), ["pytest"]),
        ({"pyproject.toml": "[tool.ruff]"} | under("a", PYTHON) | under("b", PYTHON), ["a", "b"]),
        (GO | under("tools", GO), ["go test", "tools"]),
        (node() | under("examples/app", node()) | under("test/fixtures/a", node()), ["node:test"]),
        (node() | {"scripts/release.py": "", "requirements.txt": ""}, ["node:test"]),
        ({"package.json": '{"scripts": {"test": "vitest"}}', "a/package.json": "{}", "a/a.test.js": ""}, ["vitest"]),
    ],
)
async def test_each_project_with_tests_is_a_suite(files, names):
    assert [suite.name for suite in await suites(files)] == names


@pytest.mark.parametrize("pnpm", [{}, {"pnpm-workspace.yaml": "packages:\n- 'packages/**'\n- '!packages/logo'"}])
async def test_the_members_of_a_workspace_share_its_set_up(pnpm):
    roots = {suite.name: suite.root for suite in await suites(WORKSPACE | pnpm)}
    assert roots.pop("packages/logo") == ("packages/logo" if pnpm else ".")
    assert roots == {"packages/cart": ".", "packages/money": ".", "packages/site": "."}


async def test_named_suites_take_the_place_of_detected_ones():
    files = under("a", PYTHON) | under("b", node()) | under("c", GO)
    found = await suites(files, '[suites.api]\ndirectory = "a"\n[suites.web]\ndirectory = "./b/"\ntest = "jest"')
    assert [(suite.name, suite.directory, suite.runner.name) for suite in found] == [
        ("api", "a", "pytest"),
        ("web", "b", "jest"),
    ]
    with pytest.raises(RebutError, match=r"with \[suites\], test must stand under a suite's name"):
        await suites(files, 'test = "pytest"\n[suites.api]')


async def test_a_change_reaches_the_suites_that_name_its_package_or_folder(tmp_path):
    workspaces = make_workspaces(tmp_path)
    workspace = await workspaces.snapshot(make_repo(tmp_path / "repo", WORKSPACE), "main")
    project = await Project.load(workspaces, workspace, SandboxSettings())

    async def reached(*changed):
        return [suite.name.removeprefix("packages/") for suite in await affected(project, workspace, changed)]

    assert await reached("packages/logo/a.js", "README.md") == ["logo"]
    assert await reached("packages/money/a.js") == ["cart", "money", "site"]
    assert await reached("packages/logo/a.js", "shared.js") == ["cart", "logo", "money", "site"]
