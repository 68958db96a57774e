"""What is drawn from a package.json, and each package manager for real."""

import json
import re
from pathlib import Path

import pytest

from rebut_repo.languages.base import Job, Survey
from rebut_repo.languages.javascript import node
from rebut_repo.languages.javascript.runners import NAMED_TESTS, Jest, NodeTest
from rebut_repo.languages.javascript.tap import read_tap
from rebut_repo.project import SetupFailed
from rebut_repo.project.config import Config
from rebut_repo.project.detection import find_suites
from rebut_repo.sandbox import proxy
from rebut_shared.errors import RebutError
from tests.support.repos import load_project, write_files

NODE_TEST = {"test/a.test.js": 'require("node:test")("a", () => {});'}


def package(scripts, **fields):
    return {"package.json": json.dumps({"scripts": scripts, "devDependencies": {"x": "1"}, **fields})}


async def suites(files, programs=None, **config):
    async def read(names):
        return {name: files[name].encode() for name in names if name in files}

    return await find_suites(Config(**config), Survey(files, read, (programs or {}).get))


@pytest.mark.parametrize(
    ("scripts", "tests"),
    [
        (
            {"test": "node --expose-gc ./node_modules/vitest/dist/cli.js --run && vitest --run --typecheck.only"},
            ["node --expose-gc ./node_modules/vitest/dist/cli.js --run", "vitest --run --typecheck.only"],
        ),
        (
            {"test": "cross-env TZ=Asia/Tokyo npm run zones && jest --coverage", "zones": "date && jest test/zones"},
            ["cross-env TZ=Asia/Tokyo jest test/zones", "jest --coverage"],
        ),
        ({"test": "xo && ava && tsd"}, ["ava"]),
        (
            {"test": "tap", "pretest": "npm run prepare", "prepare": "rm -rf dist; sh b.sh"},
            ["rm -rf dist && sh b.sh && tap"],
        ),
        ({"test": "npm run lint && A=1 borp -C", "lint": "eslint"}, [f"A=1 node --test {NAMED_TESTS}"]),
        ({"test": "./run-tests"}, ["node --test"]),
        ({"test": "run-s test:*", "test:a": "mocha -g 'a && b'", "test:b": "jest"}, ["jest", "mocha -g 'a && b'"]),
        ({"test": 'pnpm run "/^test:.*/"', "test:lint": "eslint tap", "test:spec": "vitest"}, ["vitest"]),
        ({"test": "nyc yarn unit --ci", "unit": "A=1 mocha"}, ["nyc env A=1 mocha --ci"]),
        ({"test": "npm test && npm run test && jest"}, ["jest"]),
    ],
)
async def test_every_step_that_runs_tests_is_a_suite(scripts, tests):
    assert [suite.test for suite in await suites(package(scripts) | NODE_TEST)] == tests


async def test_a_configured_command_keeps_its_shape():
    [suite] = await suites(package({"test": "jest", "posttest": "xo"}), test="a; npm test -- -i && b")
    assert suite.test == "a; jest -i && b"


@pytest.mark.parametrize(
    ("scripts", "files", "checks"),
    [
        ({"test": "xo && jest && tsd"}, {}, {"xo": "xo", "tsd": "tsd"}),
        (
            {"lint": "eslint --fix . && prettier --write src", "lint:fix": "biome check", "typecheck": "tsc"},
            {},
            {"eslint": "eslint .", "prettier": "prettier --check src", "tsc": "tsc"},
        ),
        ({"test": "tsc && jest"}, {"tsconfig.json": '{"compilerOptions": {"noEmit": true}}'}, {"tsc": "tsc"}),
        ({"test": "tsup && jest && tsd"}, {}, {"tsd": "tsup && tsd"}),
        ({}, {"tsconfig.json": "{}", ".prettierrc": ""}, {"tsc": "tsc --noEmit"}),
    ],
)
async def test_linters_are_checks_that_write_nothing(scripts, files, checks):
    [suite] = await suites(package({"test": "jest"} | scripts, devDependencies={"typescript": "5"}) | files)
    assert suite.checks == checks
    assert "tsc" not in suite.test


