"""A Python project's own interpreter, lock file, linters and Django settings."""

import json
import os
import re
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from rebut_repo.languages import toolchains
from rebut_repo.languages.base import Survey
from rebut_repo.languages.python import interpreter
from rebut_repo.languages.python.locks import LOCKERS
from rebut_repo.project import Project
from rebut_repo.project.config import parse_config
from rebut_repo.project.detection import find_suites
from rebut_repo.sandbox import SandboxSettings
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_verifier.standalone import day_of_old_change
from tests.support.programs import installed
from tests.support.repos import ENVIRONMENT, commit_files, load_project, make_repo, write_files

PLAIN = {"tests/test_a.py": "def test_a(): pass\n", "shop/__init__.py": ""}
CASE = "import unittest\nclass A(unittest.TestCase): ..."
DJANGO = {"tests/__init__.py": "", "tests/test_a.py": "from django.test import TestCase\n", "setup.py": ""}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Its Pythons are 3.11, on the PATH, and 3.9 and 3.13."""
    versions = ("3.9.1", "3.11.2", "3.13.0")
    write_files(tmp_path, {f"{each}/bin/python3": f"#!/bin/sh\necho Python {each}\n" for each in versions})
    monkeypatch.setattr(interpreter, "PLACES", [f"{tmp_path}/*/bin/python3"])
    return {"python3": tmp_path / "3.11.2/bin/python3"}


async def plan_all(files, programs=None, config="", as_of=None):
    async def read(names):
        return {name: files[name].encode() for name in names if name in files}

    return await find_suites(parse_config(config.encode()), Survey(files, read, (programs or {}).get, as_of))


async def plan(*arguments, **options):
    return (await plan_all(*arguments, **options))[0]


def requires(constraint):
    return {"pyproject.toml": f"[project]\nrequires-python = {json.dumps(constraint)}"}


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({".python-version": "\ufeff# ours\r\n3.9.18\r\n"}, "3.9.1"),
        ({".tool-versions": "nodejs 20.1.0\npython 3.13.7\n"}, "3.13.0"),
        ({".python-version": "3.10"} | requires(">=3.12"), "3.13.0"),
        ({".python-version": "3.10"}, None),
        (requires(">= 3.8, !=3.9.*"), None),
        (requires("<3.11"), "3.9.1"),
        ({"pyproject.toml": "[tool.poetry.dependencies]\npython = '~3.9 || ^3.14'"}, "3.9.1"),
        ({"setup.py": "setup(python_requires='>=3.12')"}, "3.13.0"),
    ],
)
async def test_the_interpreter_is_the_named_one_or_else_an_allowed_one(machine, files, version):
    for config in ("", "test = 'pytest'"):
        chosen = (await plan(PLAIN | files, machine, config)).toolchain
        assert (chosen and chosen.file.parts[-3]) == version


async def test_an_interpreter_that_is_missing_comes_through_uv_or_is_named(machine):
    with pytest.raises(RebutError, match=r"needs Python >=3\.14"):
        await plan(PLAIN | requires(">=3.14"), machine)
    suite = await plan(PLAIN | requires(">=3.14"), machine | {"uv": Path("uv")})
    assert suite.setup.startswith("uv venv --quiet --seed --python '>=3.14' .venv && ")


async def test_commands_get_the_chosen_interpreter_under_its_usual_name(tmp_path, monkeypatch):
    write_files(tmp_path, {"other/bin/python3.2": "#!/bin/sh\necho Python 3.2.5\n"})
    monkeypatch.setattr(interpreter, "PLACES", [f"{tmp_path}/other/bin/python3.*"])
    files = {".python-version": "3.2", "rebut.toml": "test = 'pytest'\nsetup = ''"}
    project, workspace = await load_project(tmp_path / "repo", files)
    async with project.prepare(workspace) as session:
        assert toolchains.numbers((await session.run("python3")).tail()) == (3, 2, 5)


async def test_poetrys_constraints_hold_without_a_lock_file():
    packages = "python = '^3.9'\na = '4.0.0'\nb = {version = '^0.2.3', extras = ['x']}\nc = '*'\nd = '~1.2'"
    suite = await plan(PLAIN | {"pyproject.toml": f"[tool.poetry.dependencies]\n{packages}"})
    assert suite.setup.endswith("a==4.0.0 'b[x]>=0.2.3,<0.3' c 'd>=1.2,<1.3' pytest")


@pytest.mark.parametrize(
    ("files", "checks", "installs"),
    [
        ({"ruff.toml": ""}, {"ruff": "ruff check --no-fix ."}, "ruff"),
        ({"setup.cfg": "[mypy]\n", "requirements-dev.txt": "mypy>=1.8,<2\n"}, {"mypy": "mypy shop"}, "'mypy>=1.8,<2'"),
        (
            {
                "pyproject.toml": "[tool.black]\n[tool.mypy]\nstrict = true\nfiles = ['shop']",
                ".pre-commit-config.yaml": "- repo: https://example.invalid/psf/black\n  rev: 24.1.0\n",
            },
            {"black": "black --check .", "mypy": "mypy"},
            "black==24.1.0 mypy",
        ),
    ],
)
async def test_configured_linters_are_checks_at_the_projects_versions(files, checks, installs):
    suite = await plan(PLAIN | files)
    assert suite.checks == checks
    assert f"--quiet {installs} || true; }}" in suite.setup.rpartition(" && ")[0]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"manage.py": ""}, "manage.py test"),
        ({"runtests.py": "os.environ['DJANGO_SETTINGS_MODULE'] = 'tests.sqlite'"}, "MODULE=tests.sqlite python3"),
        ({"tests/settings.py": ""}, "MODULE=tests.settings python3"),
        ({"runtests.py": "settings.configure()"}, "python3 runtests.py"),
        ({"tests/settings.py": "", "tox.ini": "[pytest]"}, "-m pytest"),
        (
            {"s.py": "", "tox.ini": "[testenv]\nsetenv = DJANGO_SETTINGS_MODULE = s\n[pytest]"},
            "MODULE=s python3 -m pytest",
        ),
        (
            {"s.py": "", "tox.ini": "[pytest]", "Makefile": "a:\n\tpytest --ds=gone --ds=s"},
            "MODULE=s python3 -m pytest",
        ),
    ],
)
async def test_djangos_settings_are_found(files, words):
    suite = await plan(DJANGO | files)
    assert words in suite.test
    assert suite.runner.recognises(suite.test)
    assert ("migrations" in suite.checks) == ("manage.py" in files)


async def test_the_settings_in_pytests_own_files_are_not_overridden():
    files = {"pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = a", "s.py": "", "Makefile": "a:\n\tpytest --ds=s"}
    assert (await plan(DJANGO | files)).test == "python3 -m pytest"


def installs(setup, folder, refused="^$"):
    """What a set-up gets pip to install, call by call, if pip fails when its arguments hold `refused`."""
    pip = f'#!/bin/bash\n[[ "$*" =~ {refused} ]] && exit 1\necho "$*" | sed -E "s/(install|--quiet|--no-compile) //g"\n'
    write_files(folder, {".venv/bin/pip": pip})
    command = ["bash", "-c", setup.removeprefix("python3 -m venv .venv && ")]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.splitlines()


IMPORTS = {"tests/test_a.py": "import yaml, unnamed\ndef test_a():\n    pytest.importorskip('numpy')\n"}
EXTRAS = "[project.optional-dependencies]\ntest = ['six']\nyaml = ['PyYAML>=6']\nfast = ['numpy', 'numba']\n"
CI = ".github/workflows/ci.yml"


@pytest.mark.parametrize(
    ("files", "guessed"),
    [
        ({"tox.ini": "[testenv]\r\ndeps =\r\n -r{toxinidir}/ci/a.txt # b\r\n py39: numpy\r\n {x}"}, "-rci/a.txt numpy"),
        ({"tox.toml": "[env_run_base]\ndeps = ['six']\n[env.docs]\ndeps = ['sphinx', 'pyyaml']"}, "pyyaml six"),
        ({"pyproject.toml": "[tool.tox]\nlegacy_tox_ini = '''\n[testenv]\ndeps = six\n'''"}, "six"),
        ({"pyproject.toml": "[tool.hatch.envs.hatch-test]\nextra-dependencies = ['six<2']"}, "six<2"),
        ({"hatch.toml": "[envs.default]\ndependencies = ['six']\n[envs.docs]\ndependencies = ['mkdocs']"}, "six"),
        ({"pyproject.toml": "[tool.pdm.dev-dependencies]\ntest = ['six']\ndoc = ['mkdocs']"}, "six"),
        ({"setup.py": "setup(tests_require=['a[b]', more, 'six'], name='c')"}, "a[b] six"),
        ({"Pipfile": "[packages]\nsix = '*'\n[dev-packages]\npyyaml = '*'\ntwine = '*'"}, "pyyaml six"),
        ({"noxfile.py": "s.install('-r', 'ci/test.txt')\ns.install('numpy', 'twine')"}, "-rci/test.txt numpy"),
        ({CI: "- run: pip install -U twine \\\n 'numpy<2' pytest-x ${{ a }} && echo pyyaml"}, "numpy<2 pytest-x"),
        ({"setup.py": "setup(extras_require={'y': ['pyyaml', 'a[b]'], 'docs': DOCS})"}, "pyyaml"),
        ({"pyproject.toml": "[tool.poetry.extras]\nfast = ['numpy']", CI: "poetry install -E fast"}, "numpy"),
        ({"pyproject.toml": EXTRAS}, "PyYAML>=6"),
        ({"pyproject.toml": EXTRAS, CI: "- run: pip install .[test,fast]"}, "PyYAML>=6 numpy"),
        ({"requirements-test.txt": "pyyaml==5", "requirements-dev.txt": "pyyaml\nnumpy\nruff"}, "numpy"),
    ],
)
async def test_what_other_tools_install_for_the_tests_is_installed(tmp_path, files, guessed):
    assert installs((await plan(IMPORTS | files)).setup, tmp_path)[:-1] == [guessed]


async def test_a_guess_may_fail_and_never_has_the_last_word(tmp_path):
    suite = await plan(PLAIN | {"setup.py": "", "tox.ini": "[testenv]\ndeps =\n gone\n six\n[flake8]"})
    assert installs(suite.setup, tmp_path, refused="gone") == ["flake8", "six", "-e . pytest"]
    with pytest.raises(subprocess.CalledProcessError):
        installs(suite.setup, tmp_path, refused="pytest")


@pytest.mark.parametrize(("day", "before"), [(date(2024, 4, 30), "2024-05-01"), (date(2019, 1, 1), "2023-03-01")])
async def test_an_old_change_gets_the_releases_of_its_day_where_pip_can_tell(tmp_path, machine, day, before):
    setup = (await plan(PLAIN, machine, as_of=day)).setup
    assert installs(setup, tmp_path)[-1] == f"--uploaded-prior-to={before} pytest"
    assert installs(setup, tmp_path, refused="uploaded")[-1] == "pytest"


@pytest.mark.toolchains
async def test_pip_keeps_to_the_day(tmp_path):
    project, workspace = await load_project(tmp_path / "repo", {"test_a.py": f"import mock\n{CASE}"})
    workspace.as_of = date(2024, 4, 30)
    project = await Project.load(project.workspaces, workspace, SandboxSettings())
    async with project.prepare(workspace) as session:
        assert (await session.run("python3 -c 'import mock; print(mock.__version__)'")).tail().strip() == "5.1.0"


@pytest.mark.parametrize(
    ("head", "day"), [("2024-04-30T23:00Z", date(2024, 4, 30)), ("2000-01-01T00:00Z", None), (None, None)]
)
async def test_a_change_is_old_by_its_own_date_and_not_by_its_bases(tmp_path, monkeypatch, head, day):
    monkeypatch.setitem(ENVIRONMENT, "GIT_COMMITTER_DATE", "2024-01-01T00:00:00Z")
    repo = make_repo(tmp_path / "repo", {"a": ""})
    monkeypatch.setitem(
        ENVIRONMENT, "GIT_COMMITTER_DATE", (head or datetime.now(UTC).strftime("%FT%RZ")).replace("Z", ":00Z")
    )
    commit_files(repo, {"a": "b"})
    assert await day_of_old_change(repo, Workspace.model_construct(base="HEAD^", commit="HEAD")) == day


def member(name, *dependencies):
    project = f"[project]\nname = '{name}'\nversion = '1'\ndependencies = {list(dependencies)}\n"
    built = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n"
    return {
        f"libs/{name}/pyproject.toml": f"{project}description = ''\n{built}",
        f"libs/{name}/{name}.py": f"NAME = '{name}'\n",
        f"libs/{name}/tests/test_{name}.py": f"import shop_core\ndef test_{name}(): assert shop_core.NAME\n",
    }


WORKSPACE = {
    "pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*']\nexclude = ['libs/old']\n"
    "[tool.uv.sources]\nshop_core = {workspace = true}",
    **member("shop_core"),
    **member("shop_web", "shop_core"),
}


async def test_the_members_of_a_uv_workspace_share_its_set_up_and_the_check_of_its_lock_file():
    old, core, web = await plan_all(WORKSPACE | member("old") | {"uv.lock": ""})
    assert (old.root, core.root, web.root) == ("libs/old", ".", ".")
    assert core.setup == web.setup != old.setup
    assert list(web.root_checks) == ["uv.lock"]


@pytest.mark.toolchains
async def test_a_member_of_a_uv_workspace_imports_another_from_the_checkout(tmp_path):
    project, workspace = await load_project(tmp_path / "repo", WORKSPACE)
    async with project.prepare(workspace) as session:
        done = await session.run(
            "cd libs/shop_web && python3 -m pytest -q && python3 -c 'import shop_core as a; print(a)'"
        )
        assert done.ok, done.tail()
        assert "libs/shop_core/shop_core.py" in done.tail()


def manifest(*dependencies):
    project = f"[project]\nname = 'a'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = {list(dependencies)}"
    return f"{project}\n[tool.poetry]\npackage-mode = false\n[tool.pdm]\ndistribution = false\n"


STALE = {
    "uv.lock": "version = 1\nrequires-python = '>=3.9'\n",
    "poetry.lock": "package = []\n[metadata]\nlock-version = '2.1'\npython-versions = '*'\ncontent-hash = '0'\n",
    "pdm.lock": "[metadata]\ngroups = ['default']\nlock_version = '4.5.0'\ncontent_hash = 'sha256:0'\n",
}


async def test_tools_that_the_tests_want_are_held_to_the_lock_file():
    versions = [("pytest", "10.0.1"), ("pytest", "8.4.2"), ("ruff", "0.5.0")]
    lock = "".join(f'[[package]]\r\nname = "{name}"\r\nversion = "{version}"\r\n' for name, version in versions)
    suite = await plan(PLAIN | {"pyproject.toml": "[tool.ruff]", "uv.lock": lock})
    assert "install --quiet 'pytest>=8.4.2,<=10.0.1' &&" in suite.setup
    assert "--quiet ruff==0.5.0 " in suite.setup


def provide_locker(monkeypatch, package):
    """Installs it once for all runs of these tests, where a set-up would do so each time."""

    def install(folder):
        places = {"UV_TOOL_DIR": f"{folder.resolve()}/tools", "UV_TOOL_BIN_DIR": f"{folder}/bin"}
        command = [f"{sys.prefix}/bin/uv", "tool", "install", "-q", "--compile-bytecode", "-p", sys.executable, package]
        subprocess.run(command, env=os.environ | places, check=True)

    monkeypatch.setenv("PATH", f"{installed(package, install)}/bin:{os.environ['PATH']}")


@pytest.mark.toolchains
@pytest.mark.parametrize("lock", STALE)
async def test_a_lock_file_is_regenerated_and_obeyed_and_passes_its_check_only_while_it_fits(
    tmp_path, monkeypatch, lock
):
    if lock != "uv.lock":
        provide_locker(monkeypatch, LOCKERS[lock].package)
    pinned = manifest("mock==4.0.2")
    files = {"test_a.py": "import mock, unittest\nclass A(unittest.TestCase): ...", "pyproject.toml": pinned}
    project, workspace = await load_project(tmp_path / "repo", files | {lock: STALE[lock]})
    check, _ = project.checks[lock]
    async with project.prepare(workspace) as session:
        assert await session.relock() == [lock]
        write_files(session.path, {"pyproject.toml": manifest("mock"), "pinned.txt": pinned})
        states = {"stale": "true", "fitting": "cp pinned.txt pyproject.toml", "broken": f"echo [ > {lock}"}
        states["missing"] = f"rm {lock}"
        steps = [f"{step}; ({check}) && echo passes: {state}" for state, step in states.items()]
        done = await session.run("; ".join([*steps, "python3 -c 'import mock; print(mock.__version__)'"]))
        output = done.output.decode()
        assert re.findall(r"passes: (\w+)", output) == ["fitting"], output
        assert output.split()[-1] == "4.0.2"
