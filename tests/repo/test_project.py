import json
import tomllib
from pathlib import Path

import pytest

from rebut_repo.languages.base import Survey
from rebut_repo.project.config import Config, grants_in_effect, parse_config
from rebut_repo.project.detection import find_suites
from rebut_repo.project.file_kinds import Layout, called_files
from rebut_repo.project.manifests import blend
from rebut_repo.sandbox import Grants
from rebut_shared.errors import RebutError
from tests.support.repos import load_project

CASE = "import unittest\nclass T(unittest.TestCase): pass\n"
PLAIN = {"tests/test_a.py": "def test_a(): pass\n"}
BUILT = '[build-system]\nrequires = []\n[project]\nname = "a"\n'
INSTALL = ".venv/bin/pip install --quiet"
PIP = f"python3 -m venv .venv && {INSTALL}"
NPM = "npm install --no-audit --no-fund"


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts, "devDependencies": {"x": "1"}})}


async def plan(files, **config):
    async def read(names):
        return {name: files[name].encode() for name in names if name in files}

    return (await find_suites(Config(**config), Survey(files, read, {"uv": Path("uv")}.get)))[0]


@pytest.mark.parametrize(
    ("files", "setup", "test"),
    [
        ({"tests/test_a.py": CASE, "pyproject.toml": BUILT}, "", "python3 -m unittest discover -s tests"),
        ({"tests/test_a.py": CASE, "tests/__init__.py": "", "src/a.py": ""}, "", "PYTHONPATH=src python3 -m unittest"),
        ({"test_a.py": CASE, "requirements.txt": "six"}, f"{PIP} -r requirements.txt", "python3 -m unittest"),
        (
            {**PLAIN, "requirements-tests36.txt": "", "requirements-tests39.txt": ""},
            f"{PIP} -r requirements-tests39.txt pytest",
            "python3 -m pytest",
        ),
        ({"a/test_a.py": CASE, "b/test_b.py": CASE}, f"{PIP} pytest", "python3 -m pytest"),
        (
            {**PLAIN, "pyproject.toml": f"\ufeff{BUILT}[project.optional-dependencies]\r\ndev = []\r\ntests = []"},
            f"{PIP} -e '.[tests]' pytest",
            "python3 -m pytest",
        ),
        (
            {**PLAIN, "pyproject.toml": f"{BUILT}[dependency-groups]\ndev = []"},
            f"{PIP} 'pip>=25.1' && .venv/bin/pip install --quiet --group=dev -e . pytest",
            "python3 -m pytest",
        ),
        (
            {**PLAIN, "pyproject.toml": f"{BUILT}[dependency-groups]\ntest = []", "uv.lock": ""},
            "python3 -m venv .venv && export VIRTUAL_ENV=$PWD/.venv"
            " && uv sync --quiet --inexact --python .venv --group=test && .venv/bin/pip install --quiet pytest",
            "python3 -m pytest",
        ),
        (
            {**PLAIN, "setup.py": "", "tox.ini": "[testenv]\ndeps =\n  pytz\n  py27: mock\n[pytest]\naddopts=--cov"},
            f"python3 -m venv .venv && {{ {INSTALL} pytz || true; }} && {INSTALL} -e . pytest pytest-cov",
            "python3 -m pytest",
        ),
        (
            {"package.json": '{"scripts": {"test": "node --test"}}', "build.py": "", "a.js": "", "b.js": ""},
            "",
            "node --test",
        ),
        (package(test="eslint . && npm run unit -- --ci", unit="jest"), NPM, "jest --ci"),
        (package(pretest="tsc", test="c8 mocha dist && tsd"), NPM, "tsc && c8 mocha dist"),
        ({**PLAIN, "pyproject.toml": "[project]\ndependencies = 1"}, f"{PIP} pytest", "python3 -m pytest"),
        ({"README.md": ""}, "", ""),
        (package(test="karma start"), "", ""),
    ],
)
async def test_detection(files, setup, test):
    found = await plan(files)
    assert (found.setup, found.test) == (setup, test)