async def test_the_checks_of_a_workspace_are_made_once(tmp_path):
    files = package({"lint": "eslint ."}, workspaces=["p/*"]) | {"yarn.lock": ""}
    for name in "ab":
        files |= {f"p/{name}/{path}": text for path, text in (package({"test": "jest"}) | NODE_TEST).items()}
    project, _ = await load_project(tmp_path / "repo", files)
    assert {name: suite.directory for name, (_, suite) in project.checks.items()} == {"eslint": ".", "yarn.lock": "."}


@pytest.mark.parametrize(
    ("files", "built"),
    [
        ({}, ["c", "b"]),
        ({"p/c/dist/index.js": ""}, ["b"]),
        ({"vitest.config.ts": "alias: {}"}, []),
        ({"tsconfig.json": '"paths"', "turbo.json": '{"tasks": {"test": {"dependsOn": ["^build"]}}}'}, ["c", "b"]),
    ],
)
async def test_the_members_that_others_import_are_built_first(files, built):
    files = files | package({}, workspaces=["p/*"])
    for name, needed in ("ab", "bc", "cx"):
        fields = {"name": name, "dependencies": {needed: "*"}, "exports": {".": [{"import": "./dist/index.js"}]}}
        member = package({"test": "jest", "build": "tsc"}, **fields) | NODE_TEST
        files |= {f"p/{name}/{path}": text for path, text in member.items()}
    [setup] = {suite.setup for suite in await suites(files)}
    assert re.findall(r"test -e p/\w/dist/index.js \|\| npm run build --prefix p/(\w)", setup) == built


@pytest.mark.parametrize(
    ("step", "is_legacy"), [("npm ci --legacy-peer-deps", True), ("npm install --force -g npm # npm i --force", False)]
)
async def test_npm_ignores_peers_where_ci_does(step, is_legacy):
    files = {"package-lock.json": "", ".github/workflows/a.yml": f"- run: {step}"}
    [suite] = await suites(package({"test": "jest"}) | files)
    assert ("legacy" in suite.setup) == ("legacy" in suite.checks["package-lock.json"]) == is_legacy


@pytest.mark.parametrize(
    ("engines", "allowed", "excluded"),
    [
        ("^18.18 || >= 20.5.0", (18, 19, 0), (20, 4, 9)),
        (">=14 <21", (20, 9, 0), (21, 0, 0)),
        ("20.x", (20, 1, 0), (22, 0, 0)),
        ("16 - 20", (20, 9, 0), (21, 0, 0)),
        ("~20.1.2", (20, 1, 5), (20, 2, 0)),
        (">v20", (21, 0, 0), (20, 9, 0)),
    ],
)
def test_ranges_of_engines(engines, allowed, excluded):
    assert node.allows(engines, allowed)
    assert not node.allows(engines, excluded)


async def test_the_node_that_is_named_or_else_allowed(tmp_path, monkeypatch):
    versions = {major: tmp_path / major / "node" for major in ("18", "20", "22")}
    for major, file in versions.items():
        write_files(file.parent, {"node": f"#!/bin/sh\necho v{major}.5.0"})
        file.chmod(0o755)
    monkeypatch.setattr(node, "PLACES", [f"{tmp_path}/*/node"])

    async def chosen(files, **fields):
        [suite] = await suites(package({"test": "jest"}, **fields) | files, {"node": versions["20"]})
        return suite.toolchain.file.parent.name if suite.toolchain else "usual"

    assert await chosen({".nvmrc": "\ufeffv18.1.0\r\n"}) == "18"
    assert await chosen({".node-version": "lts/jod"}) == await chosen({}, volta={"node": "22.5.0"}) == "22"
    assert await chosen({".tool-versions": "nodejs 16.0.0"}) == await chosen({".nvmrc": "lts/*"}) == "usual"
    assert await chosen({}, engines={"node": ">=21"}) == "22"
    for setting, major in {
        "node-version: '22' # was 20": "22",
        "node:\r\n  - 24\r\n  - '22.x'\r\nos:\r\n  - 11": "22",
        "node-version: [18.20.0, lts/*]": "usual",
        "with: { node-version: 18 }": "18",
        "node-version: 26": "usual",
    }.items():
        assert await chosen({".github/workflows/unit.yaml": setting}, engines={"node": ">=10"}) == major, setting
    with pytest.raises(RebutError, match=r"needs Node\.js >=24"):
        await chosen({}, engines={"node": ">=24"})


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        ("--test-reporter=dot test/unit/**/*.js", " ./test/unit/a.js"),
        ("--import tsx './test/*/*.js' 'src/*.ts'", " --import tsx ./test/unit/a.js ./test/slow/b.js"),
        ("test/other/*.js", "echo '[]' > /w"),
        ("--test-coverage-exclude test/*", " --test-coverage-exclude test/*"),
        ("test/unit/a.js test/other/*.js", " test/unit/a.js test/other/*.js"),
    ],
)
def test_node_runs_only_the_chosen_files_among_those_of_its_globs(arguments, ending):
    job = Job(f"node --test {arguments}", ".", [], str, *[Path("/w")] * 4, ["test/unit/a.js", "test/slow/b.js"])
    assert NodeTest().invoke(job)[0].rpartition("destination=/w")[2] == ending


@pytest.mark.toolchains
async def test_node_names_the_file_that_was_run_and_not_its_helper(tmp_path):
    files = {f"test/{name}.test.js": f'require("../table")("{name}");' for name in "abc"}
    files["table.js"] = 'module.exports = (name) => require("node:test")(name, () => {});'
    files["package.json"] = '{"scripts": {"test": "node --test"}}'
    project, base = await load_project(tmp_path / "repo", files)
    async with project.prepare(base) as session:
        assert list((await session.test()).results) == [f"test/{name}.test.js::{name}" for name in "abc"]


def test_jest_runs_only_the_chosen_files_among_those_of_its_filters():
    def command(text):
        return Jest().invoke(Job(text, ".", [], str, *[Path("/w")] * 4, ["test/zones.test.js", "test/b.js"]))[0]

    assert re.fullmatch(
        r"TZ=UTC jest -i --reporters.*ByPath test/zones.test.js", command("TZ=UTC jest ./test/zones -i")
    )
    assert command("jest test/other").startswith("echo")
    assert command("jest --config a.js").endswith("test/b.js")


def test_tap_names_tests_by_their_file_and_their_parents():
    text = """\
TAP version 14
# Subtest: a.js
    ok 1 - alone \\# 1
    # Subtest: outer
        # Subtest: inner
            not ok 1 - should be equal
              ---
              diff: |
                ok 9 - quoted
              ...
        not ok 1 - inner # time=1ms
    not ok 2 - outer # time=2ms
not ok 1 - a.js # time=3ms
"""
    job = Job("tap", ".", ["a.js"], str, *[Path("/w")] * 4)
    results = {result.id: result for result in read_tap(text, job)}
    outcomes = {"a.js::alone # 1": "passed", "a.js::outer > inner": "failed", "a.js::outer": "failed"}
    assert {name: result.outcome for name, result in results.items()} == outcomes
    assert "ok 9 - quoted" in results["a.js::outer"].message
    with pytest.raises(ValueError, match="cut short"):
        list(read_tap(text.rpartition("not ok")[0], job))


@pytest.mark.toolchains
@pytest.mark.parametrize(
    ("lock", "text", "fields"),
    [
        ("package-lock.json", '{"lockfileVersion": 3}', {}),
        ("pnpm-lock.yaml", "lockfileVersion: '9.0'", {"packageManager": "pnpm@11.3.0"}),  # too new for Node.js 20
        ("yarn.lock", "", {}),
        ("yarn.lock", "", {"packageManager": "yarn@4.9.2"}),
    ],
    ids=["npm", "pnpm", "yarn-1", "yarn-4"],
)
async def test_a_lock_file_is_regenerated_obeyed_and_checked(tmp_path, lock, text, fields):
    def manifest(version):
        scripts = {"test": "node --test", "postinstall": "mkdir -p .git/hooks && touch .git/hooks/pre-commit"}
        return package(scripts, devDependencies={"ms": version}, **fields)

    project, workspace = await load_project(tmp_path / "repo", manifest("2.1.1") | NODE_TEST | {lock: text})
    check, suite = project.checks[lock]
    async with project.prepare(workspace) as session:
        assert not (await session.run(check, suite=suite)).ok
        assert await session.relock() == [lock]
        locked = (session.path / lock).read_text()
        assert not (session.path / ".git/hooks").exists()
    # The range now allows a newer release than the one that is locked.
    locked = re.sub(r'(?m)("ms": "|specifier: |^ms@|^"ms@npm:|ms: "npm:)(?=2)', r"\1^", locked)
    project, workspace = await load_project(tmp_path / "locked", manifest("^2.1.1") | NODE_TEST | {lock: locked})
    async with project.prepare(workspace) as session:
        assert (await session.run("node -p 'require(\"ms/package.json\").version'")).output == b"2.1.1\n"
        done = await session.run(check, suite=suite)
        assert done.ok, done.tail()