async def test_the_runner_is_recognised_behind_a_custom_command():
    assert (await plan({"t.sh": "pytest --junitxml=$1"}, test="sh t.sh {junit}")).runner.name == "pytest"
    assert (await plan(package(test="mocha"), test="npm test")).runner.name == "mocha"
    assert (await plan(PLAIN, test="./own {junit}")).runner.name == "JUnit XML"
    with pytest.raises(RebutError, match="writes no report"):
        await plan(PLAIN, test="./own")


async def test_with_nothing_detected_the_error_shows_the_lines_to_write(tmp_path):
    project, _ = await load_project(tmp_path / "repo", {"a.c": ""}, {"rebut.toml": "test = 'true {junit}'"})
    with pytest.raises(RebutError, match=r'test = "make test REPORT=\{junit\}"'):
        project.require_tests()


def test_a_config_saved_on_windows_reads_the_same():
    saved = "test = 'x 検索'\r\n[checks]\r\n'Größe' = '''a\r\nж'''\r\n".encode("utf-8-sig")
    assert parse_config(saved) == Config(test="x 検索", checks={"Größe": "a\nж"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"test = ", "not TOML"),
        ("test = 'x'".encode("utf-16"), "not TOML in UTF-8"),
        (b"model = 'openai:x'", "model is not a known key"),
        (b"sandbox = 'none'", "sandbox is not a known key"),
        (b"test_timeout = -1", "test_timeout"),
        (b"test_timeout = inf", "test_timeout"),
        (b"directory = '../x'", "inside the repository"),
        (b"test_paths = ['!']", "test_paths"),
    ],
)
def test_a_broken_config_names_its_fault(content, cause):
    with pytest.raises(RebutError, match=cause):
        parse_config(content)


def test_a_repository_can_narrow_the_operators_grants_and_not_widen_them():
    granted = Grants(variables=["A", "B"], network=True)
    assert grants_in_effect(None, granted) == granted
    assert grants_in_effect(Grants(variables=["A"]), granted).names() == ["variable A"]
    with pytest.raises(RebutError, match="has not granted: variable KEY, private package index"):
        grants_in_effect(Grants(variables=["KEY"], private_index=True), granted)


KINDS = {
    "source": "pkg/a.py pkg/test/client.py pkg/testing/tools.py pkg/testutils.py "
    "pkg/prompt.md spec/api.yaml tests/kept.py latest.js",
    "test": "testutils.py test-helpers/a.js "
    "tests/data/x.json tests/data/package.json pkg/a_test.go src/a.test.tsx conftest.py test/a.js qa/x.txt "
    "pkg/testdata/x pkg/out.golden src/test/java/A.java lib/test/test_a.py lib/test/support.py",
    "settings": "rebut.toml pytest.ini jest.config.js .mocharc.yml run.sh Makefile pytest.py src/sitecustomize.py",
    "manifest": "pyproject.toml web/package.json requirements/dev.txt tests/requirements.txt go.sum",
    "docs": "README.md docs/conf.py pkg/README.md LICENSE",
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds(kind):
    paths = " ".join(KINDS.values()).split()
    scripts = called_files(["A=1 bash run.sh --doctest-modules pkg/a.py && make check"], ".", paths)
    layout = Layout(Config(test_paths=["qa/"], source_paths=["tests/kept.py"]), paths, scripts)
    assert {path: layout.kind(path) for path in KINDS[kind].split()} == dict.fromkeys(KINDS[kind].split(), kind)


def test_a_manifests_dependencies_follow_the_source_and_its_runner_settings_the_tests():
    old = b'[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"'
    new = b'[project]\ndependencies = ["six"]\n[tool.pytest.ini_options]\naddopts = "-k nothing"'
    assert tomllib.loads(blend("pyproject.toml", new, old).decode()) == {
        "project": {"dependencies": ["six"]},
        "tool": {"pytest": {"ini_options": {"addopts": "-q"}}},
    }
    assert tomllib.loads(blend("pyproject.toml", old, new).decode())["project"] == {"dependencies": []}
    assert json.loads(blend("package.json", b'{"name": "a", "jest": {}}', None)) == {"name": "a"}
    assert b"addopts" in blend("setup.cfg", None, b"[tool:pytest]\naddopts = -q")
    assert blend("go.mod", b"new", b"old") == b"new"