DOWNLOADS = "node -e \"require('net').connect(80, 'downloads.invalid')\""


@pytest.mark.toolchains
@pytest.mark.parametrize(
    ("lock", "left_out"),
    [({}, "the postinstall script of shop"), ({"yarn.lock": ""}, "all install scripts")],
    ids=["npm", "yarn-1"],
)
async def test_set_up_does_without_the_install_scripts_that_fail_on_the_base(tmp_path, lock, left_out):
    def manifest(**scripts):
        scripts |= {"test": "node --test", "postinstall": DOWNLOADS, "prepare": "touch built"}
        return package(scripts, name="shop", devDependencies={"ms": "2.1.1"})

    project, base = await load_project(tmp_path / "repo", manifest() | NODE_TEST | lock)
    async with project.prepare(base) as session:
        assert (session.path / "built").exists() != bool(lock)
        assert f"without {left_out}. A program ignored HTTPS_PROXY" in session.refusals()
    if not lock:
        change = await project.workspaces.commit(
            base, {"package.json": manifest(install="false")["package.json"].encode()}
        )
        with pytest.raises(SetupFailed):
            async with project.prepare(change):
                pass


@pytest.mark.toolchains
async def test_npm_does_without_a_tool_that_needs_a_host_out_of_reach(tmp_path, monkeypatch):
    async def look_up(host, real=proxy.look_up):
        return [] if host == "git.invalid" else await real(host)

    monkeypatch.setattr(proxy, "look_up", look_up)
    tool = json.dumps(
        {"name": "tool", "version": "1.0.0", "dependencies": {"fork": "git+https://git.invalid/fork.git"}}
    )
    files = package({"test": "node --test"}, devDependencies={"ms": "2.1.1", "tool": "file:docs/tool"}) | NODE_TEST
    files |= {"docs/tool/package.json": tool, ".npmrc": "install-links=true"}
    project, base = await load_project(tmp_path / "repo", files)
    async with project.prepare(base) as session:
        assert "without the package tool. This machine cannot reach git.invalid:443." in session.refusals()
        assert (await session.run("node -e 'require(\"ms\")'")).ok


@pytest.mark.toolchains
async def test_pnpm_does_without_a_locked_tool_that_the_index_lacks(tmp_path):
    lock = """\
lockfileVersion: '9.0'
importers: {.: {devDependencies: {ms: {specifier: 0.0.99, version: 0.0.99}}}}
packages: {ms@0.0.99: {resolution: {integrity: sha1-AAAAAAAAAAAAAAAAAAAAAAAAAAA=}}}
snapshots: {ms@0.0.99: {}}
"""
    files = package({"test": "node --test"}, devDependencies={"ms": "0.0.99"}) | NODE_TEST | {"pnpm-lock.yaml": lock}
    project, base = await load_project(tmp_path / "repo", files)
    async with project.prepare(base) as session:
        assert "without the package ms." in session.refusals()
        assert await session.relock() == []


@pytest.mark.toolchains
async def test_npm_goes_on_past_peers_that_conflict_on_the_base(tmp_path):
    files = package({"test": "node --test"}, devDependencies={"ajv": "4.11.8", "ajv-keywords": "3.5.2"}) | NODE_TEST
    project, base = await load_project(tmp_path / "repo", files)
    async with project.prepare(base) as session:
        assert "without the check of peer dependencies." in session.refusals()
